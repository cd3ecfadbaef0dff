import type { Context, Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { defineMap, type KernelCall, Operator, storeElements, wgsl } from '@wgops/core/kernel';

/** A mask with no records of its own, such as a causal one or a window: row `i` sees key `j` if `from ≤ i − j < to`. */
export type Band = {
  /** The least `i − j` that is visible. */
  from: number;
  /** One more than the greatest. */
  to: number;
};

/** The signature of `bandOperator`. */
export type BandSignature = {
  /** It reads nothing. */
  inputs: Record<string, never>;
  /** `[1, 1, Sk, 2]`, not causal. */
  outputs: { records: Tensor };
  /** The band. */
  attributes: Band;
};

const fill = /* @__PURE__ */ defineMap('bandRecords', () => ({
  inputs: {},
  output: 'i32',
  uniforms: { first: 'i32', end: 'i32' },
  element: wgsl`return max(i32(index / 2u) + select(params.end, params.first, index % 2u == 1u), 0);`,
}));

function gpuKernel({ context, outputs, attributes: { from, to } }: KernelCall<BandSignature>): void {
  fill(context, undefined, { inputs: {}, output: outputs.records, uniforms: { first: from, end: to } });
}

function cpuKernel({ outputs: { records }, attributes: { from, to } }: KernelCall<BandSignature>): void {
  const value = (_: unknown, index: number): number => Math.max((index >> 1) + (index % 2 ? from : to), 0);
  storeElements(records, Int32Array.from({ length: records.size }, value));
}

/** Writes the records of a band on the device, so that a decoder, whose length grows at each step, uploads none. */
export const bandOperator: Operator<BandSignature> = /* @__PURE__ */ new Operator({
  name: 'bandRecords',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuKernel, cpuKernel),
});

/** The band that shows `left` keys before a row's own and `right` after it, anchored at the bottom right. */
export function bandOf(queryLength: number, keyLength: number, left: number, right: number): Band {
  const own = queryLength - keyLength;
  return { from: Math.max(own - right, -keyLength), to: Math.min(own + left + 1, queryLength) };
}

export function bandRecords(caller: string, context: Context, keyLength: number, attributes: Band): Tensor {
  const outputs = { records: { shape: [1, 1, keyLength, 2], dtype: 'i32' as const } };
  return bandOperator.run(context, { caller, dtype: 'i32', inputs: {}, outputs, attributes }).records;
}
