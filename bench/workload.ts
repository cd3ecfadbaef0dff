// One case of attention on the device: its tensors, its public calls, and their times.
import type { FloatDType, Tensor } from '@wgops/core';
import {
  type AttentionGradients,
  type AttentionOptions,
  type AttentionResult,
  flashmaskBackward,
  flashmaskForward,
  type Mask,
} from '@wgops/flashmask';
import { randomTensor } from './data.js';
import { ALREADY_WARM, FROM_IDLE, type Rig, timeCalls } from './timing.js';

/** A case. The mask gives the lengths, and has one head. */
export interface Spec extends Pick<AttentionOptions, 'dropout' | 'seed' | 'variant'> {
  readonly mask: Mask;
  readonly batch: number;
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly dtype: FloatDType;
  /** The standard deviation of `q`, and so of the scores; 1 by default. */
  readonly spread?: number;
}

export interface Workload {
  readonly spec: Spec;
  readonly inputs: Readonly<Record<'q' | 'k' | 'v' | 'dOut', Tensor<FloatDType>>>;
  forward(): AttentionResult<FloatDType>;
  backward(result: AttentionResult<FloatDType>): AttentionGradients<FloatDType>;
  /** Calls `work`, and keeps what it makes for as long as the inputs. */
  hold<T>(work: () => T): T;
}

export type Results = AttentionResult<FloatDType> & Partial<AttentionGradients<FloatDType>>;

export const DIRECTIONS = ['forward', 'backward'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** Milliseconds a call. */
export type Times = Readonly<Record<Direction, number>>;

/** The layer that a section times, unless it says otherwise. */
export function layerOf({ quick }: Rig, heads: number): Omit<Spec, 'mask'> {
  const queryHeads = quick ? 2 : heads;
  return { batch: 1, queryHeads, keyHeads: queryHeads, headSize: quick ? 16 : 128, dtype: 'f16' };
}

/** The layer in words. */
export function describeLayer({ dtype, queryHeads, keyHeads, headSize }: Omit<Spec, 'mask'>): string {
  return `${dtype}, D = ${headSize}, ${queryHeads} heads${keyHeads < queryHeads ? ` on ${keyHeads} for keys` : ''}`;
}

/** Only visible elements count: two products forward, and five backward, however many a kernel really does. */
export function teraflops({ mask, batch, queryHeads, headSize }: Spec, times: Times, direction: Direction): number {
  const visible = (mask.countVisible() * batch) / mask.batch;
  return ((direction === 'forward' ? 4 : 10) * queryHeads * headSize * visible) / times[direction] / 1e9;
}

/** Lends `use` a case with random inputs, which are the same every time. */
export async function withWorkload<T>(rig: Rig, spec: Spec, use: (workload: Workload) => Promise<T>): Promise<T> {
  const { mask, batch, headSize, dtype, dropout, seed, variant = rig.variant } = spec;
  const options = { mask, dropout, seed, variant };
  const queries = [batch, mask.queryLength, spec.queryHeads, headSize];
  const keys = [batch, mask.keyLength, spec.keyHeads, headSize];
  const scope = rig.context.createScope();
  try {
    const draws = [queries, keys, keys, queries].map((shape, at) =>
      randomTensor(rig.context, shape, dtype, at, at === 0 ? spec.spread : 1),
    );
    const [q, k, v, dOut] = scope.add(await Promise.all(draws));
    return await use({
      spec,
      inputs: { q, k, v, dOut },
      forward: () => flashmaskForward(q, k, v, options),
      backward: ({ out, lse }) => flashmaskBackward({ q, k, v, out, lse, dOut }, options),
      hold: (work) => scope.run(work),
    });
  } finally {
    scope.dispose();
  }
}

/** Forward, then backward. */
export function step(workload: Workload): Results {
  const result = workload.forward();
  return { ...result, ...workload.backward(result) };
}

/** Times each direction by itself. */
export async function timeDirections(rig: Rig, workload: Workload): Promise<Times> {
  // This compiles both directions, so that the GPU does not idle between their timings.
  const results = workload.hold(() => step(workload));
  return {
    forward: await timeCalls(rig, workload.forward, FROM_IDLE),
    backward: await timeCalls(rig, () => workload.backward(results), ALREADY_WARM),
  };
}
