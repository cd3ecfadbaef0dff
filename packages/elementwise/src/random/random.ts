import { type Context, type FloatDType, type Shape, type Tensor, WgopsError } from '@wgops/core';
import {
  argumentError,
  checkContext,
  checkDType,
  checkInteger,
  checkOptions,
  checkShape,
  kernelPair,
  randomKey,
} from '@wgops/core/internal';
import { FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { cpuRandom, gpuRandom, type RandomSignature } from './fill.js';

/** The operator behind `randomUniform` and `randomNormal`. */
export const randomOperator: Operator<RandomSignature> = /* @__PURE__ */ new Operator<RandomSignature>({
  name: 'random',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuRandom, cpuRandom),
});

/** What every random tensor takes. */
export interface RandomOptions<D extends FloatDType = FloatDType> {
  /** An integer from 0 to 2⁵³ − 1. One seed gives one sequence of draws, so give each tensor its own. */
  readonly seed: number;
  /** `'f32'` by default. A half is the f32 draw, rounded. */
  readonly dtype?: D;
}

/** Options of `randomUniform`. */
export interface RandomUniformOptions<D extends FloatDType = FloatDType> extends RandomOptions<D> {
  /** No element is below this; 0 by default. */
  readonly low?: number;
  /** Every element is below this; 1 by default. */
  readonly high?: number;
}

/** Options of `randomNormal`. */
export interface RandomNormalOptions<D extends FloatDType = FloatDType> extends RandomOptions<D> {
  /** 0 by default. */
  readonly mean?: number;
  /** The standard deviation; 1 by default. */
  readonly std?: number;
}

const FORMATS = {
  f32: { fractionBits: 23, minExponent: -126, largest: 3.4028234663852886e38 },
  f16: { fractionBits: 10, minExponent: -14, largest: 65_504 },
  bf16: { fractionBits: 7, minExponent: -126, largest: 3.3895313892515355e38 },
} as const;

/** The distance between the values of `dtype` around `x`. */
function spacingAt(dtype: FloatDType, x: number): number {
  const { fractionBits, minExponent } = FORMATS[dtype];
  return 2 ** (Math.max(Math.floor(Math.log2(Math.abs(x))), minExponent) - fractionBits);
}

/** Checks what the two functions share, and gives the dtype. `own` are the caller's numeric options. */
function checkCall(caller: string, context: Context, shape: Shape, options: RandomOptions, own: string[]): FloatDType {
  checkContext(caller, context);
  checkShape(caller, 'shape', shape);
  checkOptions(caller, options, ['seed', ...own, 'dtype']);
  const { seed, dtype = 'f32' } = options;
  checkInteger(caller, 'seed', seed, 0);
  checkDType(caller, 'dtype', dtype, FLOAT_DTYPES);
  for (const name of own) {
    const value: unknown = Reflect.get(options, name);
    if (value === undefined || (typeof value === 'number' && Math.abs(value) <= FORMATS[dtype].largest)) continue;
    throw argumentError('INVALID_ARGUMENT', caller, name, `a number that is finite in ${dtype}`, value);
  }
  return dtype;
}

/**
 * A tensor of independent draws from [`low`, `high`). It has the same bits on every back end.
 *
 * @example
 * ```ts
 * const x = randomUniform(ctx, [2, 3], { seed: 1, low: -1, high: 1 });
 * console.log(await x.read()); // the same six numbers on every run
 * ```
 */
export function randomUniform<const S extends Shape, D extends FloatDType = 'f32'>(
  context: Context,
  shape: S,
  options: RandomUniformOptions<D>,
): Tensor<NoInfer<D>, S['length']> {
  const caller = 'randomUniform';
  const dtype = checkCall(caller, context, shape, options, ['low', 'high']);
  const { seed, low = 0, high = 1 } = options;
  // Rounding would take some draws out of the interval, so they are held between its first and last values in the dtype.
  const [atLow, belowHigh] = [spacingAt(dtype, low), spacingAt(dtype, high - Math.abs(high) * 2 ** -40)];
  const [least, most] = [Math.ceil(low / atLow) * atLow, (Math.ceil(high / belowHigh) - 1) * belowHigh];
  const [offset, scale] = [Math.fround(low), Math.fround(high - low)];
  if (least > most || !Number.isFinite(scale)) {
    const detail = `[low, high) must hold a value of ${dtype} and have a length that fits f32, got [${low}, ${high})`;
    throw new WgopsError('INVALID_ARGUMENT', caller, detail);
  }
  const attributes = { distribution: 'uniform', key: randomKey(seed, 'uniform'), offset, scale, least, most } as const;
  const call = { caller, dtype, inputs: {}, outputs: { out: { shape, dtype } }, attributes };
  return randomOperator.run(context, call).out as Tensor<D, S['length']>;
}

/**
 * A tensor of independent normal draws, all within 5.8 deviations of the mean. Back ends differ only by rounding.
 *
 * @example
 * ```ts
 * const weight = randomNormal(ctx, [2, 3], { seed: 1, std: 0.02, dtype: 'bf16' });
 * console.log(await weight.read()); // the same six numbers on every run
 * ```
 */
export function randomNormal<const S extends Shape, D extends FloatDType = 'f32'>(
  context: Context,
  shape: S,
  options: RandomNormalOptions<D>,
): Tensor<NoInfer<D>, S['length']> {
  const caller = 'randomNormal';
  const dtype = checkCall(caller, context, shape, options, ['mean', 'std']);
  const { seed, mean = 0, std = 1 } = options;
  if (std < 0) throw argumentError('INVALID_ARGUMENT', caller, 'std', 'at least 0', std);
  const [offset, scale, most] = [Math.fround(mean), Math.fround(std), FORMATS[dtype].largest];
  const attributes = {
    distribution: 'normal',
    key: randomKey(seed, 'normal'),
    offset,
    scale,
    least: -most,
    most,
  } as const;
  const call = { caller, dtype, inputs: {}, outputs: { out: { shape, dtype } }, attributes };
  return randomOperator.run(context, call).out as Tensor<D, S['length']>;
}
