// The first launch of a scaled product. It measures each line, which is a row of `a` or a column of `b`, into two words
// of `ranges[count, rows + columns, 2]`. Both are maxima, so they do not depend on the order of the atomics.
//
//   amax   Bits 23 to 30 are the exponent field of the largest finite element, plus one. The bits below are the
//          complement of its index on the inner axis, so the first of several wins.
//   amin   The bits of the smallest nonzero magnitude, times -2. It is 0 for a line of zeros.
import type { Context, Tensor } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { defineShader, dispatch, scratch, wgsl, writes } from '@wgops/core/kernel';
import { OPERANDS, type Operand, type OperandForm, operandSource, type ProductUniforms, vec4sOf } from './shader.js';

const VECTOR_LENGTH = 8;
/** A workgroup reads square tiles of this side. Each thread loads two vectors of one. */
const SIDE = 64;
const THREADS = 256;
const ROW_VECTORS = SIDE / VECTOR_LENGTH;
/** The tiles whose loads are in flight together. */
const SQUARES = 2;
/** K is split until there are this many workgroups, but no split is shorter than `minLength`. */
const CHUNKING = { groups: 1024, minLength: 16 * SIDE };

/** The bits of an amax that hold its index. */
export const AMAX_INDEX = '0x7fffffu';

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
  const isKMajor = form.isKMajor[name];
  const column = `thread % ${ROW_VECTORS}u * ${VECTOR_LENGTH}u`;
  const rowOf = (half: number): string => `thread / ${ROW_VECTORS}u + ${(half * SIDE) / 2}u`;
  // Past the end of K a load repeats an earlier vector of the same lines, which changes no maximum.
  const measure = (square: number, half: number): string => {
    const [outer, inner] = isKMajor ? [rowOf(half), column] : [column, rowOf(half)];
    const vector = `vector${square}_${half}`;
    // A thread keeps a `Range` for each of its two stored rows if K-major, and else for each four of its eight lines.
    const widen = (values: string, v: number): string => {
      const [range, offset] = isKMajor ? [half, 4 * v] : [v, (half * SIDE) / 2];
      return `range${range} = widen(range${range}, ${values}, k0 + ${square * SIDE + offset}u);`;
    };
    return wgsl`
      let ${vector} = fetch_${name}(task, ${outer}, k0 + ${square * SIDE}u + ${inner});
      ${vec4sOf(name, form, vector).map(widen)}`;
  };
  const mergeRange = (range: number): string =>
    isKMajor
      ? `mergeLine(${rowOf(range)}, range${range}, ${column});`
      : `mergeFourLines(${column} + ${4 * range}u, range${range}, ${rowOf(0)});`;
  return wgsl`
    ${unroll(2, (range) => `var range${range} = Range();`)}
    for (var k0 = task.start; k0 < task.end; k0 += ${SQUARES * SIDE}u) {
      ${unroll(SQUARES, (square) => unroll(2, (half) => measure(square, half)))}
    }
    ${unroll(2, mergeRange)}
    workgroupBarrier();
    if (thread < ${2 * SIDE}u && task.${name === 'a' ? 'row' : 'column'} + thread / 2u < params.${name === 'a' ? 'rows' : 'columns'}) {
      storeWord(2u * lineOf_${name}(task, thread / 2u) + thread % 2u, atomicLoad(&lineRanges[thread]));
    }`;
}

const rangesShader = /* @__PURE__ */ defineShader('matmul ranges', (form: OperandForm) => {
  const { bindings, uniforms, declarations } = operandSource(form, VECTOR_LENGTH);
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
        amaxes: vec4u,
        amins: vec4u,
      }
      // The exponent of a NaN or an infinity wraps to zero, so it cannot set the scale.
      fn widen(range: Range, values: vec4f, index: u32) -> Range {
        let bits = bitcast<vec4u>(values);
        let amaxes = ((bits + 0x00800000u) & vec4u(0x7f800000u)) | vec4u(~index & ${AMAX_INDEX});
        return Range(max(range.amaxes, amaxes), max(range.amins, bits * 0xfffffffeu));
      }
      fn mergeRange(line: u32, amax: u32, amin: u32) {
        atomicMax(&lineRanges[2u * line], amax);
        atomicMax(&lineRanges[2u * line + 1u], amin);
      }
      fn largest(words: vec4u) -> u32 {
        return max(max(words.x, words.y), max(words.z, words.w));
      }
      // The amax indices do not yet include the thread's offset. Its bits are disjoint from theirs, so XOR adds it.
      fn mergeLine(line: u32, range: Range, offset: u32) {
        mergeRange(line, largest(range.amaxes ^ (offset + vec4u(0u, 1u, 2u, 3u))), largest(range.amins));
      }
      fn mergeFourLines(first: u32, range: Range, offset: u32) {
        ${unroll(4, (at) => `mergeRange(first + ${at}u, range.amaxes[${at}] ^ offset, range.amins[${at}]);`)}
      }
      fn storeWord(at: u32, word: u32) {
        if (params.splitLength >= params.inner) { atomicStore(&ranges[at], word); } else { atomicMax(&ranges[at], word); }
      }`,
    main: wgsl`
      let down = (params.rows + ${SIDE - 1}u) / ${SIDE}u;
      let lineBlocks = down + (params.columns + ${SIDE - 1}u) / ${SIDE}u;
      let lineBlock = group % lineBlocks;
      let batch = group / lineBlocks % params.count;
      let start = group / lineBlocks / params.count * params.splitLength;
      let task = Task(
        batch, lineBlock * ${SIDE}u, (lineBlock - down) * ${SIDE}u,
        start, min(start + params.splitLength, params.inner), batch * params.aStride, batch * params.bStride);
      if (lineBlock < down) {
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
  const { dtypes, isKMajor, hasWholeVectors } = form;
  const lineBlocks = count * (Math.ceil(rows / SIDE) + Math.ceil(columns / SIDE));
  const splitLength = CHUNKING.minLength * Math.ceil((inner * lineBlocks) / (CHUNKING.minLength * CHUNKING.groups));
  const chunks = inner > splitLength ? Math.ceil(inner / splitLength) : 1;
  const shape = [count, rows + columns, 2];
  const ranges = chunks > 1 ? context.zeros(shape, 'u32') : scratch(context, shape, 'u32');
  const shader = rangesShader({ dtypes, isKMajor, hasWholeVectors });
  const uniforms = { count, rows, columns, inner, splitLength: Math.min(splitLength, inner), aStride, bStride };
  dispatch(context, shader, { bindings: { a, b, ranges }, uniforms, groups: lineBlocks * chunks });
  return ranges;
}
