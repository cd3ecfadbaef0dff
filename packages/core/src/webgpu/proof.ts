import type { ErrorInfo } from '../errors.js';

/** Runs `work` and gives the error that WebGPU found in it, if any. WebGPU itself throws for almost nothing. */
export function watch(device: GPUDevice, work: () => void): Promise<ErrorInfo | undefined> {
  const filters = ['validation', 'internal', 'out-of-memory'] as const;
  for (const filter of filters) device.pushErrorScope(filter);
  let thrown: Error | undefined;
  try {
    work();
  } catch (error) {
    thrown = error as Error;
  }
  // Popping fails on some implementations once the device is lost, which is reported by itself.
  const errors = filters.map(() => device.popErrorScope().catch(() => null));
  return Promise.all(errors).then(([memory, internal, validation]) => {
    if (memory) return { code: 'OUT_OF_MEMORY', detail: `the device is out of memory: ${memory.message}` };
    const error = thrown ?? internal ?? validation;
    return error ? refusal(error) : undefined;
  });
}

/** The problem of an error that WebGPU gave. */
export function refusal({ message }: { message: string }): ErrorInfo {
  return { code: 'DEVICE_ERROR', detail: `the device refused the work: ${message}` };
}

/** Whether a buffer or a pipeline was really made. WebGPU hands over the object at once and says so later. */
export class Proof {
  pending = true;
  problem: ErrorInfo | undefined;
  readonly settled: Promise<void>;

  constructor(outcome: Promise<ErrorInfo | undefined>) {
    this.settled = outcome.then((problem) => {
      this.pending = false;
      this.problem = problem;
    });
  }
}

/** Makes a WebGPU object, with its proof. */
export function prove<T>(device: GPUDevice, make: () => T): { value: T; proof: Proof } {
  let value!: T;
  const outcome = watch(device, () => {
    value = make();
  });
  return { value, proof: new Proof(outcome) };
}
