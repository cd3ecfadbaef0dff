// A row's statistics are its mean and rstd, the reciprocal of its deviation, in f32. Where the deviation is extreme,
// rstd or `x - mean` may not fit. They are then the statistics of the row times a scale, and rstd is negated to say so.
// Its magnitude is below 1 after scaling down, and above 1 after scaling up.
import type { FloatDType } from '@wgops/core';
import { wgsl } from '@wgops/core/kernel';

/** Deviations past 2 to the power of ± this are extreme. */
const EXTREME = 80;
/** They are scaled by 2 to the power of ∓ this. */
const SCALE = 64;

export function statisticsOf(mean: number, deviation: number): [number, number] {
  const scale = deviation > 2 ** EXTREME ? 2 ** -SCALE : deviation < 2 ** -EXTREME ? 2 ** SCALE : 1;
  return [mean * scale, (scale === 1 ? 1 : -1) / (deviation * scale)];
}

/** The row's own mean and reciprocal deviation. */
export function readStatistics([mean, signed]: Iterable<number>): [number, number] {
  const scale = signed > 0 ? 1 : signed > -1 ? 2 ** -SCALE : 2 ** SCALE;
  return [mean / scale, Math.abs(signed) * scale];
}

/** Declares `statisticsOf(mean, squares, unit)`, from a row's summary. */
export function statisticsFunction(): string {
  return wgsl`
    fn statisticsOf(mean: f32, squares: f32, unit: f32) -> vec2f {
      let variance = squares / params.count;
      if (unit == 1.0) { return vec2f(mean, ifFinite(squares, inverseSqrt(variance + params.eps))); }
      let spread = opaque(sqrt(variance));
      // The deviation without eps is spread * unit. The min only keeps that product finite.
      var scale = 1.0;
      if (spread * min(unit, 0x1p120) > 0x1p${EXTREME}) { scale = 0x1p-${SCALE}; }
      if (unit < 1.0 && spread * unit < 0x1p-${EXTREME} && isZero(params.eps)) { scale = 0x1p${SCALE}; }
      // The deviation is hypot(legs), computed at a scale where neither square overflows.
      let factor = opaque(unit * scale);
      let legs = vec2f(spread * factor, sqrt(params.eps) * scale);
      let shrink = unitRatio(1.0, unitOf(max(legs.x, legs.y)));
      let sides = vec2f(scaled(legs.x, shrink), scaled(legs.y, shrink));
      let reciprocal = inverseSqrt(dot(sides, sides)) * select(-shrink, shrink, scale == 1.0);
      return vec2f(mean * factor, ifFinite(squares, reciprocal));
    }`;
}

/** Declares `scaleOf(statistics)`, and `xHatOf(x, statistics)`, which standardises an element. */
export function xHatFunctions(dtype: FloatDType, isCentered: boolean): string {
  // No row of f16 is extreme.
  const isPlain = dtype === 'f16';
  const extreme = `select(0x1p${SCALE}f, 0x1p-${SCALE}, statistics.y > -1.0)`;
  const centered = isCentered ? '(x - statistics.x)' : 'x';
  return wgsl`
    fn scaleOf(statistics: vec2f) -> f32 {
      return ${isPlain ? '1.0' : `select(1.0, ${extreme}, bitcast<i32>(statistics.y) < 0)`};
    }
    fn xHatOf(x: f32, statistics: vec2f) -> f32 {
      return ${isPlain ? centered : 'fma(x, scaleOf(statistics), -statistics.x)'} * abs(statistics.y);
    }`;
}
