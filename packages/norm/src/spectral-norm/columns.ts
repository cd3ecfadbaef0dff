// `Wᵀu`, a GEMV down the weight's columns. The row engine would load those an element at a time. Here a thread loads
// four adjacent columns as a vec4, and a workgroup goes down a tile of columns, so a square weight takes one launch.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  reads,
  scratch,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import type { RowLayout } from '../rows/layout.js';
import { sum } from '../rows/reductions.js';

const THREADS = 256;
/** The vec4 loads that a thread has in flight. */
const LOADS = 16;
/** In vec4s: one cache line of f32. A narrower weight gets a narrower tile. */
const MIN_TILE_WIDTH = 8;
/** The rows are split until there are this many workgroups, and no thread runs more than so many iterations. */
const CHUNKING = { groups: 128, iterations: 16 };

const shader = /* @__PURE__ */ defineShader('spectralNormColumns', (dtype: FloatDType) => ({
  bindings: { w: reads(vec4Type(dtype)), factor: reads('f32'), sums: writes('vec4f') },
  uniforms: { length: 'u32', rowVec4s: 'u32', vec4s: 'u32', log2Width: 'u32', columnTiles: 'u32', chunkRows: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    ${quadFunctions(dtype)}
    fn sumDown(index: u32, first: u32, end: u32) -> vec4f {
      let top = index / params.rowVec4s * params.length * params.rowVec4s + index % params.rowVec4s;
      let lanes = ${THREADS}u >> params.log2Width;
      var total = vec4f();
      ${unroll(LOADS, (at) => `var value${at} = ${vec4Type(dtype)}();\nvar factor${at} = 0.0;`)}
      // Software pipelining: an iteration adds what the one before loaded. Else a compiler sinks each load to its use.
      for (var row = first; ; row += ${LOADS}u * lanes) {
        ${unroll(LOADS, (at) => `total += unpackQuad(value${at}) * factor${at};`)}
        if (row >= end) { break; }
        ${unroll(LOADS, (at) => `let row${at} = min(row + ${at}u * lanes, end - 1u);`)}
        ${unroll(LOADS, (at) => `value${at} = w[top + row${at} * params.rowVec4s];`)}
        ${unroll(LOADS, (at) => `factor${at} = factor[row${at}] * f32(row + ${at}u * lanes < end);`)}
      }
      return total;
    }
    var<workgroup> laneSums: array<vec4f, ${THREADS}>;
    // Reduces over the lanes that share four columns, and leaves the total with lane 0.
    fn sumLanes(thread: u32, partial: vec4f) -> vec4f {
      var total = partial;
      for (var half = ${THREADS / 2}u; half >= 1u << params.log2Width; half /= 2u) {
        if (thread >= half && thread < 2u * half) { laneSums[thread] = total; }
        workgroupBarrier();
        if (thread < half) { total += laneSums[thread + half]; }
      }
      return total;
    }`,
  main: wgsl`
    let chunk = group / params.columnTiles;
    let lane = thread >> params.log2Width;
    let index = ((group % params.columnTiles - lane) << params.log2Width) + thread;
    let first = chunk * params.chunkRows;
    let partial = sumDown(min(index, params.vec4s - 1u), first + lane, min(first + params.chunkRows, params.length));
    let total = sumLanes(thread, partial);
    if (lane == 0u && index < params.vec4s) { sums[chunk * params.vec4s + index] = total; }`,
}));

const addChunks = /* @__PURE__ */ defineRows('spectralNormChunks', () => ({
  operands: { sums: { type: 'f32', per: 'element' } },
  reduce: { by: sum(), term: 'sums', results: { product: { type: 'f32', value: 'total' } } },
}));

/** Whether `multiplyColumns` takes this layout. */
export function hasVec4Columns({ outer, length, inner }: RowLayout): boolean {
  return inner % 4 === 0 && outer * length * inner > 0;
}

/** Sets `product[o, i]` to the sum over `m` of `w[o, m, i] * factor[m]`. */
export function multiplyColumns(
  context: Context,
  { length, inner }: RowLayout,
  { w, factor, product }: { w: Tensor<FloatDType>; factor: Tensor; product: Tensor },
): void {
  const vec4s = product.size / 4;
  // Short columns need fewer lanes, so the tile gets wider.
  const log2Width = Math.floor(
    Math.log2(Math.min(Math.max((THREADS * LOADS) / length, MIN_TILE_WIDTH), THREADS, vec4s)),
  );
  const columnTiles = Math.ceil(vec4s / 2 ** log2Width);
  const iterationRows = (THREADS >> log2Width) * LOADS;
  const iterations = Math.ceil(length / iterationRows / Math.ceil(CHUNKING.groups / columnTiles));
  const chunkRows = iterationRows * Math.min(iterations, CHUNKING.iterations);
  const chunks = Math.ceil(length / chunkRows);
  const sums = chunks === 1 ? product : scratch(context, [chunks, product.size], 'f32');
  dispatch(context, shader(w.dtype), {
    bindings: { w, factor, sums },
    uniforms: { length, rowVec4s: inner / 4, vec4s, log2Width, columnTiles, chunkRows },
    groups: chunks * columnTiles,
  });
  if (chunks === 1) return;
  const layout = { outer: 1, length: chunks, inner: product.size };
  addChunks().run(context, { layout, inputs: { sums }, outputs: { product } });
}
