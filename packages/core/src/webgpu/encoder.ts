import type { ErrorInfo } from '../errors.js';
import type { BoundMemory } from '../shader-backend.js';
import type { BindGroupCache } from './bind-groups.js';
import { ErrorBuffer, RECORD_WORDS, type Records } from './error-buffer.js';
import { COPY_DST, UNIFORM } from './flags.js';
import type { Pipeline } from './pipelines.js';
import type { GpuMemory } from './pool.js';
import { captureError } from './validation.js';

/** One launch of a shader. Binding 0 is its uniforms, `buffers` are the next, and the error buffer is the last. */
export interface GridLaunch {
  readonly pipeline: Pipeline;
  /** As 32-bit words. For a shader that can fault, the encoder appends the place of its record. */
  readonly uniforms: number[];
  readonly buffers: readonly BoundMemory<GpuMemory>[];
  readonly columns: number;
  readonly rows: number;
  /** Its arithmetic, as a fraction of what one submission may hold. */
  readonly load: number;
  /** For a shader that can fault: turns the arguments of `raiseFault` into the error. */
  readonly fault: ((a: number, b: number) => ErrorInfo) | undefined;
  /** The fault that such a shader raised, if any. It is set once the launch has been submitted. */
  raised: Promise<ErrorInfo | undefined> | undefined;
}

/** A launch, or a command that goes between passes, such as a copy. */
export type Step = GridLaunch | ((encoder: GPUCommandEncoder) => void);

/** What every device takes as the offset of a uniform binding, in words. */
const ALIGNMENT = 64;
/** In one submission. */
export const MAX_LAUNCHES = 1024;

/** WebGPU refuses a binding shorter than one element of its array, even if the shader never reads it. */
function bindingOf({ memory: { buffer, size }, bytes }: BoundMemory<GpuMemory>): GPUBufferBinding {
  return { buffer, size: Math.min(Math.max(bytes, 16), size - (size % 4)) };
}

/** The same for launches of one pipeline on the same bindings. Absent if a buffer is not ours to hold on to. */
function keyOf({ pipeline, buffers }: GridLaunch): string | undefined {
  let key = `${pipeline.id}`;
  for (const { memory, bytes } of buffers) {
    if (memory.id === undefined) return undefined;
    key += ` ${memory.id}:${bytes}`;
  }
  return key;
}

/** Cuts `steps` into runs of at most `most` launches, whose loads add up to at most 1 unless one alone is more. */
function cut(steps: readonly Step[], most: number): Step[][] {
  const runs: Step[][] = [[]];
  let launches = 0;
  let load = 0;
  for (const step of steps) {
    if (typeof step !== 'function') {
      if (launches === most || (launches > 0 && load + step.load > 1)) {
        runs.push([]);
        launches = load = 0;
      }
      launches++;
      load += step.load;
    }
    runs[runs.length - 1].push(step);
  }
  return runs;
}

/**
 * Turns steps into submissions. Its buffers never grow: a failed allocation would fail the calls of a whole
 * submission, so they are made with the context, and what does not fit is submitted in parts.
 */
export class StepEncoder {
  /** Every launch's uniforms, side by side. The device's queue orders each rewrite after the last submission. */
  private readonly uniforms: GPUBuffer;
  private readonly words = new Uint32Array(MAX_LAUNCHES * ALIGNMENT);
  private readonly faults: ErrorBuffer;

  constructor(
    private readonly device: GPUDevice,
    private readonly bindGroups: BindGroupCache,
  ) {
    this.uniforms = device.createBuffer({ size: this.words.byteLength, usage: UNIFORM | COPY_DST });
    this.faults = new ErrorBuffer(device, MAX_LAUNCHES);
  }

  /** Submits `steps`. An error applies to all of them. */
  submit(steps: readonly Step[]): Promise<ErrorInfo | undefined> {
    let longest = 1;
    for (const step of steps) {
      if (typeof step !== 'function') longest = Math.max(longest, step.uniforms.length + (step.fault ? 1 : 0));
    }
    const stride = Math.ceil(longest / ALIGNMENT) * ALIGNMENT;
    const statuses = cut(steps, Math.floor(this.words.length / stride)).map((run) => this.submitRun(run, stride));
    return statuses.length === 1 ? statuses[0] : Promise.all(statuses).then((errors) => errors.find(Boolean));
  }

  dispose(): void {
    this.uniforms.destroy();
    this.faults.dispose();
    this.bindGroups.clear();
  }

  /** One command buffer, with `stride` words from each launch's uniforms to the next one's. */
  private submitRun(steps: readonly Step[], stride: number): Promise<ErrorInfo | undefined> {
    const launches = steps.filter((step) => typeof step !== 'function');
    const canFault = launches.filter(({ fault }) => fault);
    let readRecords: (() => Records) | undefined;
    const status = captureError(this.device, () => {
      for (const [at, { uniforms }] of canFault.entries()) uniforms.push(at * RECORD_WORDS);
      this.writeUniforms(launches, stride);
      const encoder = this.device.createCommandEncoder();
      if (canFault.length > 0) this.faults.open(encoder, canFault.length);
      this.encode(encoder, steps, stride);
      if (canFault.length > 0) readRecords = this.faults.close(encoder, canFault.length);
      this.device.queue.submit([encoder.finish()]);
    });
    if (readRecords) assignFaults(canFault, readRecords());
    return status.then((error) => {
      // A bind group may be what failed.
      if (error) this.bindGroups.clear();
      return error;
    });
  }

  private encode(encoder: GPUCommandEncoder, steps: readonly Step[], stride: number): void {
    let pass: GPUComputePassEncoder | undefined;
    let current: Pipeline | undefined;
    let launched = 0;
    for (const step of steps) {
      if (typeof step === 'function') {
        pass?.end();
        pass = current = undefined;
        step(encoder);
        continue;
      }
      pass ??= encoder.beginComputePass();
      if (step.pipeline !== current) pass.setPipeline(step.pipeline.compiled);
      current = step.pipeline;
      pass.setBindGroup(0, this.bindGroupFor(step), [4 * stride * launched++]);
      pass.dispatchWorkgroups(step.columns, step.rows);
    }
    pass?.end();
  }

  private bindGroupFor(launch: GridLaunch): GPUBindGroup {
    const key = keyOf(launch);
    const known = this.bindGroups.find(key);
    if (known) return known;
    const { pipeline, uniforms, buffers, fault } = launch;
    const resources = [
      { buffer: this.uniforms, size: 16 * Math.ceil(uniforms.length / 4) },
      ...buffers.map(bindingOf),
      ...(fault ? [{ buffer: this.faults.buffer }] : []),
    ];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.bindGroups.create(key, { layout: pipeline.layout, entries });
  }

  private writeUniforms(launches: readonly GridLaunch[], stride: number): void {
    if (launches.length === 0) return;
    const { words } = this;
    launches.forEach(({ uniforms }, launch) => {
      for (let at = 0; at < uniforms.length; at++) words[launch * stride + at] = uniforms[at];
    });
    this.device.queue.writeBuffer(this.uniforms, 0, words, 0, launches.length * stride);
  }
}

function assignFaults(launches: readonly GridLaunch[], records: Records): void {
  launches.forEach((launch, index) => {
    const at = index * RECORD_WORDS;
    launch.raised = records.then((words) => {
      if (!(words instanceof Uint32Array)) return words;
      return words[at] ? launch.fault?.(words[at + 1], words[at + 2]) : undefined;
    });
  });
}
