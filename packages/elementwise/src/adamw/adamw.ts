import {
  type Context,
  type Cotangent,
  cast,
  type DType,
  type FloatDType,
  Tensor,
  type TensorIn,
  type TreeOf,
} from '@wgops/core';
import { argumentError, checkInteger, checkOptions, kernelPair } from '@wgops/core/internal';
import { memoryOf, Operator } from '@wgops/core/kernel';
import { clipped } from './clip.js';
import { stepEach, stepTogether } from './kernels.js';
import { checkOperand, leavesOf } from './leaves.js';
import { type AdamWSignature, namesAt } from './signature.js';

/** The operator behind `adamW`. One call updates every weight of a tree. */
export const adamWOperator: Operator<AdamWSignature> = /* @__PURE__ */ new Operator<AdamWSignature>({
  name: 'adamW',
  kernels: /* @__PURE__ */ kernelPair(['f32'], stepTogether, stepEach, { inPlace: true }),
});

/** What AdamW remembers. Both have the form and the shapes of the weights, and start as zeros. */
export interface AdamWMoments<T = Tensor<'f32'>> {
  /** The running mean of the gradient. */
  readonly m: T;
  /** The running mean of its square. */
  readonly v: T;
}

/** Options of `adamW`. Those that may be tensors have one element, and let a loop run without waiting for the device. */
export interface AdamWOptions<Copy = Tensor<FloatDType>> {
  /** The number of this step, from 1. A tensor is not checked, and one that holds 0 makes the weight NaN. */
  readonly step: number | Tensor<'f32' | 'i32' | 'u32'>;
  /** 0.001 by default. */
  readonly learningRate?: number;
  /** The decay of `m` and of `v`; `[0.9, 0.999]` by default. */
  readonly betas?: readonly [number, number];
  /** Added to the root of `v`; 1e-8 by default. */
  readonly eps?: number;
  /** 0.01 by default. A function gives each weight its own, from the weight and a path such as `weights.norm`. */
  readonly weightDecay?: number | ((weight: Tensor<'f32'>, path: string) => number);
  /** What the loss was multiplied by, and so the gradient is divided by; 1 by default. */
  readonly lossScale?: number | Tensor<'f32'>;
  /**
   * Scales the gradients down to a norm of at most `max`, as `clip_grad_norm_` does. `norm` is that of the gradients as
   * they are passed, such as `globalNorm` gives, and `max` applies after the division by `lossScale`. If `norm` is not
   * finite, the weights and moments stay as they are.
   */
  readonly clip?: { readonly norm: Tensor<'f32'>; readonly max: number };
  /** If this is false, the weights and moments stay as they are. It is meant for the result of `allFinite`. */
  readonly onlyIf?: Tensor<'bool'>;
  /** Float tensors in the form and shapes of the weights, which also get them, rounded, for the next forward pass. */
  readonly copyTo?: Copy;
}

const OPTIONS = ['step', 'learningRate', 'betas', 'eps', 'weightDecay', 'lossScale', 'clip', 'onlyIf', 'copyTo'];

function checkBelow(argument: string, value: number, limit: number = Number.POSITIVE_INFINITY): void {
  if (typeof value === 'number' && value >= 0 && value < limit) return;
  const expected = limit === 1 ? 'at least 0 and below 1' : 'a finite number of at least 0';
  throw argumentError('INVALID_ARGUMENT', 'adamW', argument, expected, value);
}

function checkScalar(argument: string, value: unknown, dtypes: readonly DType[], context: Context): void {
  checkOperand(argument, value, { dtypes, context });
  if (value.size !== 1) throw argumentError('INVALID_SHAPE', 'adamW', argument, 'a tensor of one element', value);
}

/** Checks the options that may be or hold tensors. */
function checkScalars({ step, lossScale = 1, onlyIf, clip }: AdamWOptions<unknown>, context: Context): void {
  if (step instanceof Tensor) checkScalar('step', step, ['f32', 'i32', 'u32'], context);
  else checkInteger('adamW', 'step', step, 1);
  if (lossScale instanceof Tensor) checkScalar('lossScale', lossScale, ['f32'], context);
  else if (!(Number.isFinite(lossScale) && lossScale > 0)) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'lossScale', 'a tensor or a finite number above 0', lossScale);
  }
  if (onlyIf !== undefined) checkScalar('onlyIf', onlyIf, ['bool'], context);
  if (clip === undefined) return;
  if (typeof clip !== 'object' || clip === null || Object.keys(clip).some((key) => key !== 'norm' && key !== 'max')) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'clip', '{ norm, max }', clip);
  }
  checkScalar('clip.norm', clip.norm, ['f32'], context);
  if (!(typeof clip.max === 'number' && clip.max > 0)) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'clip.max', 'a number above 0', clip.max);
  }
}

/**
 * One step of `torch.optim.AdamW`. It overwrites `weight` and its moments.
 *
 * @example
 * ```ts
 * const weight = ctx.tensor([1, 1], [2]);
 * const gradient = ctx.tensor([3, -3], [2]);
 * const moments = { m: ctx.zeros([2]), v: ctx.zeros([2]) };
 * adamW(weight, gradient, moments, { step: 1, learningRate: 0.1, weightDecay: 0 });
 * console.log(await weight.read()); // [0.9, 1.1]
 * ```
 */
export function adamW(
  weight: Tensor<'f32'>,
  gradient: Tensor<FloatDType>,
  moments: AdamWMoments,
  options: AdamWOptions,
): void;
/** The same for a tree of f32 weights, in few launches. The gradients, the moments and `copyTo` have its form. */
export function adamW<W>(
  weights: W & ([TensorIn<W>] extends [Tensor<Exclude<DType, 'f16' | 'bf16'>>] ? unknown : never),
  gradients: NoInfer<NonNullable<Cotangent<TreeOf<W, Tensor<FloatDType>>>>>,
  moments: NoInfer<AdamWMoments<TreeOf<W, Tensor<'f32'>>>>,
  options: NoInfer<AdamWOptions<TreeOf<W, Tensor<FloatDType>>>>,
): void;
export function adamW(
  weights: unknown,
  gradients: unknown,
  moments: AdamWMoments<unknown>,
  options: AdamWOptions<unknown>,
): void {
  checkOptions('adamW', options, OPTIONS);
  const { step, learningRate = 1e-3, betas = [0.9, 0.999], eps = 1e-8, weightDecay = 0.01 } = options;
  const { lossScale = 1, clip, onlyIf, copyTo } = options;
  const { leaves, paths, written } = leavesOf(weights, { gradient: gradients, m: moments?.m, v: moments?.v, copyTo });
  const { context } = leaves[0].weight;
  checkScalars(options, context);
  if (!Array.isArray(betas) || betas.length !== 2) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'betas', 'two numbers', betas);
  }
  checkBelow('betas[0]', betas[0], 1);
  checkBelow('betas[1]', betas[1], 1);
  checkBelow('learningRate', learningRate);
  checkBelow('eps', eps);
  if (typeof weightDecay !== 'function') checkBelow('weightDecay', weightDecay);
  const weightDecays = leaves.map(({ weight }, at) => {
    if (typeof weightDecay !== 'function') return weightDecay;
    const own = weightDecay(weight as Tensor<'f32'>, paths[at]);
    checkBelow(`the weightDecay of ${paths[at]}`, own);
    return own;
  });

  context.scope(() => {
    // Launches run in turn, so one that read what an earlier one overwrites would find the new values.
    const unchanging = (x: Tensor): Tensor => (written.has(memoryOf(x)) ? cast(x, x.dtype) : x);
    const guard = clip ? clipped({ lossScale, onlyIf }, clip.norm, clip.max) : { lossScale, onlyIf };
    const inputs: AdamWSignature['inputs'] = {};
    const outputs: AdamWSignature['outputs'] = {};
    const numbers: Record<string, number> = {};
    for (const [name, value] of Object.entries({ step, ...guard })) {
      if (typeof value === 'number') numbers[name] = value;
      else inputs[name] = value && unchanging(value);
    }
    for (const [at, leaf] of leaves.entries()) {
      const names = namesAt(at);
      inputs[names.gradient] = unchanging(leaf.gradient);
      inputs[names.weight] = outputs[names.weight] = leaf.weight;
      inputs[names.m] = outputs[names.m] = leaf.m;
      inputs[names.v] = outputs[names.v] = leaf.v;
      if (leaf.copyTo) outputs[names.copyTo] = leaf.copyTo;
    }
    const attributes = { ...numbers, learningRate, betas, eps, weightDecays };
    adamWOperator.run(context, { dtype: 'f32', inputs, outputs, into: outputs, attributes });
  });
}
