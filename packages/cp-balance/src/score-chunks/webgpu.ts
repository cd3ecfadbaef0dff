// Every key tile marks how its runs change the score from each chunk to the next, and the scores are the running sum.
// The marks are u32 and wrap, which is exact as long as the final scores fit, and in any order of the atomics.
import { defineShader, dispatch, type KernelCall, prefixSum, reads, wgsl, writes } from '@wgops/core/kernel';
import { rowTilesPerChunk } from '../scores.js';
import type { ScoreChunksSignature } from './score-chunks.js';

const THREADS = 256;

const markShader = /* @__PURE__ */ defineShader('scoreChunks.mark', () => ({
  bindings: { bounds: reads('vec4u'), marks: writes('atomic<u32>') },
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
    fn markEdge(tile: u32, weight: u32) {
      let chunk = tile / params.perChunk;
      let before = tile % params.perChunk;
      if (chunk < params.chunks) { atomicAdd(&marks[chunk], weight * (params.perChunk - before)); }
      if (chunk + 1u < params.chunks) { atomicAdd(&marks[chunk + 1u], weight * before); }
    }
    fn markRun(run: vec2u, weight: u32) {
      if (run.x >= run.y) { return; }
      markEdge(run.x, weight);
      markEdge(run.y, 0u - weight);
    }`,
  main: wgsl`
    let keyTile = group * ${THREADS}u + thread;
    if (keyTile >= params.keyTiles) { return; }
    if (keyTile == 0u) { markRun(vec2u(0u, tileAt(params.length, true)), params.keyTiles); }
    let first = coveredBy(bounds[2u * keyTile]);
    let second = coveredBy(bounds[2u * keyTile + 1u]);
    markRun(first, u32(-1i));
    markRun(second, u32(-1i));
    markRun(vec2u(max(first.x, second.x), min(first.y, second.y)), 1u);`,
}));

export function gpuScoreChunks(call: KernelCall<ScoreChunksSignature>): void {
  const {
    context,
    inputs: { bounds },
    outputs: { scores },
    attributes: tiling,
  } = call;
  if (scores.size === 0) return;
  const { length } = tiling;
  const keyTiles = bounds.size / 8;
  const perChunk = rowTilesPerChunk(tiling);
  const chunkSize = Math.min(tiling.chunkSize, length);
  const tileRows = Math.min(tiling.tileRows, chunkSize);
  const marks = context.zeros(scores.shape, 'u32');
  dispatch(context, markShader(undefined), {
    bindings: { bounds, marks },
    uniforms: { keyTiles, length, chunkSize, tileRows, perChunk, chunks: scores.size },
    groups: Math.ceil(keyTiles / THREADS),
  });
  prefixSum(context, marks, scores);
}
