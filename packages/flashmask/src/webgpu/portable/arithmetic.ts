// The stages of a step in plain f32, as one thread does them. It holds a patch of the owned rows in `owned{row}_{at}`
// and a patch of their sums in `sum{row}_{at}`, and takes streamed rows four at a time.
import type { FloatDType } from '@wgops/core';
import { type Code, unroll, wgsl } from '@wgops/core/kernel';

/** A thread's part of a tensor: a slice of `quads` quads in each of `rows` rows. */
export interface Patch {
  readonly rows: number;
  readonly quads: number;
}

/** Quad `at` of this thread's slice of one of four streamed rows. */
export type StreamedQuad = (token: number, at: number) => string;

const COMPONENTS = ['x', 'y', 'z', 'w'];

export function arithmeticDeclarations(dtype: FloatDType): string {
  return wgsl`
    const WEIGHT_BIAS = 0.0;
    const RESCALE_SLACK = 4.0;
    fn rangesOf(task: Task) -> Ranges {
      return Ranges(1.0, 1.0, 1.0, 1.0, 1.0);
    }
    ${dtype !== 'f32' && 'fn packResult(values: vec4f) -> vec2u { return packQuad(values); }'}
    fn dotOnto(sum: f32, a: vec4f, b: vec4f) -> f32 {
      return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
    }
    // SwiftShader's own exp2 of a NaN is infinite.
    fn exp2OrNan(x: vec4f) -> vec4f {
      return select(exp2(x), x, vec4(isNan(x.x), isNan(x.y), isNan(x.z), isNan(x.w)));
    }`;
}

export function eachQuad({ rows, quads }: Patch, body: (row: number, at: number, id: string) => Code): string {
  return unroll(rows, (row) => unroll(quads, (at) => body(row, at, `${row}_${at}`)));
}

/** The sum of `count` terms, as a tree. */
export function sumOf(count: number, term: (index: number) => string, first = 0): string {
  if (count === 1) return term(first);
  const half = count >> 1;
  return `(${sumOf(half, term, first)} + ${sumOf(count - half, term, first + half)})`;
}

/** Stores at `target(row)` the products of this thread's slice of each owned row with four streamed ones. */
export function takeProducts({ rows, quads }: Patch, streamed: StreamedQuad, target: (row: number) => string): string {
  const addColumn = (at: number, token: number): string => {
    const [column, part] = [`column${token}_${at}`, COMPONENTS[token]];
    return wgsl`
      let ${column} = ${streamed(token, at)};
      ${unroll(rows, (row) => `partial${row}.${part} = dotOnto(partial${row}.${part}, owned${row}_${at}, ${column});`)}`;
  };
  return wgsl`
    {
      ${unroll(rows, (row) => `var partial${row} = vec4f();`)}
      ${unroll(quads, (at) => unroll(4, (token) => addColumn(at, token)))}
      ${unroll(rows, (row) => `${target(row)} = partial${row};`)}
    }`;
}

export function clearSums(patch: Patch): string {
  return eachQuad(patch, (_row, _at, id) => `var sum${id} = vec4f();`);
}

/** Declares `sums`, a copy of them all that a loop can index, row after row. */
export function gatherSums(patch: Patch): string {
  return `var sums = array(\n${eachQuad(patch, (_row, _at, id) => `sum${id},`)}\n);`;
}

/** Multiplies each row's sums by its factor. Nearly always they are all 1. */
export function rescaleSums(patch: Patch, factor: (row: number) => string): string {
  const differs = Array.from({ length: patch.rows }, (_, row) => `(factor${row} != 1.0)`);
  return wgsl`
    ${unroll(patch.rows, (row) => `let factor${row} = ${factor(row)};`)}
    if (${differs.join(' | ')}) {
      ${eachQuad(patch, (row, _, id) => `sum${id} *= factor${row};`)}
    }`;
}

/** Adds four streamed rows to each row's sums, by its four `weights(row)`. */
export function addToSums({ rows, quads }: Patch, streamed: StreamedQuad, weights: (row: number) => string): string {
  const addColumn = (token: number, at: number): string => wgsl`
    let column${token}_${at} = ${streamed(token, at)};
    ${unroll(rows, (row) => `sum${row}_${at} += weights${row}.${COMPONENTS[token]} * column${token}_${at};`)}`;
  return wgsl`
    {
      ${unroll(rows, (row) => `let weights${row} = ${weights(row)};`)}
      ${unroll(4, (token) => unroll(quads, (at) => addColumn(token, at)))}
    }`;
}
