/**
 * What wgops's own packages share. It is no part of the API, and may change in any release.
 * @module
 */
export { isTraced } from './autodiff/trace.js';
export { firstError } from './backend.js';
export { capture, type RecordedWork } from './capture.js';
export { checkContext, checkFits } from './context.js';
export { checkDType, DTYPES, isFloat, isHalf, NUMERIC_DTYPES } from './dtype.js';
export {
  argumentError,
  checkAxis,
  checkBoolean,
  checkInteger,
  checkList,
  checkOptions,
  describeValue,
} from './errors.js';
export { nearestHalf } from './half.js';
export { scalarType, vec4Type } from './kernel/access.js';
export { copyOf } from './kernel/broadcast/broadcast.js';
export { elementFunction } from './kernel/broadcast/evaluate.js';
export { defineMultiTensor } from './kernel/multi-tensor/multi-tensor.js';
export type { MultiTensor, MultiTensorItem } from './kernel/multi-tensor/types.js';
export { kernelPair } from './kernel/pair.js';
export { ceilLog2 } from './kernel/primitives/powers.js';
export { RANDOM_FUNCTIONS, randomBits, randomKey, unitFloat, type WordPair } from './kernel/random.js';
export {
  axesOf,
  broadcastAxes,
  expandAxes,
  mergeAxes,
  mergeWalks,
  offsetAt,
  offsetFunction,
  offsetUniforms,
  offsetValues,
} from './kernel/strides.js';
export { elementBytes, loadUnit, type UnitBytes, unitType, widestUnit } from './kernel/units.js';
export { unroll } from './kernel/wgsl.js';
export { broadcastTo } from './ops/broadcast-to/broadcast-to.js';
export { countNonzero, locateNonzero } from './ops/nonzero/nonzero.js';
export { sumToShape } from './ops/sum-to/sum-to.js';
export { permuteAxes } from './ops/transpose/transpose.js';
export { broadcastsTo, checkShape, formatShape, sameShape, sizeOf } from './shape.js';
export { knownTrueCount, versionOf } from './tensor.js';
export { type Match, Tree } from './tree.js';
