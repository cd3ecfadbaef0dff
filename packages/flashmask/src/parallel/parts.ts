// One rank's attention on its device, whole or in two parts of the keys. Nothing here waits or communicates.
import { type FloatDType, reshape, type Tensor } from '@wgops/core';
import type { TensorSpec } from '@wgops/core/kernel';
import { checkCall } from '../attention/arguments.js';
import { backwardOperator, forwardOperator } from '../attention/operators.js';
import type { AttentionOptions } from '../attention/options.js';
import type { BackwardSignature, ForwardSignature } from '../attention/signatures.js';
import { type MergeSignature, mergeOperator } from './merge.js';
import { rowTable, sumRows } from './sum-rows.js';

const NAME = 'contextParallelAttention';

/** Some of the keys, with the options of attention over them. */
export interface Part {
  readonly k: Tensor;
  readonly v: Tensor;
  readonly options: AttentionOptions;
}

/** What the forward gives, with what it leaves for the backward. */
export type Attended = ForwardSignature['outputs'] & Partial<MergeSignature['outputs']>;

/** What the backward will need. */
export interface Needs {
  readonly outLow: boolean;
  readonly gradient: boolean;
}

const inF32 = ({ shape }: Tensor): TensorSpec => ({ shape, dtype: 'f32' });

/** Attention over some keys. Without `needs` it is a term for `merge`, and is not rounded. */
export function attendTo(q: Tensor, { k, v, options }: Part, needs?: Needs): Attended {
  const { context, dimensions, key, attributes, inputs } = checkCall(NAME, { q, k, v }, options);
  const out = { shape: q.shape.with(3, dimensions.valueSize), dtype: needs ? q.dtype : 'f32' };
  const lse = { shape: [dimensions.batch, dimensions.queryHeads, dimensions.queryLength], dtype: 'f32' as const };
  const outputs = { out, lse, outLow: needs?.outLow ? out : undefined, logSum: needs ? undefined : lse };
  return context.scope(() => forwardOperator.run(context, { inputs: inputs(), outputs, attributes, ...key }));
}

/** Attention over the keys of both parts. */
export function merge(first: Attended, second: Attended, dtype: FloatDType, needs: Needs): Attended {
  const { context, shape } = first.out;
  const out = { shape, dtype };
  return mergeOperator.run(context, {
    caller: NAME,
    dtype,
    inputs: {
      out0: first.out,
      lse0: first.lse,
      logSum0: first.logSum as Tensor,
      out1: second.out,
      lse1: second.lse,
      logSum1: second.logSum as Tensor,
    },
    outputs: {
      out,
      lse: inF32(first.lse),
      weights: { shape: shape.with(3, 2), dtype: 'f32' },
      outLow: needs.outLow ? out : undefined,
      difference: needs.gradient ? inF32(first.out) : undefined,
    },
    attributes: undefined,
  });
}

/**
 * The gradients through one part's keys. `index` says which of a merge's parts it is, if there was one. Whatever is a term
 * of a sum stays f32, so that each sum is rounded once.
 */
export function gradientsOf(
  q: Tensor,
  { k, v, options }: Part,
  results: Attended & Pick<BackwardSignature['inputs'], 'dOut' | 'dLse'>,
  index?: 0 | 1,
): Record<'dq' | 'dk' | 'dv', Tensor> & { dSink?: Tensor } {
  const { context, key, attributes, inputs } = checkCall(NAME, { q, k, v }, options, true);
  const dq = index === undefined ? { shape: q.shape, dtype: q.dtype } : inF32(q);
  const outputs = { dq, dk: inF32(k), dv: inF32(v), dSink: options.sink && inF32(options.sink) };
  const call = { outputs, attributes: { part: index, ...attributes }, ...key };
  return context.scope(() => backwardOperator.run(context, { inputs: { ...inputs(), ...results }, ...call })) as never;
}

/** The sum of the two parts' terms of `dq`, in `dtype`. */
export function addTerms(first: Tensor, second: Tensor, dtype: FloatDType): Tensor {
  const table = rowTable(1, (add) => {
    add(0, 0);
    add(0, 1);
  });
  return first.context.scope(() => {
    const [a, b] = [first, second].map((x) => reshape(x, [1, 1, x.size]));
    return reshape(sumRows(NAME, a, b, table, dtype), first.shape);
  });
}
