// An angle is kept as a fraction of a turn in 32 bits. A product that overflows then loses only whole turns, so the
// angle at position 10⁹ is as accurate as that at 1, where an f32 product is off by 0.01 at 10⁵ already.
import type { Context, Tensor } from '@wgops/core';
import { type Code, cachedTensor } from '@wgops/core/kernel';
import { COS_SIN_NEAR_AXIS, COS_SIN_OF_TURN } from '../operators/functions.js';

/** The units of angle in a turn. */
const TURN = 4294967296;

/**
 * For each pair, the units that it turns by from one position to the next, as two words: the whole units, and what is
 * left of one, in units of 2⁻³¹.
 */
function tableOf(context: Context, frequencies: readonly number[]): Tensor<'i32'> {
  const words = frequencies.flatMap((radians) => {
    const units = ((radians / (2 * Math.PI)) % 1) * TURN;
    return [Math.round(units), (units - Math.round(units)) * 2 ** 31];
  });
  return context.tensor(Int32Array.from(words), [frequencies.length, 2], 'i32');
}

/** The table in which pair `i` turns by `base^(−i / pairs)` radians a position. */
export function tableForBase(context: Context, pairs: number, base: number): Tensor<'i32'> {
  const frequencyOf = (_: unknown, pair: number): number => base ** (-pair / pairs);
  return cachedTensor(context, `rotary ${pairs} ${base}`, () =>
    tableOf(context, Array.from({ length: pairs }, frequencyOf)),
  );
}

/** Printing a list takes longer than a launch, so each keeps its key for as long as its numbers stay the same. */
const keys = /* @__PURE__ */ new WeakMap<object, { readonly values: readonly number[]; readonly key: string }>();

/** The table for a list of radians a position. */
export function tableForList(context: Context, frequencies: ArrayLike<number>): Tensor<'i32'> {
  let known = keys.get(frequencies);
  if (known?.values.length !== frequencies.length || known.values.some((value, at) => value !== frequencies[at])) {
    const values = Array.from(frequencies);
    known = { values, key: `rotary [${values}]` };
    keys.set(frequencies, known);
  }
  const { key, values } = known;
  return cachedTensor(context, key, () => tableOf(context, values));
}

/** The angle of `pair` at `position`, in radians. */
export function angleOf(table: ArrayLike<number>, pair: number, position: number): number {
  const units = Math.imul(position, table[2 * pair]) + (position * table[2 * pair + 1]) / 2 ** 31;
  return (units / TURN) * 2 * Math.PI;
}

/** Declares `cosSinOf`, the cosine and sine of the same angle. WGSL's own `sin` may be off by 2⁻¹¹. */
export const COS_SIN_OF: Code = [
  COS_SIN_NEAR_AXIS,
  COS_SIN_OF_TURN,
  `fn cosSinOf(position: i32, whole: i32, rest: i32) -> vec2f {
    return cosSinOfTurn(position * whole + i32(f32(position) * (f32(rest) * 0x1p-31)));
  }`,
];
