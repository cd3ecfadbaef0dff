/**
 * For authors of kernels that read masks: the canonical form and the tile rule, on a tensor's device.
 * @module
 */
export { recordsOf } from '../mask.js';
export { checkRecordTensor } from './records.js';
export { TILE_KIND_FUNCTION, TILE_KINDS, tileKind } from './rule.js';
export {
  type MaskSummary,
  type SummarizeMaskSignature,
  type SummaryOptions,
  summarizeMask,
  summarizeMaskOperator,
} from './summary.js';
export { type TileKindsSignature, tileKindsOperator } from './tile-kinds.js';
