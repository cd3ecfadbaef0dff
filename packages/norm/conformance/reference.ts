// The answers in float64. Rows are found by coordinates, with none of the library's layouts.

import type { FloatDType, Shape } from '@wgops/core';
import { roundTo, sizeOf } from '@wgops/testing';

export type Values = ArrayLike<number>;

export type RowOperator = 'layerNorm' | 'rmsNorm' | 'groupNorm' | 'l2Normalize' | 'softmax' | 'logSoftmax';

/** Half a unit in the last place, as a share of the value: what one rounding of a result may cost. */
export const ROUNDING: Readonly<Record<FloatDType, number>> = { f32: 2 ** -24, f16: 2 ** -11, bf16: 2 ** -8 };

/** The f32 arithmetic before that rounding: a tree of sums up to 20 deep, a root or an exponential, and a few products. */
export const ARITHMETIC = 32 * ROUNDING.f32;

export function dot(a: Values, b: Values): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
  return sum;
}

export function normOf(values: Values): number {
  return Math.sqrt(dot(values, values));
}

function total(values: Float64Array): number {
  return values.reduce((sum, value) => sum + value, 0);
}

/** For each element of a tensor, its number among the coordinates of the axes that are `kept`. */
export function numberBy(shape: Shape, kept: (axis: number) => boolean): Uint32Array {
  return shape.reduce((outer: Uint32Array, length, axis) => {
    const numbers = new Uint32Array(outer.length * length);
    const isKept = kept(axis);
    for (let at = 0; at < numbers.length; at++) {
      const before = outer[Math.floor(at / length)];
      numbers[at] = isKept ? before * length + (at % length) : before;
    }
    return numbers;
  }, new Uint32Array(1));
}

/** One row's result, and its Jacobian, whose transpose takes `g` to `direct(g) − shared(g)`. */
interface RowAnswer {
  readonly y: Float64Array;
  direct(g: Float64Array): Float64Array;
  shared(g: Float64Array): Float64Array;
}

function standardized(x: Float64Array, eps: number, isCentered: boolean): RowAnswer {
  const mean = isCentered ? total(x) / x.length : 0;
  const deviations = x.map((value) => value - mean);
  const variance = dot(deviations, deviations) / x.length + eps;
  const root = Number.isFinite(variance) ? Math.sqrt(variance) : Number.NaN;
  return {
    y: deviations.map((value) => value / root),
    direct: (g) => g.map((value) => value / root),
    shared: (g) => {
      const [byMean, byVariance] = [isCentered ? total(g) : 0, dot(g, deviations) / variance];
      return deviations.map((value) => (byMean + byVariance * value) / (x.length * root));
    },
  };
}

function unitLength(x: Float64Array, eps: number): RowAnswer {
  const divisor = Math.max(normOf(x), eps);
  return {
    y: x.map((value) => value / divisor),
    direct: (g) => g.map((value) => value / divisor),
    shared: (g) => {
      const byLength = normOf(x) < eps ? 0 : dot(g, x) / divisor ** 3;
      return x.map((value) => value * byLength);
    },
  };
}

function probabilities(x: Float64Array, isLog: boolean): RowAnswer {
  const top = x.reduce((most, value) => Math.max(most, value), Number.NEGATIVE_INFINITY);
  const logTotal = Math.log(total(x.map((value) => Math.exp(value - top))));
  const logs = x.map((value) => value - top - logTotal);
  const p = logs.map(Math.exp);
  const direct = (g: Float64Array): Float64Array => (isLog ? g : g.map((value, at) => value * p[at]));
  return {
    y: isLog ? logs : p,
    direct,
    shared: (g) => {
      const sum = total(direct(g));
      return p.map((value) => value * sum);
    },
  };
}

const ROW_FUNCTIONS: Readonly<Record<RowOperator, (x: Float64Array, eps?: number) => RowAnswer>> = {
  layerNorm: (x, eps = 1e-5) => standardized(x, eps, true),
  groupNorm: (x, eps = 1e-5) => standardized(x, eps, true),
  rmsNorm: (x, eps = 1e-5) => standardized(x, eps, false),
  l2Normalize: (x, eps = 1e-12) => unitLength(x, eps),
  softmax: (x) => probabilities(x, false),
  logSoftmax: (x) => probabilities(x, true),
};

/** Which elements form a row. */
export interface Geometry {
  readonly shape: Shape;
  readonly axis?: number | readonly number[];
  readonly groups?: number;
  readonly eps?: number;
}

/** The axes that the weight and the bias run along. */
export function parameterAxes({ shape, axis = -1, groups }: Geometry): number[] {
  return groups ? [1] : [axis].flat().map((one) => (one < 0 ? one + shape.length : one));
}

export interface RowInputs {
  readonly x: Values;
  readonly dOut: Values;
  readonly weight?: Values;
  readonly bias?: Values;
  readonly residual?: Values;
  readonly dSum?: Values;
}

export type RowAnswers = Readonly<Record<'out' | 'sum' | 'dx' | 'dWeight' | 'dBias', Float64Array>> & {
  /** The norm of `dx` before its two parts cancel, as they do entirely in a row of one. */
  readonly dxScale: number;
};

export function rowAnswers(
  operator: RowOperator,
  geometry: Geometry,
  dtype: FloatDType,
  inputs: RowInputs,
): RowAnswers {
  const { shape, groups, eps } = geometry;
  const { x, dOut, weight, bias, residual, dSum } = inputs;
  const axes = parameterAxes(geometry);
  const channelOf = numberBy(shape, (axis) => axes.includes(axis));
  const rowOf = groups
    ? numberBy([shape[0], groups, shape[1] / groups, ...shape.slice(2)], (axis) => axis < 2)
    : numberBy(shape, (axis) => !axes.includes(axis));
  const rows: number[][] = [];
  rowOf.forEach((row, at) => {
    rows[row] ??= [];
    rows[row].push(at);
  });

  const sum = new Float64Array(x).map((value, at) => (residual ? roundTo(dtype, value + residual[at]) : value));
  const [out, dx] = [0, 1].map(() => new Float64Array(x.length));
  const [dWeight, dBias] = [0, 1].map(() => new Float64Array(sizeOf(shape.filter((_, axis) => axes.includes(axis)))));
  let squares = 0;
  for (const places of rows) {
    const gather = (value: (at: number) => number): Float64Array => new Float64Array(places).map(value);
    const { y, direct, shared } = ROW_FUNCTIONS[operator](
      gather((at) => sum[at]),
      eps,
    );
    const g = gather((at) => dOut[at] * (weight?.[channelOf[at]] ?? 1));
    const [plus, minus] = [direct(g), shared(g)];
    squares += dot(plus, plus) || 0;
    places.forEach((at, column) => {
      const channel = channelOf[at];
      out[at] = y[column] * (weight?.[channel] ?? 1) + (bias?.[channel] ?? 0);
      dx[at] = plus[column] - minus[column] + (dSum?.[at] ?? 0);
      dWeight[channel] += dOut[at] * y[column];
      dBias[channel] += dOut[at];
    });
  }
  return { out, sum, dx, dWeight, dBias, dxScale: Math.sqrt(squares) };
}

export interface SpectralInputs {
  readonly w: Values;
  readonly u: Values;
  readonly v: Values;
  readonly dOut: Values;
}

export type SpectralAnswers = Readonly<Record<'weight' | 'u' | 'v' | 'sigma' | 'dw', Values>>;

/** Spectral norm of a weight that is not zero. */
export function spectralAnswers(
  shape: Shape,
  dim: number,
  powerIters: number,
  inputs: SpectralInputs,
  eps = 1e-12,
): SpectralAnswers {
  const axis = dim < 0 ? dim + shape.length : dim;
  const [rowOf, columnOf] = [true, false].map((isDim) => numberBy(shape, (other) => (other === axis) === isDim));
  const w = new Float64Array(inputs.w);
  let { u, v } = inputs;
  const product = (size: number, into: Uint32Array, factor: Values, from: Uint32Array): Float64Array => {
    const sums = new Float64Array(size);
    for (let at = 0; at < w.length; at++) sums[into[at]] += w[at] * factor[from[at]];
    return sums;
  };
  const unit = (values: Float64Array): Float64Array => {
    const divisor = normOf(values) + eps;
    return values.map((value) => value / divisor);
  };
  for (let iteration = 0; iteration < powerIters; iteration++) {
    v = unit(product(v.length, columnOf, u, rowOf));
    u = unit(product(u.length, rowOf, v, columnOf));
  }
  const sigma = dot(u, product(u.length, rowOf, v, columnOf));
  const weight = w.map((value) => value / sigma);
  const along = dot(inputs.dOut, weight);
  const dw = w.map((_, at) => (inputs.dOut[at] - along * u[rowOf[at]] * v[columnOf[at]]) / sigma);
  return { weight, u, v, sigma: [sigma], dw };
}
