// bf16 on units that take only f16. Each line, which is a row of `a` or a column of `b`, is divided by the power of four
// that puts its largest finite value just below f16's limit, and the sums are multiplied back. Both are exact for every
// element within 2³¹ of its line's largest. A first launch finds the square roots of those powers, since the product of
// two of them always fits f32. They are `roots[count, rows + columns]`.
import type { Context, Tensor } from '@wgops/core';
import { createMemo, defineShader, dispatch, type Shader, scratch, unroll, wgsl, writes } from '@wgops/core/kernel';
import { type Form, OPERANDS, type Operand, operandSource, type ProductUniforms, type Tile } from './shader.js';

const ITEM_LENGTH = 8;
/** A workgroup reads squares of this side, with a thread for each item of half their stored rows. */
const SIDE = 64;
const THREADS = 256;
const ROW_ITEMS = SIDE / ITEM_LENGTH;
/** The squares that it has in flight. */
const SQUARES = 2;
/** Lines are cut into chunks until there are this many workgroups, but none so short. */
const CHUNKING = { groups: 1024, leastSpan: 16 * SIDE };

type Storage = Pick<Form, 'alongInner' | 'hasWholeItems'>;

/** Declares `lineOf_a(task, outer)`, the index of a line of the tile, or of the nearest that exists. */
const LINE_INDICES = /* @__PURE__ */ wgsl`
  fn lineOf_a(task: Task, outer: u32) -> u32 {
    return task.plane % params.count * (params.rows + params.columns) + min(task.row + outer, params.rows - 1u);
  }
  fn lineOf_b(task: Task, outer: u32) -> u32 {
    let first = task.plane % params.count * (params.rows + params.columns) + params.rows;
    return first + min(task.column + outer, params.columns - 1u);
  }`;

/** Finds the peaks of the workgroup's lines of an operand, and stores their roots. */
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
      storeRoot(lineOf_${name}(task, thread), atomicLoad(&linePeaks[thread]));
    }`;
}

const rootsShader = /* @__PURE__ */ defineShader('matmul roots', (storage: Storage) => {
  const { bindings, uniforms, declarations } = operandSource({ ...storage, dtype: 'bf16' }, ITEM_LENGTH);
  const [measureA, measureB] = OPERANDS.map((name) => measureLines(name, storage.alongInner[name]));
  return {
    bindings: { ...bindings, roots: writes('atomic<u32>') },
    uniforms,
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${LINE_INDICES}
      var<workgroup> linePeaks: array<atomic<u32>, ${SIDE}>;
      // For an item's even elements and its odd ones.
      alias Peaks = array<vec4u, 2>;
      // A peak is the exponent's bits plus one. That of a NaN or an infinity wraps to zero, and so spoils no scale.
      fn peaksOf(values: vec4u) -> vec4u {
        return (values + 0x00800000u) & vec4u(0x7f800000u);
      }
      fn widen(most: Peaks, item: vec4u) -> Peaks {
        return Peaks(max(most[0], peaksOf(item << vec4u(16u))), max(most[1], peaksOf(item)));
      }
      // The line is below 2^(peak - 127), and the square of its root must bring that down to 2^16.
      fn storeRoot(line: u32, peak: u32) {
        let root = (max(peak + 112u, 128u) / 2u) << 23u;
        if (params.span >= params.inner) { atomicStore(&roots[line], root); } else { atomicMax(&roots[line], root); }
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

const shaders = /* @__PURE__ */ createMemo<Shader>();

/** The root of every line of a product's operands. A maximum does not depend on the order of the atomics. */
export function findRoots(
  context: Context,
  { alongInner, hasWholeItems }: Storage,
  { a, b }: Record<Operand, Tensor>,
  { count, rows, columns, inner, aStride, bStride }: ProductUniforms,
): Tensor {
  const strips = count * (Math.ceil(rows / SIDE) + Math.ceil(columns / SIDE));
  const span = CHUNKING.leastSpan * Math.ceil((inner * strips) / (CHUNKING.leastSpan * CHUNKING.groups));
  const chunks = inner > span ? Math.ceil(inner / span) : 1;
  const shape = [count, rows + columns];
  const roots = chunks > 1 ? context.zeros(shape, 'f32') : scratch(context, shape, 'f32');
  const key = 4 * +alongInner.a + 2 * +alongInner.b + +hasWholeItems;
  const shader = shaders(key, () => rootsShader({ alongInner, hasWholeItems }));
  const uniforms = { count, rows, columns, inner, span: Math.min(span, inner), aStride, bStride };
  dispatch(context, shader, { bindings: { a, b, roots }, uniforms, groups: strips * chunks });
  return roots;
}

/** The workgroup memory that `scalingFunctions` take. */
export function scalingBytes({ rows, columns }: Tile): number {
  return 4 * (rows + columns);
}

/**
 * For a shader that binds `roots`. Declares `stageRoots(task, thread)`, which all threads call first; `factors_a(outer)`,
 * for the item there; `toHalves(item, factors)`; and `scaleBack(down, across, sums)`.
 */
export function scalingFunctions({ alongInner }: Storage, tile: Tile, threads: number): string {
  const quads = { a: tile.rows / 4, b: tile.columns / 4 };
  const stage = (name: Operand): string => wgsl`
    for (var quad = thread; quad < ${quads[name]}u; quad += ${threads}u) {
      ${name}Roots[quad] = vec4f(${[0, 1, 2, 3].map((at) => `roots[lineOf_${name}(task, 4u * quad + ${at}u)]`).join(', ')});
    }`;
  const declareFactors = (name: Operand): string => {
    const quadAt = (at: number): string =>
      alongInner[name] ? `vec4f(${name}Roots[outer / 4u][outer % 4u])` : `${name}Roots[outer / 4u + ${at}u]`;
    return wgsl`
      fn factors_${name}(outer: u32) -> mat2x4f {
        return mat2x4f(inverseSquare(${quadAt(0)}), inverseSquare(${quadAt(1)}));
      }`;
  };
  return wgsl`
    ${LINE_INDICES}
    ${OPERANDS.map((name) => `var<workgroup> ${name}Roots: array<vec4f, ${quads[name]}>;`)}
    fn stageRoots(task: Task, thread: u32) {
      ${OPERANDS.map(stage)}
      workgroupBarrier();
    }
    // Of powers of two. A division need not be exact.
    fn inverseSquare(powers: vec4f) -> vec4f {
      return bitcast<vec4f>((381u << 23u) - 2u * bitcast<vec4u>(powers));
    }
    ${OPERANDS.map(declareFactors)}
    fn toHalves(item: vec4u, factors: mat2x4f) -> vec4u {
      let first = vec4h(unpackQuad(item.xy) * factors[0]);
      let second = vec4h(unpackQuad(item.zw) * factors[1]);
      return vec4u(bitcast<vec2u>(first), bitcast<vec2u>(second));
    }
    fn scaleBack(down: u32, across: u32, sums: vec4f) -> vec4f {
      let root = aRoots[down / 4u][down % 4u] * bRoots[across / 4u];
      // A compiler would square the root first, which may leave f32's range. This zero is one that it cannot know.
      return bitcast<vec4f>(bitcast<vec4u>(sums * root) | vec4u(params.groups >> 31u)) * root;
    }`;
}
