// Windows resets a GPU that spends 2 s on one submission, and WebGPU does not say how fast a GPU is.
import type { MatrixUnits } from '../kernel/matrix.js';

/** One second of a 0.5 TFLOP/s GPU, in a kernel that reaches a fifth of that peak. */
const ANY_GPU = 1e11;
/** The slowest NVIDIA GPUs that have tensor cores reach about 5 TFLOP/s without them. */
const WITH_TENSOR_CORES = 10 * ANY_GPU;
/** As Dawn names them, such as `nvidia-h100-80gb-hbm3`. They drive no display. Browsers withhold the name. */
const DATA_CENTER_GPU = /^nvidia-(a[18]00|g?[hb][1-8]00)\b/;

/** The most floating-point operations that one submission to this device should hold. */
export function maxSubmissionFlops(info: GPUAdapterInfo | undefined, matrixUnits: MatrixUnits | string): number {
  if (info?.vendor !== 'nvidia') return ANY_GPU;
  if (DATA_CENTER_GPU.test(info.device)) return Number.POSITIVE_INFINITY;
  return typeof matrixUnits === 'string' ? ANY_GPU : WITH_TENSOR_CORES;
}

/** The most workgroups that every device takes in one dimension. */
export const GRID_WIDTH = 65535;

/** Cuts a launch into the fewest near-equal ranges of at most `maxFlops`, or of one workgroup. */
export function groupsPerRange(groups: number, flopsPerGroup: number, maxFlops: number): number {
  if (groups * flopsPerGroup <= maxFlops) return groups;
  // A range is one row of the grid: the excess of several rows would run workgroups of the next range.
  const most = Math.min(Math.max(Math.floor(maxFlops / flopsPerGroup), 1), GRID_WIDTH);
  return Math.ceil(groups / Math.ceil(groups / most));
}
