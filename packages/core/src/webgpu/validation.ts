import type { ErrorInfo } from '../errors.js';

/** Runs `work` and gives the error that WebGPU found in it, if any. WebGPU itself throws for almost nothing. */
export function captureError(device: GPUDevice, work: () => void): Promise<ErrorInfo | undefined> {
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
    return error ? deviceError(error) : undefined;
  });
}

/** Our form of an error that WebGPU gave. */
export function deviceError({ message }: { message: string }): ErrorInfo {
  return { code: 'DEVICE_ERROR', detail: `the device refused the work: ${message}` };
}

/** The validation of a new buffer or pipeline. WebGPU returns the object at once, and reports an error later. */
export class Validation {
  pending = true;
  error: ErrorInfo | undefined;
  readonly settled: Promise<void>;

  constructor(status: Promise<ErrorInfo | undefined>) {
    this.settled = status.then((error) => {
      this.pending = false;
      this.error = error;
    });
  }
}

/** Creates a WebGPU object, and starts its validation. */
export function createValidated<T>(device: GPUDevice, make: () => T): { value: T; validation: Validation } {
  let value!: T;
  const status = captureError(device, () => {
    value = make();
  });
  return { value, validation: new Validation(status) };
}
