// bf16 and f32 on tensor cores that take only f16. Each line (a row of `a` or a column of `b`) is divided by the power
// of four that puts its amax just below f16's limit, and the epilogue multiplies back. The shader keeps the square
// roots of the scales, since the product of two of those always fits f32. Elements far below their line's amax
// underflow: see redo.ts.
import { wgsl } from '@wgops/core/kernel';
import { LINE_INDICES } from './ranges.js';
import { OPERANDS, type Operand, type OperandForm, type Tile } from './shader.js';

/** WGSL for the exponent field of the square root of a line's scale, given its amax word. */
export function sqrtScaleExponent(name: Operand, { dtypes }: OperandForm, amax: string): string {
  if (dtypes[name] === 'f16') return '127u';
  // The line must come below 2^16. An f32 just below that would round to infinity, so it must come below 2^15.
  return `(max((${amax} >> 23u) + ${dtypes[name] === 'f32' ? 113 : 112}u, 128u) / 2u)`;
}

/** The shared memory that `scalingFunctions` take. */
export function scalingBytes({ rows, columns }: Tile): number {
  return 4 * (rows + columns);
}

/**
 * For a shader that binds `ranges`. Declares `loadScales(task, thread)`, which all threads call first;
 * `factors_a(outer)`, the inverse scales of the vector there; `toHalves(first, second, factors)`, which applies them to
 * its two vec4s; and `scaleBack(down, across, acc)`.
 */
export function scalingFunctions(form: OperandForm, tile: Tile, threads: number): string {
  const vec4s = { a: tile.rows / 4, b: tile.columns / 4 };
  const stage = (name: Operand): string => wgsl`
    for (var v = thread; v < ${vec4s[name]}u; v += ${threads}u) {
      ${name}SqrtScales[v] = vec4f(${[0, 1, 2, 3].map((at) => `sqrtScale_${name}(task, 4u * v + ${at}u)`).join(', ')});
    }`;
  const declareFor = (name: Operand): string => {
    const vec4At = (at: number): string =>
      form.isKMajor[name]
        ? `vec4f(${name}SqrtScales[outer / 4u][outer % 4u])`
        : `${name}SqrtScales[outer / 4u + ${at}u]`;
    return wgsl`
      var<workgroup> ${name}SqrtScales: array<vec4f, ${vec4s[name]}>;
      fn sqrtScale_${name}(task: Task, outer: u32) -> f32 {
        return bitcast<f32>(${sqrtScaleExponent(name, form, `ranges[lineOf_${name}(task, outer)].x`)} << 23u);
      }
      fn factors_${name}(outer: u32) -> mat2x4f {
        return mat2x4f(inverseSquare(${vec4At(0)}), inverseSquare(${vec4At(1)}));
      }`;
  };
  return wgsl`
    ${LINE_INDICES}
    // 1 / x² for powers of two, on the bits, since WGSL's division need not be exact.
    fn inverseSquare(powers: vec4f) -> vec4f {
      return bitcast<vec4f>((381u << 23u) - 2u * bitcast<vec4u>(powers));
    }
    ${OPERANDS.map(declareFor)}
    fn loadScales(task: Task, thread: u32) {
      ${OPERANDS.map(stage)}
      workgroupBarrier();
    }
    fn toHalves(first: vec4f, second: vec4f, factors: mat2x4f) -> vec4u {
      return vec4u(bitcast<vec2u>(vec4h(first * factors[0])), bitcast<vec2u>(vec4h(second * factors[1])));
    }
    fn scaleBack(down: u32, across: u32, acc: vec4f) -> vec4f {
      let sqrtScale = aSqrtScales[down / 4u][down % 4u] * bSqrtScales[across / 4u];
      // Otherwise a compiler squares sqrtScale first, which may overflow. The OR is with a zero that it cannot see.
      return bitcast<vec4f>(bitcast<vec4u>(acc * sqrtScale) | vec4u(params.groups >> 31u)) * sqrtScale;
    }`;
}
