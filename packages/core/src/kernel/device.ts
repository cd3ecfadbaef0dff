import type { Context } from '../context.js';
import { type DeviceInfo, shaderBackendOf } from '../shader-backend.js';
import type { MatrixUnits } from './matrix.js';

/** An H200's, where launches were tuned. It is assumed of a device that does not tell, as no WebGPU device does. */
const TUNED_MULTIPROCESSORS = 132;

/** The limits and size of the context's GPU. Throws on a back end that runs no shaders. */
export function deviceInfoOf(context: Context): DeviceInfo {
  return shaderBackendOf('deviceInfoOf', context).info;
}

/** The matrix units of the context's GPU, or a sentence that says why it has none that we can use. */
export function matrixUnitsOf(context: Context): MatrixUnits | string {
  return deviceInfoOf(context).matrixUnits;
}

/** A number of threads or workgroups that was tuned to fill an H200, in proportion to this GPU's multiprocessors. */
export function scaledToGpu(context: Context, count: number): number {
  const { multiprocessors = TUNED_MULTIPROCESSORS } = deviceInfoOf(context);
  return Math.ceil((count * multiprocessors) / TUNED_MULTIPROCESSORS);
}
