import { type FloatDType, type OutOptions, type Shape, stopGradient, type Tensor } from '@wgops/core';
import {
  argumentError,
  checkAxis,
  checkInteger,
  checkOptions,
  formatShape,
  kernelPair,
  sameShape,
} from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { axisCount, checkEps } from '../arguments.js';
import { layoutOf, rowCount } from '../rows/layout.js';
import { cpuBackward, cpuForward } from './cpu.js';
import type { SpectralNormBackwardSignature, SpectralNormSignature } from './signatures.js';
import { gpuBackward, gpuForward } from './webgpu.js';

/** The operator that the gradient of `spectralNorm` runs. */
export const spectralNormBackwardOperator: Operator<SpectralNormBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'spectralNormBackward',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuBackward, cpuBackward),
});

/** The operator behind `spectralNorm`. */
export const spectralNormOperator: Operator<SpectralNormSignature> = /* @__PURE__ */ new Operator({
  name: 'spectralNorm',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuForward, cpuForward),
  gradient: {
    uses: () => [spectralNormBackwardOperator],
    saves: ['w', 'u', 'v', 'sigma'],
    backward: ({ cotangents, saved: { w, u, v, sigma }, wanted, attributes: { layout } }) => {
      if (!wanted.w) return {};
      const inputs = { w, u, v, sigma, dOut: cotangents.out as typeof w };
      const call = { dtype: w.dtype, inputs, outputs: { dw: wanted.w }, attributes: layout };
      return { w: spectralNormBackwardOperator.run(w.context, call).dw };
    },
  },
});

/** How a weight's largest singular value is estimated. */
export interface PowerIterationOptions {
  /** The axis that `u` runs along; 0 by default. `v` runs along all the others. */
  readonly dim?: number;
  /** How often to update `v` and then `u`; 1 by default. With 0 they are used as they are. */
  readonly powerIters?: number;
  /** Added to a vector's length before dividing by it; 1e-12 by default. */
  readonly eps?: number;
}

/** Options of `spectralNorm`. */
export interface SpectralNormOptions<D extends FloatDType = FloatDType>
  extends PowerIterationOptions,
    OutOptions<Tensor<D>> {}

/** What `spectralNorm` gives. Only `weight` carries a gradient. */
export interface SpectralNormResult<D extends FloatDType = FloatDType, R extends number = number> {
  /** `w / sigma`. */
  readonly weight: Tensor<D, R>;
  /** The left singular vector as it now stands, for the next call. */
  readonly u: Tensor<'f32', 1>;
  /** The right one. */
  readonly v: Tensor<'f32', 1>;
  /** `uᵀWv`, the estimate of the largest singular value. */
  readonly sigma: Tensor<'f32', 0>;
}

/** Checks a weight and the options that go with it, and fills in their defaults. */
export function checkIteration(
  caller: string,
  w: Tensor,
  { dim = 0, powerIters = 1, eps = 1e-12 }: PowerIterationOptions,
): SpectralNormSignature['attributes'] {
  checkTensor(caller, 'w', w, { dtypes: FLOAT_DTYPES });
  const axis = checkAxis(caller, dim, axisCount(w.shape), 'dim');
  checkInteger(caller, 'powerIters', powerIters, 0);
  checkEps(caller, eps);
  return { layout: layoutOf(w.shape, axis, axis + 1), powerIters, eps };
}

function checkVector(name: 'u' | 'v', vector: Tensor, shape: Shape, w: Tensor): void {
  checkTensor('spectralNorm', name, vector, { context: w.context, dtypes: ['f32'] });
  if (sameShape(vector.shape, shape)) return;
  const expected = `${formatShape(shape)}, the ${name === 'u' ? 'length along dim' : 'size of the other axes'} of ${w}`;
  throw argumentError('INVALID_SHAPE', 'spectralNorm', `the shape of ${name}`, expected, vector.shape);
}

function detach<R extends number>(result: Tensor): Tensor<'f32', R> {
  const constant = stopGradient(result);
  result.dispose();
  return constant as Tensor<'f32', R>;
}

/**
 * Divides `w` by its largest singular value, which power iteration estimates from the vectors `u` and `v`. They are
 * left as they were, and the new ones are returned. {@link SpectralNormalizer} keeps them for you.
 *
 * @example
 * ```ts
 * const w = ctx.tensor([4, 0, 0, 1], [2, 2]);
 * const u = ctx.tensor([0.6, 0.8], [2]);
 * const v = ctx.tensor([0.6, 0.8], [2]);
 * const { weight, sigma } = spectralNorm(w, u, v, { powerIters: 10 });
 * console.log(await sigma.read(), await weight.read()); // [4], [1, 0, 0, 0.25]
 * ```
 */
export function spectralNorm<D extends FloatDType, R extends number>(
  w: Tensor<D, R>,
  u: Tensor<'f32'>,
  v: Tensor<'f32'>,
  options: SpectralNormOptions<NoInfer<D>> = {},
): SpectralNormResult<D, R> {
  checkOptions('spectralNorm', options, ['dim', 'powerIters', 'eps', 'out']);
  const attributes = checkIteration('spectralNorm', w, options);
  const { context, shape, dtype } = w;
  const { layout } = attributes;
  const [uShape, vShape] = [[layout.length], [rowCount(layout)]];
  checkVector('u', u, uShape, w);
  checkVector('v', v, vShape, w);
  const results = spectralNormOperator.run(context, {
    dtype,
    inputs: { w, u0: u, v0: v },
    outputs: {
      out: { shape, dtype },
      u: { shape: uShape, dtype: 'f32' },
      v: { shape: vShape, dtype: 'f32' },
      sigma: { shape: [], dtype: 'f32' },
    },
    into: { out: options.out },
    attributes,
  });
  const weight = results.out as Tensor<D, R>;
  return { weight, u: detach(results.u), v: detach(results.v), sigma: detach(results.sigma) };
}
