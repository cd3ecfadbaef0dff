// The stages of a step in plain f32, as one thread does them. It holds a patch of the owned rows in `owned{row}_{at}`
// and a patch of their sums in `sum{row}_{at}`, and takes streamed rows four at a time.
import type { FloatDType } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';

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
    const LOWEST = -0x1.fffffep127f;
    const LEAST_UNIT = 0x1p-100f;
    // Stands in for a hidden element's weight. Zero would not do: it may meet a NaN or an infinity.
    const HIDDEN = LOWEST;
    fn rangesOf(task: Task, owner: Owner) -> Ranges {
      return Ranges(1.0, 1.0, 1.0, 1.0, 1.0);
    }
    ${dtype !== 'f32' && 'fn packResult(values: vec4f) -> vec2u { return packQuad(values); }'}
    fn dotOnto(sum: f32, a: vec4f, b: vec4f) -> f32 {
      return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
    }
    fn areNan(x: vec4f) -> vec4<bool> {
      return vec4(isNan(x.x), isNan(x.y), isNan(x.z), isNan(x.w));
    }
    // SwiftShader's exp2 of a NaN is infinite, and a comparison or a minimum may drop one.
    fn keepNans(values: vec4f, x: vec4f) -> vec4f {
      return select(values, x, areNan(x));
    }
    // A hidden score's exponent may overflow, so its weight is selected.
    fn weightsOf(scores: vec4f, base: f32, unit: f32) -> vec4f {
      let exponents = (scores - base) * unit;
      return keepNans(select(exp2(exponents), vec4f(), scores <= vec4f(LOWEST)), exponents);
    }
    // The second use of the products keeps a compiler from taking rowMax into their sum, which would round differently.
    fn gapOf(products: vec4f, rowMax: vec4f) -> vec4f {
      return select(products - rowMax, vec4f(), bitcast<vec4u>(products) == bitcast<vec4u>(rowMax));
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

/**
 * Adds four streamed rows to each row's sums, by its four `weights(row)`. Where the WGSL condition `isMasked` holds, it
 * leaves out the hidden ones, so that what a row cannot see never reaches it. `true` gives slower code of half the length.
 */
export function addToSums(
  { rows, quads }: Patch,
  streamed: StreamedQuad,
  weights: (row: number) => string,
  isMasked: string | true,
): string {
  const addToken = (token: number, skipsHidden: boolean): Code => [
    unroll(quads, (at) => `let column${token}_${at} = ${streamed(token, at)};`),
    unroll(rows, (row) => {
      const weight = `weights${row}.${COMPONENTS[token]}`;
      const terms = unroll(quads, (at) => `sum${row}_${at} += ${weight} * column${token}_${at};`);
      return skipsHidden ? [`if (bitcast<u32>(${weight}) != bitcast<u32>(HIDDEN)) {`, terms, '}'] : terms;
    }),
  ];
  const addAll = (skipsHidden: boolean): string => wgsl`
    {
      ${unroll(rows, (row) => `let weights${row} = ${weights(row)};`)}
      ${unroll(4, (token) => addToken(token, skipsHidden))}
    }`;
  return isMasked === true ? addAll(true) : `if (${isMasked}) ${addAll(true)} else ${addAll(false)}`;
}
