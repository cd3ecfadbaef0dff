/**
 * Attention masks in linear memory: their builders, their tiles, and pictures of them.
 * @module
 */
export type { IntegerList, Spans } from './builders/arguments.js';
export type {
  CumulativeLengthOptions,
  DocumentIdOptions,
  PackingOptions,
  PrefixDocument,
  QuestionSample,
} from './builders/documents.js';
/** Every way to make a {@link Mask}. None needs a context or a GPU. */
export * as masks from './builders/index.js';
export type { GlobalWindow, QueryLengthOptions } from './builders/patterns.js';
export type { RowIndexOptions } from './builders/row-indices.js';
export { type TileKindOptions, tileKinds } from './kernel/tile-kinds.js';
export { Mask, type MaskJson, type MaskPlane, type MaskShape } from './mask.js';
export {
  type MaskDensity,
  maskDensity,
  maskToSvg,
  maskToText,
  type PictureOptions,
  type SvgOptions,
} from './picture.js';
export { classifyTiles, type TileKind, type TileMap, type TileOptions } from './tiles.js';
