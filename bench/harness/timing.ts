// The method of every timing. `peers/harness.py` has the same for PyTorch.
import type { Context } from '@wgops/core';
import { median } from './numbers.js';

/** How long a timing takes. */
export interface Pace {
  readonly warmMs: number;
  /** Calls are queued for this long before each wait, so that the wait itself hardly counts. */
  readonly roundMs: number;
  readonly rounds: number;
}

/** For calls of a millisecond or more, which the GPU alone limits, and whose rounds agree closely. */
export const LONG_CALLS: Pace = { warmMs: 40, roundMs: 30, rounds: 3 };
export const SHORT_CALLS: Pace = { warmMs: 50, roundMs: 30, rounds: 5 };
const SMOKE: Pace = { warmMs: 0, roundMs: 0, rounds: 1 };
/** A GPU's clock drops while it idles, and is slow to rise again. */
const PAUSE = { longerThanMs: 500, warmMs: 1000 };

/** A call that keeps the host busy needs this long for JavaScript's compiler to reach the speed of a long run. */
const SETTLE_MS = 800;

/** Knows when the GPU was last busy, by `Date.now()`, which processes share. */
export class Pacer {
  constructor(
    private readonly quick: boolean,
    public lastBusy: number = 0,
  ) {}

  /** Runs a timing at the `usual` pace, but with a longer warming if the GPU has been idle. */
  async paced<T>(usual: Pace, time: (pace: Pace) => Promise<T>): Promise<T> {
    const hasPaused = Date.now() - this.lastBusy > PAUSE.longerThanMs;
    const warmMs = Math.max(usual.warmMs, hasPaused ? PAUSE.warmMs : 0);
    const result = await time(this.quick ? SMOKE : { ...usual, warmMs });
    this.lastBusy = Date.now();
    return result;
  }
}

/** Milliseconds a call: until the device had done it, and until the host had. */
interface Round {
  readonly wall: number;
  readonly host: number;
}

/** Times a run of `calls`. It rejects at a validation error, as `sync` does. */
export async function timeRound(context: Context, work: () => unknown, calls: number = 1): Promise<Round> {
  const start = performance.now();
  for (let call = 1; call <= calls; call++) {
    context.scope(() => void work());
    // Submitting at each power of two starts the GPU at once, and costs few submissions.
    if ((call & (call - 1)) === 0 || call === calls) context.flush();
  }
  const host = (performance.now() - start) / calls;
  await context.sync();
  return { wall: (performance.now() - start) / calls, host };
}

/** The median milliseconds of `work`. Its results are freed after each call. */
export async function timeCalls(context: Context, work: () => unknown, pace: Pace): Promise<number> {
  const callsAfter = ({ wall }: Round): number => Math.max(1, Math.round(pace.roundMs / wall));
  await context.sync();
  // The first call may have to allocate, or to plan a mask, so it says nothing of how many calls a round needs.
  let last = await timeRound(context, work);
  const start = performance.now();
  const warmMs = ({ wall, host }: Round): number =>
    pace.warmMs > 0 && host > wall / 2 ? Math.max(pace.warmMs, SETTLE_MS) : pace.warmMs;
  while (performance.now() - start < warmMs(last)) last = await timeRound(context, work, callsAfter(last));
  const samples: number[] = [];
  while (samples.length < pace.rounds) samples.push((await timeRound(context, work, callsAfter(last))).wall);
  return median(samples);
}
