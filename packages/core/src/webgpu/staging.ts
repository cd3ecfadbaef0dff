import type { ErrorInfo } from '../errors.js';
import { COPY_DST, MAP_MODE_READ, MAP_READ } from './flags.js';

/** The error of a lost device. A valid buffer fails to map only on one, whose loss may not have been announced yet. */
export function lossOf({ message }: { message: string }): ErrorInfo {
  return { code: 'DEVICE_LOST', detail: `the device was lost (${message}); make a new context` };
}

/** A copy of the start of a buffer that the host may map, once the work submitted on it is done. */
export async function readMapped(staging: GPUBuffer, bytes: number): Promise<Uint32Array | ErrorInfo> {
  try {
    await staging.mapAsync(MAP_MODE_READ, 0, bytes);
    const words = new Uint32Array(staging.getMappedRange(0, bytes).slice(0));
    staging.unmap();
    return words;
  } catch (error) {
    return lossOf(error as Error);
  }
}

/**
 * Asks whether a device is lost. `onSubmittedWorkDone` resolves on a lost device too, and in Firefox does so before
 * `device.lost`. Mapping a buffer fails on one everywhere.
 */
export class LossProbe {
  private readonly buffer: GPUBuffer;
  /** A buffer takes one mapping at a time. */
  private latest: Promise<ErrorInfo | undefined> = Promise.resolve(undefined);

  constructor(device: GPUDevice) {
    this.buffer = device.createBuffer({ size: 4, usage: MAP_READ | COPY_DST });
  }

  check(): Promise<ErrorInfo | undefined> {
    this.latest = this.latest
      .then(() => this.buffer.mapAsync(MAP_MODE_READ))
      .then(() => this.buffer.unmap())
      .catch(lossOf);
    return this.latest;
  }

  dispose(): void {
    this.buffer.destroy();
  }
}
