import type { Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import { Operator, type TensorSpec } from '@wgops/core/kernel';
import { sum, tokensIn } from '../chunks.js';
import { cpuShard, cpuUnshard } from './cpu.js';
import type { ShardLayout } from './shard.js';
import { gpuShard, gpuUnshard } from './webgpu.js';

/** Which tokens each rank holds, and the axis along which the tensors have them. */
export interface Placement extends ShardLayout {
  /** Counted from the front. */
  readonly axis: number;
}

/** The shards of some ranks, under the names `shards[0]`, `shards[1]` and so on. */
export type Shards = Readonly<Record<string, Tensor | undefined>>;

/** The signature of `shardOperator`. */
export type ShardSignature = { inputs: { x: Tensor }; outputs: Shards; attributes: Placement };

/** The signature of `unshardOperator`. */
export type UnshardSignature = { inputs: Shards; outputs: { out: Tensor }; attributes: Placement };

export function shardShape(shape: readonly number[], placement: Placement, rank: number): number[] {
  return shape.with(placement.axis, sum(placement.buckets[rank].map((chunk) => tokensIn(placement, chunk))));
}

/** Copies out the tokens of the ranks that its outputs name. It and `unshardOperator` are each other's gradient. */
export const shardOperator: Operator<ShardSignature> = /* @__PURE__ */ new Operator({
  name: 'shard',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuShard, cpuShard),
  gradient: {
    uses: () => [unshardOperator],
    backward: ({ cotangents, wanted: { x }, attributes }) => ({ x: x && runUnshard(cotangents, x, attributes) }),
  },
});

/** Puts shards back in their places. The tokens of a rank that gives none are zero. */
export const unshardOperator: Operator<UnshardSignature> = /* @__PURE__ */ new Operator({
  name: 'unshard',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuUnshard, cpuUnshard),
  gradient: {
    uses: () => [shardOperator],
    backward({ cotangents, wanted, attributes }): Shards {
      const x = cotangents.out as Tensor;
      return shardOperator.run(x.context, { dtype: x.dtype, inputs: { x }, outputs: wanted, attributes });
    },
  },
});

export function runUnshard(shards: Shards, spec: TensorSpec, attributes: Placement, into?: { out?: Tensor }): Tensor {
  const { context, dtype } = Object.values(shards).find(Boolean) as Tensor;
  return unshardOperator.run(context, { dtype, inputs: shards, outputs: { out: spec }, into, attributes }).out;
}
