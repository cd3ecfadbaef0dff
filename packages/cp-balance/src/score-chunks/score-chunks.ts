import { type Tensor, WgopsError } from '@wgops/core';
import { checkBoolean, checkOptions, kernelPair } from '@wgops/core/internal';
import { type KernelCall, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { checkRecordTensor, summarizeMask } from '@wgops/mask/kernel';
import { chunkCount } from '../chunks.js';
import { rowTilesPerChunk, type TileSizeOptions, type Tiling, tileScores, tilingOf } from '../scores.js';
import { gpuScoreChunks } from './webgpu.js';

/** Options of {@link scoreChunks}. */
export interface ScoreChunksOptions extends TileSizeOptions {
  /** Tokens in a chunk. */
  readonly chunkSize: number;
  /** Whether the records are in a causal format; false by default. */
  readonly causal?: boolean;
}

/** The signature of `scoreChunksOperator`. */
export type ScoreChunksSignature = {
  /** The bounds of each key tile, as `summarizeMask` of `@wgops/mask/kernel` gives them. */
  inputs: { bounds: Tensor };
  outputs: { scores: Tensor };
  attributes: Tiling;
};

function cpuScoreChunks({ inputs, outputs, attributes }: KernelCall<ScoreChunksSignature>): void {
  storeElements(outputs.scores, tileScores(loadElements(inputs.bounds) as Int32Array, attributes));
}

/** Counts the tiles of each chunk that are not skipped, over all batch items and heads. */
export const scoreChunksOperator: Operator<ScoreChunksSignature> = /* @__PURE__ */ new Operator({
  name: 'scoreChunks',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuScoreChunks, cpuScoreChunks),
});

/**
 * The tile scores of `planBalance` for a mask that lives in a tensor, computed on its device. Only the scores need to
 * be read back, for `assignChunks`.
 *
 * @param mask - The records of a square mask, `[batch, heads, tokens, n]`. A negative one rejects the read.
 *
 * @example
 * ```ts
 * const mask = masks.causal(256);
 * const records = ctx.tensor(mask.rowIndices(), [1, 1, 256, 1], 'i32');
 * console.log(await scoreChunks(records, { chunkSize: 128, causal: true }).read()); // [1, 2]: tiles
 * ```
 */
export function scoreChunks(mask: Tensor<'i32'>, options: ScoreChunksOptions): Tensor<'u32', 1> {
  const operator = 'scoreChunks';
  checkOptions(operator, options, ['chunkSize', 'causal', 'tileRows', 'tileKeys']);
  const { causal = false } = options;
  checkBoolean(operator, 'causal', causal);
  checkRecordTensor(operator, mask, causal);
  const [batch, heads, length] = mask.shape;
  const tiling = tilingOf(operator, length, options.chunkSize, options);
  const tiles = batch * heads * Math.ceil(length / tiling.tileKeys) * rowTilesPerChunk(tiling);
  if (tiles >= 2 ** 32) {
    const detail = `a chunk has ${tiles} tiles, which a u32 score cannot count; use smaller chunks or larger tiles`;
    throw new WgopsError('TOO_LARGE', operator, detail);
  }
  return mask.context.scope(() => {
    const { bounds } = summarizeMask(operator, mask, { causal, queryLength: length, tileKeys: tiling.tileKeys });
    return scoreChunksOperator.run(mask.context, {
      dtype: 'i32',
      inputs: { bounds },
      outputs: { scores: { shape: [chunkCount(tiling)], dtype: 'u32' } },
      attributes: tiling,
    }).scores as Tensor<'u32', 1>;
  });
}
