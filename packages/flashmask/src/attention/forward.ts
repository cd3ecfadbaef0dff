import type { Context, FloatDType, Tensor } from '@wgops/core';
import { argumentError, checkBoolean, checkContext, checkDType, checkOptions, isTraced } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { checkCall } from './arguments.js';
import { forwardOperator } from './operators.js';
import { type AttentionOptions, type AttentionResult, type AttentionVariant, OPTION_NAMES } from './options.js';

/** `[batch, tokens, heads, head size]`: a tensor whose rank `R` is 4, or is not known to the compiler. */
export type AttentionOperand<D extends FloatDType, R extends number> = Tensor<D, 4 extends R ? R : 4>;

/** Options of `flashmaskAttention`. */
export interface FlashmaskOptions<D extends FloatDType = FloatDType> extends AttentionOptions {
  /** Gives `{ out, lse }` in place of `out`. Both have gradients. */
  readonly returnLse?: boolean;
  /** Takes the result in place of a new tensor. Refused in a call that is being differentiated. */
  readonly out?: Tensor<D>;
}

/** Options of `flashmaskForward`. */
export interface ForwardOptions<D extends FloatDType = FloatDType> extends AttentionOptions {
  /**
   * Tensors that take the results in place of new ones. In bf16, `outLow` takes what rounding leaves out of `out`, which
   * makes `flashmaskBackward` more accurate.
   */
  readonly out?: { readonly out?: Tensor<D>; readonly lse?: Tensor<'f32'>; readonly outLow?: Tensor<'bf16'> };
}

/**
 * Whether a call's gradient will need `outLow`. The scores' gradient subtracts dOut·out from dOut·v, and bf16's eight
 * bits of `out` are too few for that.
 */
export function needsOutLow({ q, k, sink, bias }: { q: Tensor; k: Tensor; sink?: Tensor; bias?: Tensor }): boolean {
  return q.dtype === 'bf16' && [q, k, sink, bias].some((x) => x !== undefined && isTraced(x));
}

function forward<D extends FloatDType>(
  name: string,
  operands: Record<'q' | 'k' | 'v', Tensor>,
  options: AttentionOptions,
  into: NonNullable<ForwardOptions['out']>,
): AttentionResult<D> {
  const { context, dimensions, key, attributes, inputs } = checkCall(name, operands, options);
  const { batch, queryLength, queryHeads, valueSize } = dimensions;
  const out = { shape: [batch, queryLength, queryHeads, valueSize], dtype: key.dtype };
  const tensors = { sink: options.sink, bias: options.bias, ...operands };
  const outputs = {
    out,
    lse: { shape: [batch, queryHeads, queryLength], dtype: 'f32' as const },
    outLow: (key.dtype === 'bf16' && into.outLow) || needsOutLow(tensors) ? out : undefined,
  };
  // Spreads go last: V8 takes microseconds over an object that starts with one and grows, which decoding would feel.
  forwardOperator.check(context, { inputs: tensors, outputs, into, attributes, ...key });
  return context.scope(() => {
    const { out, lse } = forwardOperator.run(context, { inputs: inputs(), outputs, into, attributes, ...key });
    return { out, lse };
  }) as AttentionResult<D>;
}

/**
 * Masked attention in memory linear in the length, with gradients for `q`, `k`, `v`, `sink` and `bias`.
 * @param q `[B, Sq, Hq, D]`, with `D` from 1 to 512, or to 576 where no gradient is taken.
 * @param k `[B, Sk, Hkv, D]`. `Hkv` divides `Hq`, and neighbouring query heads share a key head.
 * @param v `[B, Sk, Hkv, Dv]`.
 * @returns `[B, Sq, Hq, Dv]`.
 */
export function flashmaskAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options?: FlashmaskOptions<NoInfer<D>> & { readonly returnLse?: false },
): Tensor<D, 4>;
/** The same, with each row's log-sum-exp. */
export function flashmaskAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options: FlashmaskOptions<NoInfer<D>> & { readonly returnLse: true },
): AttentionResult<D>;
/** The same, where `returnLse` is known only at run time. */
export function flashmaskAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options?: FlashmaskOptions<NoInfer<D>>,
): Tensor<D, 4> | AttentionResult<D>;
export function flashmaskAttention(
  q: Tensor,
  k: Tensor,
  v: Tensor,
  options: FlashmaskOptions = {},
): Tensor | AttentionResult<FloatDType> {
  const name = 'flashmaskAttention';
  checkOptions(name, options, [...OPTION_NAMES, 'returnLse', 'out']);
  const { returnLse = false, out } = options;
  checkBoolean(name, 'returnLse', returnLse);
  const result = forward(name, { q, k, v }, options, { out });
  if (returnLse) return result;
  result.lse.dispose();
  return result.out;
}

/** Attention for a framework with its own autodiff: it gives all that `flashmaskBackward` needs. */
export function flashmaskForward<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options: ForwardOptions<NoInfer<D>> = {},
): AttentionResult<D> {
  const name = 'flashmaskForward';
  checkOptions(name, options, [...OPTION_NAMES, 'out']);
  return forward(name, { q, k, v }, options, checkDestinations(name, options.out, ['out', 'lse', 'outLow']));
}

/** The `out` option of a function with several results, checked to be an object with only their names. */
export function checkDestinations<T extends object>(
  name: string,
  out: T | undefined,
  results: readonly string[],
): Partial<T> {
  if (out === undefined) return {};
  if (typeof out === 'object' && out !== null && Object.keys(out).every((key) => results.includes(key))) return out;
  throw argumentError('INVALID_ARGUMENT', name, 'out', `an object with any of ${results.join(', ')}`, out);
}

/**
 * The kernel that attention on this dtype runs in `context`, unless a call forces another.
 *
 * @example
 * ```ts
 * console.log(attentionVariant(ctx, 'f16')); // such as 'matrix' or 'portable'
 * ```
 */
export function attentionVariant(context: Context, dtype: FloatDType): AttentionVariant {
  checkContext('attentionVariant', context);
  checkDType('attentionVariant', 'dtype', dtype, FLOAT_DTYPES);
  return forwardOperator.select(context, { dtype }).variant;
}
