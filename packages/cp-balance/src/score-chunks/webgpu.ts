// The host's difference array, in two launches: every key tile marks its runs, then one workgroup scans the marks.
// The marks are u32 and wrap, which is exact as long as the final scores fit, and in any order of the atomics.
import { defineShader, dispatch, type Kernel, reads, wgsl, workgroupScan, writes } from '@wgops/core/kernel';
import { rowTilesPerChunk } from '../scores.js';
import type { ScoreChunksSignature } from './score-chunks.js';

const THREADS = 256;

/** `marks` holds a pair for each chunk: the change in the number of open runs, and the row tiles before the changes. */
const markShader = /* @__PURE__ */ defineShader('scoreChunks.mark', () => ({
  bindings: { bounds: reads('vec4u'), marks: writes('atomic<u32>') },
  uniforms: { keyTiles: 'u32', length: 'u32', chunkSize: 'u32', tileRows: 'u32', perChunk: 'u32' },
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
    fn markEdge(tile: u32, weight: u32) {
      let chunk = tile / params.perChunk;
      atomicAdd(&marks[2u * chunk], weight);
      atomicAdd(&marks[2u * chunk + 1u], weight * (tile % params.perChunk));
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

const scanShader = /* @__PURE__ */ defineShader('scoreChunks.scan', () => ({
  bindings: { marks: reads('vec2u'), scores: writes('u32') },
  uniforms: { chunks: 'u32', perChunk: 'u32' },
  threads: THREADS,
  declarations: workgroupScan('scan', 'u32', THREADS),
  main: wgsl`
    var open = 0u;
    for (var first = 0u; first < params.chunks; first += ${THREADS}u) {
      let chunk = first + thread;
      let mark = marks[min(chunk, params.chunks)];
      let opened = scan(thread, mark.x);
      if (chunk < params.chunks) { scores[chunk] = (open + opened.before + mark.x) * params.perChunk - mark.y; }
      open += opened.total;
    }`,
}));

export const webgpuScoreChunks: Kernel<ScoreChunksSignature> = {
  backend: 'webgpu',
  dtypes: ['i32'],
  variant: 'portable',
  run({ context, inputs: { bounds }, outputs: { scores }, attributes: tiling }): void {
    if (scores.size === 0) return;
    const { length } = tiling;
    const keyTiles = bounds.size / 8;
    const perChunk = rowTilesPerChunk(tiling);
    const chunkSize = Math.min(tiling.chunkSize, length);
    const marks = context.zeros([scores.size + 1, 2], 'u32');
    dispatch(context, markShader(undefined), {
      bindings: { bounds, marks },
      uniforms: { keyTiles, length, chunkSize, tileRows: Math.min(tiling.tileRows, chunkSize), perChunk },
      groups: Math.ceil(keyTiles / THREADS),
    });
    dispatch(context, scanShader(undefined), {
      bindings: { marks, scores },
      uniforms: { chunks: scores.size, perChunk },
      groups: 1,
    });
  },
};
