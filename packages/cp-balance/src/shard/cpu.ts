import type { Tensor } from '@wgops/core';
import { bitsOf, type KernelCall } from '@wgops/core/kernel';
import { tokensIn } from '../chunks.js';
import { rowLength, shardsWithChunks } from './geometry.js';
import type { Placement, ShardSignature, Shards, UnshardSignature } from './operators.js';

type Bits = Uint16Array | Uint32Array;

/** Calls `copy` with the two places of each chunk: in the whole sequence, and in its shard. */
function forEachRun(
  whole: Tensor,
  shards: Shards,
  placement: Placement,
  copy: (inWhole: Bits, inShard: Bits) => void,
): void {
  const row = rowLength(whole, placement);
  const wholeBits = bitsOf(whole);
  for (const [shard, chunks] of shardsWithChunks(shards, placement)) {
    const shardBits = bitsOf(shard);
    for (let outer = 0, at = 0; at < shard.size; outer++) {
      for (const chunk of chunks) {
        const start = (outer * placement.length + chunk * placement.chunkSize) * row;
        const size = tokensIn(placement, chunk) * row;
        copy(wholeBits.subarray(start, start + size), shardBits.subarray(at, at + size));
        at += size;
      }
    }
  }
}

export function cpuShard({ inputs, outputs, attributes }: KernelCall<ShardSignature>): void {
  forEachRun(inputs.x, outputs, attributes, (inWhole, inShard) => inShard.set(inWhole));
}

export function cpuUnshard({ inputs, outputs, attributes }: KernelCall<UnshardSignature>): void {
  bitsOf(outputs.out).fill(0);
  forEachRun(outputs.out, inputs, attributes, (inWhole, inShard) => inWhole.set(inShard));
}
