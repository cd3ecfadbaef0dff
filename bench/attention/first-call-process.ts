// The process of `first-call.ts`, which `worker.ts` serves.
import type { Context } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { openContext } from '../harness/devices.js';
import type { Figures } from '../harness/results.js';
import { errorOf } from './check.js';
import { type Layer, openWorkload, type Workload } from './workload.js';

interface Args {
  readonly layer: Layer;
  readonly length: number;
}

async function open({ layer, length }: Args): Promise<[Context, Workload]> {
  const context = await openContext('best');
  const mask = masks.causalDocument([length / 4, (3 * length) / 4]);
  const workload = await openWorkload({ context, scope: context.createScope() }, { ...layer, mask });
  await context.sync();
  return [context, workload];
}

/** The result of `work`, and the milliseconds until the device has it. */
async function timed<T>(context: Context, work: () => T | Promise<T>): Promise<[T, number]> {
  const start = performance.now();
  const result = await work();
  await context.sync();
  return [result, performance.now() - start];
}

/** The first forward call, which also plans the mask, and the first backward one. */
export async function cold(args: Args): Promise<Figures> {
  const [context, workload] = await open(args);
  const [result, forward] = await timed(context, () => workload.forward());
  const [gradients, backward] = await timed(context, () => workload.backward(result));
  return { forward, backward, error: await errorOf(workload, { ...result, ...gradients }) };
}

/** A warm-up of both directions, the longest that it held up a timer of 1 ms, and the step after it. */
export async function warmed(args: Args): Promise<Figures> {
  const [context, workload] = await open(args);
  let [stall, lastTick] = [0, performance.now()];
  const tick = (): void => {
    const now = performance.now();
    [stall, lastTick] = [Math.max(stall, now - lastTick), now];
  };
  const timer = setInterval(tick, 1);
  const [, warmUp] = await timed(context, () => context.warmUp(() => void workload.step()));
  clearInterval(timer);
  tick();
  const [results, step] = await timed(context, () => workload.step());
  return { warmUp, stall, step, error: await errorOf(workload, results) };
}
