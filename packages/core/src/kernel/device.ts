import type { Context } from '../context.js';
import { webgpuBackendOf } from '../webgpu/backend.js';
import type { MatrixUnits } from './matrix.js';

/** The matrix units of a WebGPU context's device, or a sentence that says why it has none that we can use. */
export function matrixUnitsOf(context: Context): MatrixUnits | string {
  return webgpuBackendOf('matrixUnitsOf', context.engine).matrixUnits;
}
