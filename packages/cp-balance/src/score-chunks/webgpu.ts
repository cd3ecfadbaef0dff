// A difference array: each key tile adds how its runs change the score from one chunk to the next, and a prefix sum
// gives the scores. The u32 atomics wrap, which is exact in any order as long as the final scores fit.
import { defineShader, dispatch, type KernelCall, prefixSum, reads, wgsl, writes } from '@wgops/core/kernel';
import { rowTilesPerChunk } from '../scores.js';
import type { ScoreChunksSignature } from './score-chunks.js';

const THREADS = 256;

const deltaShader = /* @__PURE__ */ defineShader('scoreChunks.deltas', () => ({
  bindings: { bounds: reads('vec4u'), deltas: writes('atomic<u32>') },
  uniforms: { keyTiles: 'u32', length: 'u32', chunkSize: 'u32', tileRows: 'u32', perChunk: 'u32', chunks: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    fn tileAt(row: u32, roundUp: bool) -> u32 {
      let within = row % params.chunkSize + select(0u, params.tileRows - 1u, roundUp);
      return row / params.chunkSize * params.perChunk + within / params.tileRows;
    }
    // The row tiles from max(start) to min(end). The last one may be short.
    fn coveredBy(interval: vec4u) -> vec2u {
      return vec2u(tileAt(interval.y, true), tileAt(interval.z, interval.z == params.length));
    }
    // From this tile on, each counts for 'weight' more: the rest of its chunk, and then whole chunks.
    fn addEdge(tile: u32, weight: u32) {
      let chunk = tile / params.perChunk;
      let before = tile % params.perChunk;
      if (chunk < params.chunks) { atomicAdd(&deltas[chunk], weight * (params.perChunk - before)); }
      if (chunk + 1u < params.chunks) { atomicAdd(&deltas[chunk + 1u], weight * before); }
    }
    fn addRun(run: vec2u, weight: u32) {
      if (run.x >= run.y) { return; }
      addEdge(run.x, weight);
      addEdge(run.y, 0u - weight);
    }`,
  main: wgsl`
    let keyTile = group * ${THREADS}u + thread;
    if (keyTile >= params.keyTiles) { return; }
    if (keyTile == 0u) { addRun(vec2u(0u, tileAt(params.length, true)), params.keyTiles); }
    let first = coveredBy(bounds[2u * keyTile]);
    let second = coveredBy(bounds[2u * keyTile + 1u]);
    addRun(first, u32(-1i));
    addRun(second, u32(-1i));
    addRun(vec2u(max(first.x, second.x), min(first.y, second.y)), 1u);`,
}));

export function gpuScoreChunks(call: KernelCall<ScoreChunksSignature>): void {
  const { context } = call;
  const { bounds } = call.inputs;
  const { scores } = call.outputs;
  const tiling = call.attributes;
  if (scores.size === 0) return;
  const { length } = tiling;
  const keyTiles = bounds.size / 8;
  const perChunk = rowTilesPerChunk(tiling);
  const chunkSize = Math.min(tiling.chunkSize, length);
  const tileRows = Math.min(tiling.tileRows, chunkSize);
  const deltas = context.zeros(scores.shape, 'u32');
  dispatch(context, deltaShader(undefined), {
    bindings: { bounds, deltas },
    uniforms: { keyTiles, length, chunkSize, tileRows, perChunk, chunks: scores.size },
    groups: Math.ceil(keyTiles / THREADS),
  });
  prefixSum(context, deltas, scores);
}
