// bf16 and f32 on tensor cores that take only f16. Each line is divided by the power of four that puts its largest finite
// value just below f16's limit, and the sums are multiplied back. The shader keeps the square roots of those powers,
// since the product of two of them always fits f32. Elements far below their line's largest underflow: see redo.ts.
import { wgsl } from '@wgops/core/kernel';
import { LINE_INDICES } from './ranges.js';
import { OPERANDS, type Operand, type OperandForm, type Tile } from './shader.js';

/** WGSL for the exponent field of a line's root, given the first word of its range. */
export function rootExponent(name: Operand, { dtypes }: OperandForm, peak: string): string {
  if (dtypes[name] === 'f16') return '127u';
  // The line must come below 2^16. An f32 just below that would round to infinity, so it must come below 2^15.
  return `(max((${peak} >> 23u) + ${dtypes[name] === 'f32' ? 113 : 112}u, 128u) / 2u)`;
}

/** The workgroup memory that `scalingFunctions` take. */
export function scalingBytes({ rows, columns }: Tile): number {
  return 4 * (rows + columns);
}

/**
 * For a shader that binds `ranges`. Declares `stageRoots(task, thread)`, which all threads call first; `factors_a(outer)`,
 * for the item there; `toHalves(first, second, factors)`, for its quads; and `scaleBack(down, across, sums)`.
 */
export function scalingFunctions(form: OperandForm, tile: Tile, threads: number): string {
  const quads = { a: tile.rows / 4, b: tile.columns / 4 };
  const stage = (name: Operand): string => wgsl`
    for (var quad = thread; quad < ${quads[name]}u; quad += ${threads}u) {
      ${name}Roots[quad] = vec4f(${[0, 1, 2, 3].map((at) => `root_${name}(task, 4u * quad + ${at}u)`).join(', ')});
    }`;
  const declareFor = (name: Operand): string => {
    const quadAt = (at: number): string =>
      form.alongInner[name] ? `vec4f(${name}Roots[outer / 4u][outer % 4u])` : `${name}Roots[outer / 4u + ${at}u]`;
    return wgsl`
      var<workgroup> ${name}Roots: array<vec4f, ${quads[name]}>;
      fn root_${name}(task: Task, outer: u32) -> f32 {
        return bitcast<f32>(${rootExponent(name, form, `ranges[lineOf_${name}(task, outer)].x`)} << 23u);
      }
      fn factors_${name}(outer: u32) -> mat2x4f {
        return mat2x4f(inverseSquare(${quadAt(0)}), inverseSquare(${quadAt(1)}));
      }`;
  };
  return wgsl`
    ${LINE_INDICES}
    // Of powers of two. A division need not be exact.
    fn inverseSquare(powers: vec4f) -> vec4f {
      return bitcast<vec4f>((381u << 23u) - 2u * bitcast<vec4u>(powers));
    }
    ${OPERANDS.map(declareFor)}
    fn stageRoots(task: Task, thread: u32) {
      ${OPERANDS.map(stage)}
      workgroupBarrier();
    }
    fn toHalves(first: vec4f, second: vec4f, factors: mat2x4f) -> vec4u {
      return vec4u(bitcast<vec2u>(vec4h(first * factors[0])), bitcast<vec2u>(vec4h(second * factors[1])));
    }
    fn scaleBack(down: u32, across: u32, sums: vec4f) -> vec4f {
      let root = aRoots[down / 4u][down % 4u] * bRoots[across / 4u];
      // A compiler would square the root first, which may leave f32's range. This zero is one that it cannot know.
      return bitcast<vec4f>(bitcast<vec4u>(sums * root) | vec4u(params.groups >> 31u)) * root;
    }`;
}
