import type { Context } from '@wgops/core';
import type { AttentionVariant } from '@wgops/flashmask';
import { median } from './report.js';

/** What a GPU section runs on. */
export interface Rig {
  readonly context: Context;
  /** A smoke test: sizes shrink, and no target is judged. */
  readonly quick: boolean;
  /** The variant of the cases that name none. */
  readonly variant?: AttentionVariant;
}

/** How long a timing takes. */
export interface Pace {
  /** A GPU's clock drops while it idles, as during a compilation or a check, and is slow to rise again. */
  readonly warmMs: number;
  /** Calls are queued for this long before each wait, so that the wait itself hardly counts. */
  readonly roundMs: number;
  readonly rounds: number;
}

export const FROM_IDLE: Pace = { warmMs: 1000, roundMs: 50, rounds: 5 };
/** For a timing that follows another with no pause. */
export const ALREADY_WARM: Pace = { ...FROM_IDLE, warmMs: 0 };
const SMOKE: Pace = { warmMs: 0, roundMs: 0, rounds: 1 };

/** The wall time of one call in a run of `calls`. It rejects at a validation error, as `sync` does. */
export async function timeRound(context: Context, work: () => unknown, calls: number = 1): Promise<number> {
  const start = performance.now();
  for (let call = 1; call <= calls; call++) {
    context.scope(() => void work());
    // Submitting at each power of two starts the GPU at once, and costs few submissions.
    if ((call & (call - 1)) === 0) context.flush();
  }
  await context.sync();
  return (performance.now() - start) / calls;
}

/** The median milliseconds of `work`, whose shaders must be compiled already. Its results are freed after each call. */
export async function timeCalls({ context, quick }: Rig, work: () => unknown, pace: Pace): Promise<number> {
  const { warmMs, roundMs, rounds } = quick ? SMOKE : pace;
  const callsFor = (ms: number): number => Math.max(1, Math.round(roundMs / ms));
  await context.sync();
  const warmUntil = performance.now() + warmMs;
  let calls = callsFor(await timeRound(context, work));
  while (performance.now() < warmUntil) calls = callsFor(await timeRound(context, work, calls));
  const samples: number[] = [];
  while (samples.length < rounds) samples.push(await timeRound(context, work, calls));
  return median(samples);
}
