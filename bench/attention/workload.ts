// One case of attention on the device: its tensors and its public calls.
import type { FloatDType, Tensor } from '@wgops/core';
import {
  type AttentionGradients,
  type AttentionOptions,
  type AttentionResult,
  flashmaskBackward,
  flashmaskForward,
  type Mask,
} from '@wgops/flashmask';
import { randomTensor } from '../data.js';
import type { Bench } from '../harness/devices.js';

/** All of a case but its mask. */
export interface Layer extends Pick<AttentionOptions, 'softcap' | 'dropout' | 'seed' | 'variant'> {
  readonly batch: number;
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly dtype: FloatDType;
  /** ALiBi's, for each query head. */
  readonly slopes?: readonly number[];
  /** The standard deviation of `q`, and so of the scores; 1 by default. */
  readonly spread?: number;
}

/** A case. The mask gives the lengths, and has one head. */
export interface Spec extends Layer {
  readonly mask: Mask;
  readonly isDecoding?: boolean;
}

export type Results = AttentionResult<FloatDType> & Partial<AttentionGradients<FloatDType>>;

export interface Workload {
  readonly spec: Spec;
  readonly inputs: Readonly<Record<'q' | 'k' | 'v' | 'dOut', Tensor<FloatDType>>>;
  forward(mask?: AttentionOptions['mask']): AttentionResult<FloatDType>;
  backward(result: AttentionResult<FloatDType>, mask?: AttentionOptions['mask']): AttentionGradients<FloatDType>;
  /** Forward, then backward. */
  step(mask?: AttentionOptions['mask']): Results;
}

/** A layer in f16. A smoke test has a small one, and the portable variant: a software driver is slow to compile the other. */
export function layerOf(quick: boolean, heads: number, headSize: number = 128): Layer {
  const layer: Layer = { batch: 1, queryHeads: heads, keyHeads: heads, headSize, dtype: 'f16' };
  return quick ? { ...layer, queryHeads: 2, keyHeads: 2, headSize: headSize / 8, variant: 'portable' } : layer;
}

/** A case with random inputs, which are the same every time. */
export async function openWorkload({ context, scope }: Bench, spec: Spec): Promise<Workload> {
  const { batch, headSize, dtype, softcap, slopes, dropout, seed, variant } = spec;
  const alibiSlopes = slopes && scope.add(context.tensor(slopes, [slopes.length]));
  const options = { softcap, alibiSlopes, dropout, seed, variant };
  const queries = [batch, spec.mask.queryLength, spec.queryHeads, headSize];
  const keys = [batch, spec.mask.keyLength, spec.keyHeads, headSize];
  const draws = [queries, keys, keys, queries].map((shape, at) =>
    randomTensor(context, shape, dtype, at, at === 0 ? spec.spread : 1),
  );
  const [q, k, v, dOut] = scope.add(await Promise.all(draws));
  // A forward in bf16 saves this when a backward is to follow.
  const outLow = dtype === 'bf16' && !spec.isDecoding ? scope.add(context.zeros(queries, dtype)) : undefined;
  const forward: Workload['forward'] = (mask = spec.mask) =>
    flashmaskForward(q, k, v, { mask, out: { outLow }, ...options });
  const backward: Workload['backward'] = ({ out, lse }, mask = spec.mask) =>
    flashmaskBackward({ q, k, v, out, lse, outLow, dOut }, { mask, ...options });
  const step: Workload['step'] = (mask) => {
    const result = forward(mask);
    return { ...result, ...backward(result, mask) };
  };
  return { spec, inputs: { q, k, v, dOut }, forward, backward, step };
}
