import type { Tensor } from '@wgops/core';
import { elementBytes, loadUnit, type UnitBytes, unitType, widestUnit } from '@wgops/core/internal';
import { backendOf, defineShader, dispatch, type KernelCall, memoryOf, reads, wgsl, writes } from '@wgops/core/kernel';
import { sum } from '../chunks.js';
import { rowLength, shardsWithChunks } from './geometry.js';
import type { Placement, ShardSignature, Shards, UnshardSignature } from './operators.js';

const THREADS = 256;

type Direction = 'toShard' | 'toWhole';

/** The thread of an even element writes that element's word of the shard. */
const GATHER_HALVES = wgsl`
  if (index % 2u == 1u) { return; }
  var word = loadHalf(wholeIndex(index));
  if (index + 1u < params.size) { word |= loadHalf(wholeIndex(index + 1u)) << 16u; }
  destination[index / 2u] = word;`;

/**
 * A word of the whole may hold halves of two shards, which their launches merge in turn into zeroed memory. If both
 * halves are this shard's they are neighbours in it too, and the thread of the first writes them both.
 */
const SCATTER_HALVES = wgsl`
  let place = wholeIndex(index);
  var word = loadHalf(index) << (16u * (place % 2u));
  if (place % 2u == 1u) {
    if (index > 0u && wholeIndex(index - 1u) == place - 1u) { return; }
  } else if (index + 1u < params.size && wholeIndex(index + 1u) == place + 1u) {
    word |= loadHalf(index + 1u) << 16u;
  }
  destination[place / 2u] |= word;`;

function copyUnit(bytes: UnitBytes, direction: Direction): string {
  if (bytes === 2) return direction === 'toShard' ? GATHER_HALVES : SCATTER_HALVES;
  return direction === 'toShard'
    ? 'destination[index] = source[wholeIndex(index)];'
    : 'destination[wholeIndex(index)] = source[index];';
}

/** One thread for each unit of one shard. Only a bucket's last chunk can be short, so a division finds a token's chunk. */
const copyShader = /* @__PURE__ */ defineShader(
  'shard',
  ({ bytes, direction }: { bytes: UnitBytes; direction: Direction }) => {
    const stored = unitType(bytes);
    return {
      bindings: { chunks: reads('u32'), source: reads(stored), destination: writes(stored) },
      uniforms: { size: 'u32', row: 'u32', tokens: 'u32', length: 'u32', chunkSize: 'u32', firstChunk: 'u32' },
      threads: THREADS,
      declarations: wgsl`
      fn wholeIndex(index: u32) -> u32 {
        let line = index / params.row;
        let local = line % params.tokens;
        let token = chunks[params.firstChunk + local / params.chunkSize] * params.chunkSize + local % params.chunkSize;
        return (line / params.tokens * params.length + token) * params.row + index % params.row;
      }
      ${bytes === 2 && `fn loadHalf(index: u32) -> u32 { return ${loadUnit(2, 'source', 'index')}; }`}`,
      main: wgsl`
      let index = group * ${THREADS}u + thread;
      if (index >= params.size) { return; }
      ${copyUnit(bytes, direction)}`,
    };
  },
);

function copy(whole: Tensor, shards: Shards, placement: Placement, direction: Direction): void {
  const { context } = whole;
  const { length, axis } = placement;
  const parts = shardsWithChunks(shards, placement);
  const row = rowLength(whole, placement);
  const bytes = widestUnit(whole.dtype, [row]);
  const perUnit = bytes / elementBytes(whole.dtype);
  const leavesGaps = sum(parts.map(([shard]) => shard.size)) < whole.size;
  if (direction === 'toWhole' && (leavesGaps || bytes === 2))
    backendOf(context).zero(memoryOf(whole), whole.byteLength);

  const ids = parts.flatMap(([, bucket]) => bucket);
  const chunks = context.tensor(ids, [ids.length], 'u32');
  const layout = { row: row / perUnit, length, chunkSize: Math.min(placement.chunkSize, length) };
  let firstChunk = 0;
  for (const [shard, bucket] of parts) {
    const [source, destination] = direction === 'toShard' ? [whole, shard] : [shard, whole];
    const size = shard.size / perUnit;
    dispatch(context, copyShader({ bytes, direction }), {
      bindings: { chunks, source, destination },
      uniforms: { ...layout, size, tokens: shard.shape[axis], firstChunk },
      groups: Math.ceil(size / THREADS),
    });
    firstChunk += bucket.length;
  }
}

export function gpuShard({ inputs, outputs, attributes }: KernelCall<ShardSignature>): void {
  copy(inputs.x, outputs, attributes, 'toShard');
}

export function gpuUnshard({ inputs, outputs, attributes }: KernelCall<UnshardSignature>): void {
  copy(outputs.out, inputs, attributes, 'toWhole');
}
