// An angle is kept as a fraction of a turn in 32 bits. A product that overflows then loses only whole turns, so the
// angle at position 10⁹ is as accurate as that at 1, where an f32 product is off by 0.01 at 10⁵ already.
import type { Context, Tensor } from '@wgops/core';
import { cachedTensor } from '@wgops/core/kernel';

/** The units of angle in a turn. */
const TURN = 4294967296;

/**
 * For each of `pairs` pairs, the units that it turns by from one position to the next, as two words: the whole
 * units, and what is left of one, in units of 2⁻³¹.
 */
export function frequencyTable(context: Context, pairs: number, base: number): Tensor<'i32'> {
  return cachedTensor(context, `rotary ${pairs} ${base}`, () => {
    const words = new Int32Array(2 * pairs);
    for (let pair = 0; pair < pairs; pair++) {
      const units = (base ** (-pair / pairs) / (2 * Math.PI)) * TURN;
      words[2 * pair] = Math.round(units);
      words[2 * pair + 1] = (units - Math.round(units)) * 2 ** 31;
    }
    return context.tensor(words, [pairs, 2], 'i32');
  });
}

/** The angle of `pair` at `position`, in radians. */
export function angleOf(table: ArrayLike<number>, pair: number, position: number): number {
  const units = Math.imul(position, table[2 * pair]) + (position * table[2 * pair + 1]) / 2 ** 31;
  return (units / TURN) * 2 * Math.PI;
}

/**
 * Declares `cosSinOf`, the cosine and sine of the same angle. WGSL's own `sin` may be off by 2⁻¹¹, so these are Taylor
 * series, within an eighth of a turn of the nearest axis.
 */
export const COS_SIN_OF = `
  fn cosSinOf(position: i32, whole: i32, rest: i32) -> vec2f {
    let units = position * whole + i32(f32(position) * (f32(rest) * 0x1p-31));
    let quarter = (units + 0x20000000) >> 30u;
    let a = f32(units - (quarter << 30u)) * 1.46291808e-9;
    let s = a * a;
    let cosine = 1.0 + s * (-1.0 / 2.0 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    let sine = a + a * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let near = select(vec2f(cosine, sine), vec2f(-sine, cosine), (quarter & 1) != 0);
    return select(near, -near, (quarter & 2) != 0);
  }`;
