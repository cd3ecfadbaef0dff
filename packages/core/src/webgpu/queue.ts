import type { ErrorInfo } from '../errors.js';
import { BindGroupCache } from './bind-groups.js';
import { MAX_LAUNCHES, type Step, StepEncoder } from './encoder.js';
import type { Validation } from './validation.js';

/**
 * A batch is submitted without waiting for the caller to yield once it has this many calls, or moves this many
 * bytes, so that the GPU works while the caller queues more. A submission can cost the host as much as several
 * calls, so until the caller yields each batch must move twice the bytes of the one before. That stops at
 * about 2 ms of a fast GPU's work, or it would idle for longer and longer while the host gathers the next.
 */
const BATCH_CALLS = 128;
const BATCH_BYTES = 64 * 2 ** 20;
const MOST_BATCH_BYTES = 8 * 2 ** 30;

/** The work of one call of an operator. It runs whole or not at all. */
export class Call {
  readonly steps: Step[] = [];
  /** Of the buffers and pipelines that the steps use, the validations that are pending or have failed. */
  readonly validations: Validation[] = [];
  /** Whether the steps use someone else's buffer. Its owner may destroy or map it at any time, so it is never known to be valid. */
  borrows = false;
  /** What its launches read and write. Unless one says otherwise, that is all that it binds. */
  movedBytes = 0;

  dependOn(validation: Validation): void {
    if ((validation.pending || validation.error) && !this.validations.includes(validation))
      this.validations.push(validation);
  }

  /** Whether all that it uses is known to be valid. */
  get isValid(): boolean {
    return !this.borrows && this.validations.length === 0;
  }

  get pending(): Validation[] {
    return this.validations.filter((validation) => validation.pending);
  }

  /** Whether it could still invalidate a command buffer. An upload cannot: it has no steps. */
  get awaitsValidation(): boolean {
    return this.steps.length > 0 && this.validations.some((validation) => validation.pending);
  }

  get awaitsShader(): boolean {
    return this.steps.some((step) => typeof step !== 'function' && step.pipeline.validation.pending);
  }

  get error(): ErrorInfo | undefined {
    return this.validations.find((validation) => validation.error)?.error;
  }
}

/** Settles once a call has been submitted and accepted, or has failed. */
export type Status = Promise<ErrorInfo | undefined>;

/** A call in the queue. Consecutive valid calls are merged into one, and so need no promise of their own. */
interface Queued {
  readonly call: Call;
  readonly status: Status;
  settle(status: ErrorInfo | undefined | Status): void;
}

/**
 * Gathers calls into few submissions. One invalid object invalidates a whole command buffer, so a call shares
 * one only if all that it uses is known to be valid. The queue waits for that if it can, or else submits the call alone.
 */
export class CallQueue {
  /** The number of the batch being gathered. All earlier ones have been submitted. */
  batch = 1;
  private queued: Queued[] = [];
  private calls = 0;
  private movedBytes = 0;
  private fullBytes = BATCH_BYTES;
  private awaitsValidation = false;
  private retired: GPUBuffer[] = [];
  private readonly bindGroups: BindGroupCache;
  private readonly encoder: StepEncoder;
  private draining: Promise<void> | undefined;

  /** @param onYield Called each time that the caller has yielded with work queued. */
  constructor(
    device: GPUDevice,
    private readonly onYield: () => void,
  ) {
    this.bindGroups = new BindGroupCache(device);
    this.encoder = new StepEncoder(device, this.bindGroups);
  }

  push(call: Call): Status {
    const status = this.enqueue(call);
    this.calls++;
    this.movedBytes += call.movedBytes;
    this.awaitsValidation ||= call.awaitsValidation;
    const mustWait = this.awaitsValidation || this.bindGroups.needsCollection;
    const isFull = (this.calls >= BATCH_CALLS || this.movedBytes >= this.fullBytes) && !mustWait;
    if (isFull) this.fullBytes = Math.min(2 * this.fullBytes, MOST_BATCH_BYTES);
    // Retired buffers hold memory that a new allocation is about to need.
    if (isFull || this.retired.length > 0) this.flush();
    this.drain();
    return status;
  }

  /** Destroys `buffer` at the next flush, when no queued call can need it. */
  retire(buffer: GPUBuffer): void {
    this.retired.push(buffer);
    this.drain();
  }

  /** Flushes as soon as the caller yields and the validations have settled. */
  drain(): Promise<void> {
    this.draining ??= Promise.resolve().then(async () => {
      do {
        if (this.bindGroups.needsCollection) await this.bindGroups.collect();
        // More calls may come meanwhile. Waiting for all their buffers might never end, but there are only so many shaders.
        while (this.awaitsValidation) {
          await Promise.all(this.queued.flatMap(({ call }) => call.pending.map((validation) => validation.settled)));
          this.awaitsValidation = this.queued.some(({ call }) => !call.isValid && call.awaitsShader);
        }
        this.submitUntil(() => this.bindGroups.needsCollection);
      } while (this.queued.length > 0);
      this.onYield();
      this.draining = undefined;
      this.fullBytes = BATCH_BYTES;
      this.flush();
    });
    return this.draining;
  }

  flush(): void {
    this.submitUntil(() => false);
    this.batch++;
    this.calls = 0;
    this.movedBytes = 0;
    this.awaitsValidation = false;
    for (const buffer of this.retired.splice(0)) buffer.destroy();
  }

  dispose(): void {
    this.flush();
    this.encoder.dispose();
  }

  private enqueue(call: Call): Status {
    const last = this.queued.at(-1);
    if (call.isValid && last?.call.isValid && last.call.steps.length < MAX_LAUNCHES) {
      for (const step of call.steps) last.call.steps.push(step);
      return last.status;
    }
    let settle!: Queued['settle'];
    const status: Status = new Promise((resolve) => {
      settle = resolve;
    });
    this.queued.push({ call, status, settle });
    return status;
  }

  /** Submits the queued calls in order, asking between submissions whether to leave the rest queued. */
  private submitUntil(shouldStop: () => boolean): void {
    let together: Queued[] = [];
    let steps = 0;
    let taken = 0;
    while (taken < this.queued.length && (steps > 0 || !shouldStop())) {
      const queued = this.queued[taken++];
      const { call, settle } = queued;
      if (call.error) {
        settle(call.error);
        continue;
      }
      const isAlone = call.borrows || call.awaitsValidation;
      if (isAlone) this.submit(together.splice(0));
      together.push(queued);
      steps += call.steps.length;
      if (isAlone || steps >= MAX_LAUNCHES) {
        this.submit(together);
        together = [];
        steps = 0;
      }
    }
    this.submit(together);
    this.queued.splice(0, taken);
  }

  private submit(queued: readonly Queued[]): void {
    const steps = queued.flatMap(({ call }) => call.steps);
    const accepted = steps.length > 0 ? this.encoder.submit(steps) : undefined;
    for (const { call, settle } of queued) {
      const status = call.steps.length > 0 ? accepted : undefined;
      const validations = call.pending.map((validation) => validation.settled);
      // A failed validation is the cause, and the refused submission only its effect.
      settle(validations.length > 0 ? Promise.all(validations).then(() => call.error ?? status) : status);
    }
  }
}
