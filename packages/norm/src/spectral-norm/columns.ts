// A vector times the columns of a weight. The row engine would load those an element at a time. Here a thread has four
// columns side by side, and a workgroup goes down a strip of them, so that a square weight takes one launch.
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
/** The quads that a thread has in flight. */
const LOADS = 16;
/** A strip is at least this many quads wide, for whole cache lines, if the weight is. */
const STRIP_QUADS = 8;
/** Strips are cut into chunks until there are this many workgroups, and no thread takes more than so many turns. */
const CHUNKING = { groups: 128, turns: 16 };

const shader = /* @__PURE__ */ defineShader('spectralNormColumns', (dtype: FloatDType) => ({
  bindings: { w: reads(vec4Type(dtype)), factor: reads('f32'), sums: writes('vec4f') },
  uniforms: { length: 'u32', rowQuads: 'u32', quads: 'u32', stripShift: 'u32', strips: 'u32', span: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    ${quadFunctions(dtype)}
    fn sumDown(quad: u32, first: u32, end: u32) -> vec4f {
      let top = quad / params.rowQuads * params.length * params.rowQuads + quad % params.rowQuads;
      let lanes = ${THREADS}u >> params.stripShift;
      var total = vec4f();
      ${unroll(LOADS, (at) => `var quad${at} = ${vec4Type(dtype)}();\nvar factor${at} = 0.0;`)}
      // A turn adds what the one before loaded. Within one turn, a compiler would move each load down to its use.
      for (var row = first; ; row += ${LOADS}u * lanes) {
        ${unroll(LOADS, (at) => `total += unpackQuad(quad${at}) * factor${at};`)}
        if (row >= end) { break; }
        ${unroll(LOADS, (at) => `let row${at} = min(row + ${at}u * lanes, end - 1u);`)}
        ${unroll(LOADS, (at) => `quad${at} = w[top + row${at} * params.rowQuads];`)}
        ${unroll(LOADS, (at) => `factor${at} = factor[row${at}] * f32(row + ${at}u * lanes < end);`)}
      }
      return total;
    }
    var<workgroup> laneSums: array<vec4f, ${THREADS}>;
    // Leaves the totals with the first thread of each quad.
    fn sumLanes(thread: u32, own: vec4f) -> vec4f {
      var total = own;
      for (var half = ${THREADS / 2}u; half >= 1u << params.stripShift; half /= 2u) {
        if (thread >= half && thread < 2u * half) { laneSums[thread] = total; }
        workgroupBarrier();
        if (thread < half) { total += laneSums[thread + half]; }
      }
      return total;
    }`,
  main: wgsl`
    let chunk = group / params.strips;
    let lane = thread >> params.stripShift;
    let quad = ((group % params.strips - lane) << params.stripShift) + thread;
    let first = chunk * params.span;
    let own = sumDown(min(quad, params.quads - 1u), first + lane, min(first + params.span, params.length));
    let total = sumLanes(thread, own);
    if (lane == 0u && quad < params.quads) { sums[chunk * params.quads + quad] = total; }`,
}));

const addChunks = /* @__PURE__ */ defineRows('spectralNormChunks', () => ({
  operands: { sums: { type: 'f32', per: 'element' } },
  reduce: { by: sum(), term: 'sums', results: { product: { type: 'f32', value: 'total' } } },
}));

/** Whether `multiplyColumns` takes this layout. */
export function hasQuadColumns({ outer, length, inner }: RowLayout): boolean {
  return inner % 4 === 0 && outer * length * inner > 0;
}

/** Sets `product[o, i]` to the sum over `m` of `w[o, m, i] * factor[m]`. */
export function multiplyColumns(
  context: Context,
  { length, inner }: RowLayout,
  { w, factor, product }: { w: Tensor<FloatDType>; factor: Tensor; product: Tensor },
): void {
  const quads = product.size / 4;
  // Short columns leave threads over, which widen the strip.
  const stripShift = Math.floor(Math.log2(Math.min(Math.max((THREADS * LOADS) / length, STRIP_QUADS), THREADS, quads)));
  const strips = Math.ceil(quads / 2 ** stripShift);
  const turnRows = (THREADS >> stripShift) * LOADS;
  const turns = Math.ceil(length / turnRows / Math.ceil(CHUNKING.groups / strips));
  const span = turnRows * Math.min(turns, CHUNKING.turns);
  const chunks = Math.ceil(length / span);
  const sums = chunks === 1 ? product : scratch(context, [chunks, product.size], 'f32');
  dispatch(context, shader(w.dtype), {
    bindings: { w, factor, sums },
    uniforms: { length, rowQuads: inner / 4, quads, stripShift, strips, span },
    groups: chunks * strips,
  });
  if (chunks === 1) return;
  const layout = { outer: 1, length: chunks, inner: product.size };
  addChunks().run(context, { layout, inputs: { sums }, outputs: { product } });
}
