import type { Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { Operator } from '@wgops/core/kernel';
import { cpuSummary } from './summary-cpu.js';
import { gpuSummary } from './summary-webgpu.js';

/** How to read a tensor of records, and how wide its key tiles are. */
export interface SummaryOptions {
  /** Whether the records are in a causal format. */
  readonly causal: boolean;
  /** The number of query rows. */
  readonly queryLength: number;
  /** Keys in a tile. */
  readonly tileKeys: number;
}

/** What kernels need of a mask. */
export type MaskSummary = {
  /** `[B, Hm, Sk, 4]`, as `Mask.canonical` gives it. */
  canonical: Tensor;
  /** `[B, Hm, keyTiles, 8]`, as `TileMap.bounds` gives them. */
  bounds: Tensor;
};

/** The signature of `summarizeMaskOperator`. */
export type SummarizeMaskSignature = {
  /** The records, `[B, Hm, Sk, n]`. */
  inputs: { records: Tensor };
  /** Their summary. */
  outputs: MaskSummary;
  /** How to read them. */
  attributes: SummaryOptions;
};

/** The operator behind `summarizeMask`. */
export const summarizeMaskOperator: Operator<SummarizeMaskSignature> = /* @__PURE__ */ new Operator({
  name: 'summarizeMask',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuSummary, cpuSummary),
});

/**
 * The canonical form and tile bounds of records that `checkRecordTensor` has passed, computed on their device.
 * A negative value is a fault in the name of `caller`.
 */
export function summarizeMask(caller: string, records: Tensor, attributes: SummaryOptions): MaskSummary {
  const [batch, heads, keys] = records.shape;
  return summarizeMaskOperator.run(records.context, {
    caller,
    dtype: 'i32',
    inputs: { records },
    outputs: {
      canonical: { shape: [batch, heads, keys, 4], dtype: 'i32' },
      bounds: { shape: [batch, heads, Math.ceil(keys / attributes.tileKeys), 8], dtype: 'i32' },
    },
    attributes,
  });
}
