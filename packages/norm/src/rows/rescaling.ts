// Keeps sums of squares in range. A summary's last component is its unit: the power of two that its terms were divided
// by. It is 1 unless a thread finds its squares too large or too small for that, and summarises its terms again.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import type { Reduction, Rescaling } from './program.js';

/** Arithmetic on powers of two from 2⁻¹²⁶ to 2¹²⁶. It works on the bits, so it is exact and cannot be reassociated. */
export const UNIT_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  // The power of two at or below the magnitude of x.
  fn unitOf(x: f32) -> f32 {
    return bitcast<f32>(clamp(bitcast<u32>(x) & 0x7f800000u, 0x00800000u, 0x7e800000u));
  }
  // a / b, which must not overflow. It is 0 where it would underflow.
  fn unitRatio(a: f32, b: f32) -> f32 {
    return bitcast<f32>(max(bitcast<i32>(a) - bitcast<i32>(b) + 0x3f800000, 0));
  }
  // From 2^-60 to 2^60. Billions of such sums can be added, and what underflowed in one of them does not matter.
  fn isModerate(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) - 0x21800000u <= 0x3c000000u;
  }`;

function unitIn({ summaryType }: Reduction): string {
  return summaryType === 'vec4f' ? 'w' : 'y';
}

/**
 * Declares `merge(a, b)`. If there are units, it brings summaries to the larger one, and then calls `mergeAlike`. An
 * empty summary has the unit 0.
 */
export function mergeFunctions(by: Reduction): Code {
  const plain = wgsl`
    fn ${by.rescaling ? 'mergeAlike' : 'merge'}(a: Summary, b: Summary) -> Summary {
      ${by.merge}
    }`;
  if (!by.rescaling) return plain;
  const unit = unitIn(by);
  return wgsl`
    ${plain}
    fn inUnit(summary: Summary, unit: f32) -> Summary {
      let ratio = unitRatio(summary.${unit}, unit);
      return ${by.rescaling.converted};
    }
    fn merge(a: Summary, b: Summary) -> Summary {
      let unit = max(a.${unit}, b.${unit});
      return mergeAlike(inUnit(a, unit), inUnit(b, unit));
    }`;
}

/** Declares `unitFor(terms)`, which suits the largest of them, and `divided(terms, unit)`. */
export function rescalingFunctions(width: number): Code {
  return wgsl`
    fn unitFor(terms: Terms) -> f32 {
      var unit = 0.0;
      ${unroll(width, (at) => `unit = max(unit, unitOf(terms[${at}]));`)}
      return unit;
    }
    fn divided(terms: Terms, unit: f32) -> Terms {
      return Terms(
        ${unroll(width, (at) => `scaled(terms[${at}], unitRatio(1.0, unit)),`)}
      );
    }`;
}

/** Statements that check `partial`, the summary of `terms0` and so on, and replace it if it is out of range. */
export function rescalePartial(
  by: Reduction,
  loads: number,
  summaryOf: (terms: (at: number) => string) => string,
): Code {
  return wgsl`
    if (!isModerate(${(by.rescaling as Rescaling).size})) {
      var unit = 0.0;
      ${unroll(loads, (at) => `unit = max(unit, unitFor(terms${at}));`)}
      partial = ${summaryOf((at) => `divided(terms${at}, unit)`)};
      partial.${unitIn(by)} = unit;
    }`;
}
