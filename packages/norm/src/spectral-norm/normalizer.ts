import {
  type Context,
  type FloatDType,
  type OutOptions,
  type Shape,
  stopGradient,
  type Tensor,
  WgopsError,
} from '@wgops/core';
import { argumentError, checkAxis, checkBoolean, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, isWarmingUp } from '@wgops/core/kernel';
import { axisCount } from '../arguments.js';
import { rowCount } from '../rows/layout.js';
import { checkIteration, type PowerIterationOptions, spectralNorm } from './spectral-norm.js';

const NAME = 'SpectralNormalizer';
const FORMAT = 'wgops-spectral-norm';

/** Options of `SpectralNormalizer`. */
export interface SpectralNormalizerOptions extends PowerIterationOptions {
  /** Picks the first `u` and `v`; 0 by default. */
  readonly seed?: number;
  /** Power iterations to run at once, so that the first step already has a fair estimate; 15 by default. */
  readonly warmupIters?: number;
}

/** Options of a `SpectralNormalizer`'s `apply`. */
export interface SpectralNormalizerApplyOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** Whether to advance `u` and `v` first; true by default. */
  readonly training?: boolean;
}

/** All that a `SpectralNormalizer` remembers, as plain data that survives `JSON.stringify`. */
export interface SpectralNormalizerState {
  /** Tells this state from other JSON. */
  readonly format: 'wgops-spectral-norm';
  /** The version of this layout. */
  readonly version: 1;
  /** The axis that `u` runs along, counted from the front. */
  readonly dim: number;
  /** The left singular vector. */
  readonly u: readonly number[];
  /** The right one. */
  readonly v: readonly number[];
}

/** A direction that depends only on `seed`, from the high bits of a linear congruential generator. */
function randomDirection(length: number, seed: number): Float32Array {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  const values = Float32Array.from({ length }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return (state | 1) / 2 ** 31;
  });
  const norm = Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0));
  return values.map((value) => value / norm);
}

/** Keeps the `u` and `v` of one weight's `spectralNorm` from step to step. No scope frees them: call `dispose`. */
export class SpectralNormalizer {
  private readonly context: Context;
  private readonly shape: Shape;
  private readonly dim: number;
  private readonly options: PowerIterationOptions;
  /** Hidden from trees, which would otherwise copy the normalizer and differentiate its vectors. */
  #vectors: readonly Tensor<'f32'>[] = [];

  /** Starts from random vectors, and warms them up on `w`, which it does not hold on to. */
  constructor(w: Tensor<FloatDType>, options: SpectralNormalizerOptions = {}) {
    checkOptions(NAME, options, ['dim', 'powerIters', 'eps', 'seed', 'warmupIters']);
    const { seed = 0, warmupIters = 15, ...iteration } = options;
    const { layout } = checkIteration(NAME, w, iteration);
    checkInteger(NAME, 'seed', seed, 0, 2 ** 32 - 1);
    checkInteger(NAME, 'warmupIters', warmupIters, 0);
    const { context } = w;
    this.context = context;
    this.shape = w.shape;
    this.dim = checkAxis(NAME, iteration.dim ?? 0, axisCount(w.shape), 'dim');
    this.options = iteration;
    context.scope(() => {
      const [u, v] = [layout.length, rowCount(layout)].map((length, at) =>
        context.tensor(randomDirection(length, 2 * seed + at), [length]),
      );
      const warm = spectralNorm(stopGradient(w), u, v, { ...iteration, powerIters: warmupIters });
      this.replace([warm.u, warm.v]);
    });
  }

  /** `w / sigma`. In training, which is the default, it first advances `u` and `v`. Otherwise it leaves them alone. */
  apply<D extends FloatDType, R extends number>(
    w: Tensor<D, R>,
    options: SpectralNormalizerApplyOptions<NoInfer<D>> = {},
  ): Tensor<D, R> {
    const [u, v] = this.liveVectors();
    checkTensor(NAME, 'w', w, { context: this.context, dtypes: FLOAT_DTYPES, shape: this.shape });
    checkOptions(NAME, options, ['training', 'out']);
    const { training = true, out } = options;
    checkBoolean(NAME, 'training', training);
    return this.context.scope(() => {
      const result = spectralNorm(w, u, v, Object.assign({ out }, this.options, !training && { powerIters: 0 }));
      if (training && !isWarmingUp(this.context)) this.replace([result.u, result.v]);
      return result.weight;
    });
  }

  /** The state as it is at this call, for a checkpoint. */
  async save(): Promise<SpectralNormalizerState> {
    const [u, v] = await Promise.all(this.liveVectors().map((vector) => vector.read()));
    return { format: FORMAT, version: 1, dim: this.dim, u: [...u], v: [...v] };
  }

  /** Goes back to a state that `save` gave. */
  restore(state: SpectralNormalizerState): void {
    const vectors = this.liveVectors();
    if (state?.format !== FORMAT)
      throw argumentError('INVALID_FORMAT', NAME, 'state.format', `"${FORMAT}"`, state?.format);
    if (state.version !== 1) throw argumentError('INVALID_FORMAT', NAME, 'state.version', '1', state.version);
    if (state.dim !== this.dim) throw argumentError('INVALID_ARGUMENT', NAME, 'state.dim', `${this.dim}`, state.dim);
    const arrays = (['u', 'v'] as const).map((name, at) => {
      const values = state[name];
      if (!Array.isArray(values) || !values.every(Number.isFinite)) {
        throw argumentError('INVALID_FORMAT', NAME, `state.${name}`, 'an array of finite numbers', values);
      }
      if (values.length === vectors[at].size) return values;
      throw argumentError('INVALID_SHAPE', NAME, `the length of state.${name}`, `${vectors[at].size}`, values.length);
    });
    this.context.scope(() => this.replace(arrays.map((values) => this.context.tensor(values, [values.length]))));
  }

  /** Frees `u` and `v`. A second call does nothing. */
  dispose(): void {
    this.replace([]);
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  private liveVectors(): readonly Tensor<'f32'>[] {
    if (this.#vectors[0]?.disposed === false) return this.#vectors;
    throw new WgopsError('DISPOSED', NAME, 'the normalizer, or its context, has been disposed');
  }

  /** The old vectors are never overwritten, since the pullback of an earlier call may hold them. */
  private replace(vectors: readonly Tensor<'f32'>[]): void {
    for (const vector of this.#vectors) vector.dispose();
    this.#vectors = this.context.keep(vectors);
  }
}
