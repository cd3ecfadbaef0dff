// bf16 on units that take only f16. Each line, which is a row of `a` or a column of `b`, is multiplied by the power of
// two that puts its largest finite value just below f16's limit, and the sums are multiplied back. Both are exact for
// every element within 2³² of its line's largest. A first launch finds those, as `peaks[count, rows + columns]`.
import type { Context, Tensor } from '@wgops/core';
import { createMemo, defineShader, dispatch, type Shader, unroll, wgsl, writes } from '@wgops/core/kernel';
import { type Form, OPERANDS, type Operand, operandSource, type ProductUniforms } from './shader.js';

const ITEM_LENGTH = 8;
/** A workgroup reads squares of this side, with a thread for each item of half their stored rows. */
const SIDE = 64;
const THREADS = 256;
const ROW_ITEMS = SIDE / ITEM_LENGTH;
/** The squares that it has in flight, and the most of the inner axis that it takes. */
const SQUARES = 2;
const SPAN = 8 * SIDE;

type Storage = Pick<Form, 'alongInner' | 'hasWholeItems'>;

/** Declares `peakOf_a(task, outer)`, the index of a line of the tile, or of the nearest that exists. */
const PEAK_INDICES = /* @__PURE__ */ wgsl`
  fn peakOf_a(task: Task, outer: u32) -> u32 {
    return task.plane % params.count * (params.rows + params.columns) + min(task.row + outer, params.rows - 1u);
  }
  fn peakOf_b(task: Task, outer: u32) -> u32 {
    let first = task.plane % params.count * (params.rows + params.columns) + params.rows;
    return first + min(task.column + outer, params.columns - 1u);
  }`;

/** Leaves the peaks of the workgroup's lines of an operand in `linePeaks`, and adds them to `peaks`. */
function measureLines(name: Operand, alongInner: boolean): string {
  const column = `thread % ${ROW_ITEMS}u * ${ITEM_LENGTH}u`;
  const rowOf = (half: number): string => `thread / ${ROW_ITEMS}u + ${(half * SIDE) / 2}u`;
  // Past the end an item repeats another of the same lines, which changes no maximum.
  const fetch = (square: number, half: number): string => {
    const [outer, inner] = alongInner ? [rowOf(half), column] : [column, rowOf(half)];
    return `fetch_${name}(task, ${outer}, next + ${square * SIDE}u + ${inner})`;
  };
  const share = (half: number): string =>
    unroll(ITEM_LENGTH, (at) => {
      const line = alongInner ? rowOf(half) : `${column} + ${at}u`;
      return `atomicMax(&linePeaks[${line}], most${half}[${at % 2}][${at >> 1}] >> 23u);`;
    });
  return wgsl`
    ${unroll(2, (half) => `var most${half}: Peaks;`)}
    for (var next = task.start; next < task.end; next += ${SQUARES * SIDE}u) {
      ${unroll(SQUARES, (square) => unroll(2, (half) => `most${half} = widen(most${half}, ${fetch(square, half)});`))}
    }
    ${unroll(2, share)}
    workgroupBarrier();
    if (thread < ${SIDE}u && task.${name === 'a' ? 'row' : 'column'} + thread < params.${name === 'a' ? 'rows' : 'columns'}) {
      atomicMax(&peaks[peakOf_${name}(task, thread)], atomicLoad(&linePeaks[thread]));
    }`;
}

const peaksShader = /* @__PURE__ */ defineShader('matmul peaks', (storage: Storage) => {
  const { bindings, uniforms, declarations } = operandSource({ ...storage, dtype: 'bf16' }, ITEM_LENGTH);
  const [measureA, measureB] = OPERANDS.map((name) => measureLines(name, storage.alongInner[name]));
  return {
    bindings: { ...bindings, peaks: writes('atomic<u32>') },
    uniforms,
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${PEAK_INDICES}
      var<workgroup> linePeaks: array<atomic<u32>, ${SIDE}>;
      // For an item's even elements and its odd ones.
      alias Peaks = array<vec4u, 2>;
      // A peak is the exponent's bits plus one. That of a NaN or an infinity wraps to zero, and so spoils no scale.
      fn peaksOf(values: vec4u) -> vec4u {
        return (values + 0x00800000u) & vec4u(0x7f800000u);
      }
      fn widen(most: Peaks, item: vec4u) -> Peaks {
        return Peaks(max(most[0], peaksOf(item << vec4u(16u))), max(most[1], peaksOf(item)));
      }`,
    main: wgsl`
      let down = (params.rows + ${SIDE - 1}u) / ${SIDE}u;
      let strips = down + (params.columns + ${SIDE - 1}u) / ${SIDE}u;
      let strip = group % strips;
      let item = group / strips % params.count;
      let start = group / strips / params.count * ${SPAN}u;
      let task = Task(
        item, strip * ${SIDE}u, (strip - down) * ${SIDE}u,
        start, min(start + ${SPAN}u, params.inner), item * params.aStride, item * params.bStride);
      if (strip < down) {
        ${measureA}
      } else {
        ${measureB}
      }`,
  };
});

const shaders = /* @__PURE__ */ createMemo<Shader>();

/** The peak of every line of a product's operands. Maxima do not depend on the order of the atomics. */
export function measurePeaks(
  context: Context,
  { alongInner, hasWholeItems }: Storage,
  { a, b }: Record<Operand, Tensor>,
  uniforms: ProductUniforms,
): Tensor {
  const { count, rows, columns, inner } = uniforms;
  const peaks = context.zeros([count, rows + columns], 'u32');
  const key = 4 * +alongInner.a + 2 * +alongInner.b + +hasWholeItems;
  const shader = shaders(key, () => peaksShader({ alongInner, hasWholeItems }));
  const groups = count * (Math.ceil(rows / SIDE) + Math.ceil(columns / SIDE)) * Math.ceil(inner / SPAN);
  dispatch(context, shader, { bindings: { a, b, peaks }, uniforms, groups });
  return peaks;
}

/**
 * For a shader that binds `peaks`. Declares `factors_a(task, outer)` for the item there, `toHalves(item, factors)`, and
 * `scaleBack(task, down, across, sums)`.
 */
export function scalingFunctions({ alongInner }: Storage): string {
  const declareFactors = (name: Operand): string => {
    const factorOf = (at: number): string => `ldexp(1.0, shiftOf(peakOf_${name}(task, outer + ${at}u)))`;
    const pairOf = (word: number): string =>
      alongInner[name] ? `vec2f(${factorOf(0)})` : `vec2f(${factorOf(2 * word)}, ${factorOf(2 * word + 1)})`;
    return wgsl`
      fn factors_${name}(task: Task, outer: u32) -> mat4x2f {
        return mat4x2f(
          ${unroll(4, (word) => `${pairOf(word)},`)}
        );
      }`;
  };
  return wgsl`
    ${PEAK_INDICES}
    // The line is below 2^(peak - 127), and must stay below 2^16.
    fn shiftOf(line: u32) -> i32 {
      return min(143 - i32(peaks[line]), 126);
    }
    ${OPERANDS.map(declareFactors)}
    fn toHalves(item: vec4u, factors: mat4x2f) -> vec4u {
      return vec4u(
        ${unroll(4, (word) => `bitcast<u32>(vec2h(unpack_bf16(item[${word}]) * factors[${word}])),`)}
      );
    }
    // In two steps, since the two lines' shifts together may be past f32's range when the result is not.
    fn scaleBack(task: Task, down: u32, across: u32, sums: vec4f) -> vec4f {
      let columns = vec4i(${[0, 1, 2, 3].map((at) => `shiftOf(peakOf_b(task, across + ${at}u))`).join(', ')});
      let shifts = -(columns + shiftOf(peakOf_a(task, down)));
      return ldexp(ldexp(sums, shifts / 2), shifts - shifts / 2);
    }`;
}
