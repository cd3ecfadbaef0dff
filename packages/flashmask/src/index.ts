/**
 * FlashMask attention, and the builders of its masks.
 * @module
 */
export { classifyTiles, Mask, masks, maskToSvg, maskToText } from '@wgops/mask';
export {
  type AttentionGradients,
  type BackwardInputs,
  type BackwardOptions,
  flashmaskBackward,
} from './attention/backward.js';
export {
  type AttentionOperand,
  attentionVariant,
  type FlashmaskOptions,
  type ForwardOptions,
  flashmaskAttention,
  flashmaskForward,
} from './attention/forward.js';
export type { AttentionOptions, AttentionResult, AttentionVariant } from './attention/options.js';
export {
  type BlockMask,
  type PreparedMask,
  type PrepareOptions,
  prepareMask,
  type WindowSize,
} from './plan/prepare.js';
