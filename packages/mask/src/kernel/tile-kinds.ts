import type { Tensor } from '@wgops/core';
import { checkBoolean, checkFits, checkInteger, checkOptions, kernelPair } from '@wgops/core/internal';
import { defineMap, type KernelCall, loadElements, Operator, storeElements, wgsl } from '@wgops/core/kernel';
import type { TileOptions } from '../tiles.js';
import { checkRecordTensor } from './records.js';
import { TILE_KIND_FUNCTION, tileKind } from './rule.js';
import { summarizeMask } from './summary.js';

/** Options of `tileKinds`. */
export interface TileKindOptions extends TileOptions {
  /** Whether the records are in a causal format; false by default. */
  readonly causal?: boolean;
  /** The number of query rows; by default that of the keys. */
  readonly queryLength?: number;
}

/** The signature of `tileKindsOperator`. */
export type TileKindsSignature = {
  /** The bounds from `summarizeMask`. */
  inputs: { bounds: Tensor };
  /** `[B, Hm, rowTiles, keyTiles]`. */
  outputs: { kinds: Tensor };
  /** The number of rows in all, and in a tile. */
  attributes: { rows: number; tileRows: number };
};

const classify = /* @__PURE__ */ defineMap('tileKinds', () => ({
  inputs: { bounds: 'i32' },
  output: 'u32',
  uniforms: { rows: 'u32', tileRows: 'u32', rowTiles: 'u32', keyTiles: 'u32' },
  declarations: wgsl`
    ${TILE_KIND_FUNCTION}
    fn interval(at: u32) -> vec4i {
      return vec4i(load_bounds(at), load_bounds(at + 1u), load_bounds(at + 2u), load_bounds(at + 3u));
    }`,
  element: wgsl`
    let line = index / params.keyTiles;
    let at = 8u * (line / params.rowTiles * params.keyTiles + index % params.keyTiles);
    let start = line % params.rowTiles * params.tileRows;
    return tileKind(interval(at), interval(at + 4u), i32(start), i32(min(start + params.tileRows, params.rows)));`,
}));

function gpuKernel({ context, inputs, outputs: { kinds }, attributes }: KernelCall<TileKindsSignature>): void {
  const [, , rowTiles, keyTiles] = kinds.shape;
  classify(context, undefined, { inputs, output: kinds, uniforms: { ...attributes, rowTiles, keyTiles } });
}

function cpuKernel(call: KernelCall<TileKindsSignature>): void {
  const { inputs } = call;
  const { kinds } = call.outputs;
  const { rows, tileRows } = call.attributes;
  const [, , rowTiles, keyTiles] = kinds.shape;
  const bounds = loadElements(inputs.bounds);
  const kindAt = (_: unknown, index: number): number => {
    const line = Math.floor(index / keyTiles);
    const start = (line % rowTiles) * tileRows;
    const tile = Math.floor(line / rowTiles) * keyTiles + (index % keyTiles);
    return tileKind(bounds, tile, start, Math.min(start + tileRows, rows));
  };
  storeElements(kinds, Uint32Array.from({ length: kinds.size }, kindAt));
}

/** The operator behind `tileKinds`. */
export const tileKindsOperator: Operator<TileKindsSignature> = /* @__PURE__ */ new Operator({
  name: 'tileKinds',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuKernel, cpuKernel),
});

/**
 * `classifyTiles` for records that live in an i32 tensor `[B, Hm, Sk, n]`, computed on its device. The result is
 * `[B, Hm, rowTiles, keyTiles]`, with 0 for a skipped tile, 1 for a masked one and 2 for an unmasked one.
 *
 * @example
 * ```ts
 * const mask = masks.causal(256);
 * const records = ctx.tensor(mask.rowIndices(), [1, 1, 256, 1], 'i32');
 * console.log(await tileKinds(records, { causal: true }).read()); // [1, 0, 2, 1]
 * ```
 */
export function tileKinds(mask: Tensor<'i32'>, options: TileKindOptions = {}): Tensor<'u32', 4> {
  checkOptions('tileKinds', options, ['causal', 'queryLength', 'tileRows', 'tileKeys']);
  const { causal = false, tileRows = 128, tileKeys = 128 } = options;
  checkBoolean('tileKinds', 'causal', causal);
  checkRecordTensor('tileKinds', mask, causal);
  const [batch, heads, keys] = mask.shape;
  const { queryLength = keys } = options;
  checkInteger('tileKinds', 'queryLength', queryLength, 0, 2 ** 28);
  checkInteger('tileKinds', 'tileRows', tileRows, 1);
  checkInteger('tileKinds', 'tileKeys', tileKeys, 1);
  const shape = [batch, heads, Math.ceil(queryLength / tileRows), Math.ceil(keys / tileKeys)];
  checkFits('tileKinds', mask.context, shape, 'u32');
  return mask.context.scope(() => {
    const { bounds } = summarizeMask('tileKinds', mask, { causal, queryLength, tileKeys });
    return tileKindsOperator.run(mask.context, {
      dtype: 'i32',
      inputs: { bounds },
      outputs: { kinds: { shape, dtype: 'u32' } },
      attributes: { rows: queryLength, tileRows: Math.min(tileRows, queryLength) },
    }).kinds as Tensor<'u32', 4>;
  });
}
