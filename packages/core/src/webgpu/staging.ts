import { MAP_MODE_READ } from './flags.js';
import type { Problem } from './proof.js';

/** A copy of the start of a buffer that the host may map, once the work submitted on it is done. */
export async function readMapped(staging: GPUBuffer, bytes: number): Promise<Uint32Array | Problem> {
  try {
    await staging.mapAsync(MAP_MODE_READ, 0, bytes);
    const words = new Uint32Array(staging.getMappedRange(0, bytes).slice(0));
    staging.unmap();
    return words;
  } catch (error) {
    // A valid buffer fails to map only when the device has gone, which may not have been announced yet.
    return { code: 'DEVICE_LOST', detail: `the device was lost (${(error as Error).message}); make a new context` };
  }
}
