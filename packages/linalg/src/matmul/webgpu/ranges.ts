// The first launch of a scaled product. It measures each line, which is a row of `a` or a column of `b`, into two words
// of `ranges[count, rows + columns, 2]`. Both are maxima, so they do not depend on the order of the atomics.
//
//   peak   Bits 23 to 30 are the exponent field of the largest finite element, plus one. The bits below are the
//          complement of its index on the inner axis, so the first of several wins.
//   least  The bits of the smallest magnitude but zero, times -2. It is 0 for a line of zeros.
import type { Context, Tensor } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { defineShader, dispatch, scratch, wgsl, writes } from '@wgops/core/kernel';
import { OPERANDS, type Operand, type OperandForm, operandSource, type ProductUniforms, quadsOf } from './shader.js';

const ITEM_LENGTH = 8;
/** A workgroup reads squares of this side, with a thread for each item of half their stored rows. */
const SIDE = 64;
const THREADS = 256;
const ROW_ITEMS = SIDE / ITEM_LENGTH;
/** The squares that it has in flight. */
const SQUARES = 2;
/** Lines are cut into chunks until there are this many workgroups, but none so short. */
const CHUNKING = { groups: 1024, leastSpan: 16 * SIDE };

/** The bits of a peak that hold its index. */
export const PEAK_INDEX = '0x7fffffu';

/** Declares `lineOf_a(task, outer)`, the index of a line of the tile, or of the nearest that exists. */
export const LINE_INDICES: string = /* @__PURE__ */ wgsl`
  fn lineOf_a(task: Task, outer: u32) -> u32 {
    return task.plane % params.count * (params.rows + params.columns) + min(task.row + outer, params.rows - 1u);
  }
  fn lineOf_b(task: Task, outer: u32) -> u32 {
    let first = task.plane % params.count * (params.rows + params.columns) + params.rows;
    return first + min(task.column + outer, params.columns - 1u);
  }`;

/** Finds the ranges of the workgroup's lines of an operand, and stores them. */
function measureLines(name: Operand, form: OperandForm): string {
  const alongInner = form.alongInner[name];
  const column = `thread % ${ROW_ITEMS}u * ${ITEM_LENGTH}u`;
  const rowOf = (half: number): string => `thread / ${ROW_ITEMS}u + ${(half * SIDE) / 2}u`;
  // Past the end an item repeats an earlier one of the same lines, which changes no maximum.
  const measure = (square: number, half: number): string => {
    const [outer, inner] = alongInner ? [rowOf(half), column] : [column, rowOf(half)];
    const item = `item${square}_${half}`;
    // A thread keeps a range for each of its two stored rows, or for each quad of its eight lines.
    const widen = (values: string, quad: number): string => {
      const [range, offset] = alongInner ? [half, 4 * quad] : [quad, (half * SIDE) / 2];
      return `range${range} = widen(range${range}, ${values}, next + ${square * SIDE + offset}u);`;
    };
    return wgsl`
      let ${item} = fetch_${name}(task, ${outer}, next + ${square * SIDE}u + ${inner});
      ${quadsOf(name, form, item).map(widen)}`;
  };
  const share = (range: number): string =>
    alongInner
      ? `shareLine(${rowOf(range)}, range${range}, ${column});`
      : `shareQuad(${column} + ${4 * range}u, range${range}, ${rowOf(0)});`;
  return wgsl`
    ${unroll(2, (range) => `var range${range} = Range();`)}
    for (var next = task.start; next < task.end; next += ${SQUARES * SIDE}u) {
      ${unroll(SQUARES, (square) => unroll(2, (half) => measure(square, half)))}
    }
    ${unroll(2, share)}
    workgroupBarrier();
    if (thread < ${2 * SIDE}u && task.${name === 'a' ? 'row' : 'column'} + thread / 2u < params.${name === 'a' ? 'rows' : 'columns'}) {
      storeWord(2u * lineOf_${name}(task, thread / 2u) + thread % 2u, atomicLoad(&lineRanges[thread]));
    }`;
}

const rangesShader = /* @__PURE__ */ defineShader('matmul ranges', (form: OperandForm) => {
  const { bindings, uniforms, declarations } = operandSource(form, ITEM_LENGTH);
  const [measureA, measureB] = OPERANDS.map((name) => measureLines(name, form));
  return {
    bindings: { ...bindings, ranges: writes('atomic<u32>') },
    uniforms,
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${LINE_INDICES}
      var<workgroup> lineRanges: array<atomic<u32>, ${2 * SIDE}>;
      struct Range {
        peaks: vec4u,
        leasts: vec4u,
      }
      // The exponent of a NaN or an infinity wraps to zero, and so spoils no scale.
      fn widen(range: Range, values: vec4f, index: u32) -> Range {
        let bits = bitcast<vec4u>(values);
        let peaks = ((bits + 0x00800000u) & vec4u(0x7f800000u)) | vec4u(~index & ${PEAK_INDEX});
        return Range(max(range.peaks, peaks), max(range.leasts, bits * 0xfffffffeu));
      }
      fn share(line: u32, peak: u32, least: u32) {
        atomicMax(&lineRanges[2u * line], peak);
        atomicMax(&lineRanges[2u * line + 1u], least);
      }
      fn largest(words: vec4u) -> u32 {
        return max(max(words.x, words.y), max(words.z, words.w));
      }
      // The indices still lack the thread's own offset, whose bits are clear in all of them.
      fn shareLine(line: u32, range: Range, offset: u32) {
        share(line, largest(range.peaks ^ (offset + vec4u(0u, 1u, 2u, 3u))), largest(range.leasts));
      }
      fn shareQuad(first: u32, range: Range, offset: u32) {
        ${unroll(4, (at) => `share(first + ${at}u, range.peaks[${at}] ^ offset, range.leasts[${at}]);`)}
      }
      fn storeWord(at: u32, word: u32) {
        if (params.span >= params.inner) { atomicStore(&ranges[at], word); } else { atomicMax(&ranges[at], word); }
      }`,
    main: wgsl`
      let down = (params.rows + ${SIDE - 1}u) / ${SIDE}u;
      let strips = down + (params.columns + ${SIDE - 1}u) / ${SIDE}u;
      let strip = group % strips;
      let item = group / strips % params.count;
      let start = group / strips / params.count * params.span;
      let task = Task(
        item, strip * ${SIDE}u, (strip - down) * ${SIDE}u,
        start, min(start + params.span, params.inner), item * params.aStride, item * params.bStride);
      if (strip < down) {
        ${measureA}
      } else {
        ${measureB}
      }`,
  };
});

/** The range of every line of a product's operands. */
export function findRanges(
  context: Context,
  form: OperandForm,
  { a, b }: Record<Operand, Tensor>,
  { count, rows, columns, inner, aStride, bStride }: ProductUniforms,
): Tensor {
  const { dtypes, alongInner, hasWholeItems } = form;
  const strips = count * (Math.ceil(rows / SIDE) + Math.ceil(columns / SIDE));
  const span = CHUNKING.leastSpan * Math.ceil((inner * strips) / (CHUNKING.leastSpan * CHUNKING.groups));
  const chunks = inner > span ? Math.ceil(inner / span) : 1;
  const shape = [count, rows + columns, 2];
  const ranges = chunks > 1 ? context.zeros(shape, 'u32') : scratch(context, shape, 'u32');
  const shader = rangesShader({ dtypes, alongInner, hasWholeItems });
  const uniforms = { count, rows, columns, inner, span: Math.min(span, inner), aStride, bStride };
  dispatch(context, shader, { bindings: { a, b, ranges }, uniforms, groups: strips * chunks });
  return ranges;
}
