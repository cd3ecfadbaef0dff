// One thread's share of the GEMMs, in f32 FMAs. It holds a register tile of the resident rows in `resident{row}_{at}`
// and one of accumulators in `acc{row}_{at}`, and takes streamed rows four at a time. The decoding kernel uses it too.
import type { FloatDType } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import type { PassConfig } from '../common/passes.js';

/** A thread's part of a tensor: `vec4s` registers in each of `rows` rows. */
export interface RegisterTile {
  readonly rows: number;
  readonly vec4s: number;
}

/** The vec4 of one of four streamed rows that goes with register `at` of a row of this thread's tile. */
export type StreamedVec4 = (token: number, at: number) => string;

const COMPONENTS = ['x', 'y', 'z', 'w'];

export const EXACT_FUNCTIONS: string = `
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
  // Using the scores twice keeps a compiler from folding rowMax into their sum, which would round differently.
  fn gapToMax(scores: vec4f, rowMax: vec4f) -> vec4f {
    return select(scores - rowMax, vec4f(), bitcast<vec4u>(scores) == bitcast<vec4u>(rowMax));
  }`;

/** What an exact kernel declares for `common/`. It scales nothing, and keeps every NaN. */
export function exactDeclarations(dtype: FloatDType): string {
  return wgsl`
    const P_BIAS = 0.0;
    const RESCALE_THRESHOLD = 4.0;
    const LOWEST = -0x1.fffffep127f;
    const MIN_SCALE = 0x1p-100f;
    // Stands in P and dS for a hidden element. Zero would not do: it may meet a NaN or an infinity.
    const HIDDEN = LOWEST;
    fn unitsOf(work: WorkTile, rowInfo: RowInfo) -> Units {
      return Units(1.0, 1.0, 1.0, 1.0, 1.0);
    }
    ${dtype !== 'f32' && 'fn packResult(values: vec4f) -> vec2u { return packQuad(values); }'}
    ${EXACT_FUNCTIONS}
    // exp2((scores - rowMax) * scale). A hidden score's exponent may overflow, so its zero is selected.
    fn exactExp2(scores: vec4f, rowMax: f32, scale: f32) -> vec4f {
      let exponents = (scores - rowMax) * scale;
      return keepNans(select(exp2(exponents), vec4f(), scores <= vec4f(LOWEST)), exponents);
    }`;
}

export function eachRegister(
  { rows, vec4s }: RegisterTile,
  body: (row: number, at: number, id: string) => Code,
): string {
  return unroll(rows, (row) => unroll(vec4s, (at) => body(row, at, `${row}_${at}`)));
}

export function treeSum(count: number, term: (index: number) => string, first = 0): string {
  if (count === 1) return term(first);
  const half = count >> 1;
  return `(${treeSum(half, term, first)} + ${treeSum(count - half, term, first + half)})`;
}

/** Stores at `target(row)` the dot products of this thread's columns of each resident row with four streamed rows. */
export function partialScores(
  { rows, vec4s }: RegisterTile,
  streamed: StreamedVec4,
  target: (row: number) => string,
): string {
  const addColumn = (at: number, token: number): string => {
    const [b, part] = [`b${token}_${at}`, COMPONENTS[token]];
    return wgsl`
      let ${b} = ${streamed(token, at)};
      ${unroll(rows, (row) => `partial${row}.${part} = dotOnto(partial${row}.${part}, resident${row}_${at}, ${b});`)}`;
  };
  return wgsl`
    {
      ${unroll(rows, (row) => `var partial${row} = vec4f();`)}
      ${unroll(vec4s, (at) => unroll(4, (token) => addColumn(at, token)))}
      ${unroll(rows, (row) => `${target(row)} = partial${row};`)}
    }`;
}

export function zeroAccumulators(tile: RegisterTile): string {
  return eachRegister(tile, (_row, _at, id) => `var acc${id} = vec4f();`);
}

/** Multiplies each row's accumulators by its factor. Nearly always they are all 1. */
export function rescaleAccumulators(tile: RegisterTile, factor: (row: number) => string): string {
  const differs = Array.from({ length: tile.rows }, (_, row) => `(factor${row} != 1.0)`);
  return wgsl`
    ${unroll(tile.rows, (row) => `let factor${row} = ${factor(row)};`)}
    if (${differs.join(' | ')}) {
      ${eachRegister(tile, (row, _, id) => `acc${id} *= factor${row};`)}
    }`;
}

/**
 * Adds four streamed rows to each row's accumulators, times `left(row)`, its vec4 of P or dS. Where the WGSL condition
 * `isMasked` holds, it leaves out the hidden ones, so that what a row cannot see never reaches it. `true` gives slower
 * code of half the length.
 */
export function accumulate(
  { rows, vec4s }: RegisterTile,
  streamed: StreamedVec4,
  left: (row: number) => string,
  isMasked: string | true,
): string {
  const addToken = (token: number, skipsHidden: boolean): Code => [
    unroll(vec4s, (at) => `let b${token}_${at} = ${streamed(token, at)};`),
    unroll(rows, (row) => {
      const a = `a${row}.${COMPONENTS[token]}`;
      const terms = unroll(vec4s, (at) => `acc${row}_${at} += ${a} * b${token}_${at};`);
      return skipsHidden ? [`if (bitcast<u32>(${a}) != bitcast<u32>(HIDDEN)) {`, terms, '}'] : terms;
    }),
  ];
  const addAll = (skipsHidden: boolean): string => wgsl`
    {
      ${unroll(rows, (row) => `let a${row} = ${left(row)};`)}
      ${unroll(4, (token) => addToken(token, skipsHidden))}
    }`;
  return isMasked === true ? addAll(true) : `if (${isMasked}) ${addAll(true)} else ${addAll(false)}`;
}

/** The last argument of `accumulate`, given when a block needs its mask. A bias can hide an element of any block. */
export function mayHide({ mods }: PassConfig, isMasked: string): string | true {
  return mods?.bias ? true : isMasked;
}
