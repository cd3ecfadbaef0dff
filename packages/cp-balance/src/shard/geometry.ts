import type { Tensor } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import type { Placement, Shards } from './operators.js';

/** The name of a rank's shard among an operator's tensors, and so in its errors. */
export const shardName = (rank: number): string => `shards[${rank}]`;

/** Each shard that is present and not empty, with its chunks. */
export function shardsWithChunks(shards: Shards, { buckets }: Placement): [Tensor, readonly number[]][] {
  return buckets.flatMap((bucket, rank) => {
    const shard = shards[shardName(rank)];
    return shard && shard.size > 0 ? [[shard, bucket]] : [];
  });
}

/** Kernels see a tensor as `[outer, tokens, row]`. This is the number of elements in a row. */
export function rowLength({ shape }: Tensor, { axis }: Placement): number {
  return sizeOf(shape.slice(axis + 1));
}
