// Times attention on the GPU, forward and backward, and checks the results.
import { type Context, createContext, type FloatDType, type Tensor } from '@wgops/core';
import { randomNormal } from '@wgops/elementwise';
import {
  attentionVariant,
  classifyTiles,
  flashmaskBackward,
  flashmaskForward,
  type Mask,
  masks,
} from '@wgops/flashmask';
import { type Results, SAMPLES, sampledErrors, TOLERANCE } from '../../../examples/sampled-check.js';
import { count } from './fields.js';

/** What to run. */
export interface Job {
  readonly mask: Mask;
  readonly heads: number;
  readonly headSize: number;
  readonly dtype: FloatDType;
  /** Whether to run it however long it takes. */
  readonly insist: boolean;
}

/** How a run ended, if it did not fail. */
export type Outcome =
  | { readonly kind: 'slow'; readonly seconds: number }
  | {
      readonly kind: 'timed';
      readonly device: string;
      readonly variant: string;
      readonly forwardMs: number;
      readonly backwardMs: number;
      /** Of the forward pass. The backward counts as 2.5 times that. */
      readonly flops: number;
      readonly check: { readonly samples: number; readonly error: number; readonly tolerance: number };
    };

/** The check holds nine arrays of this many floats on the host. */
const MAX_ELEMENTS = 2 ** 24;

/** The screen shares the GPU, and a system resets one that is busy for about this long. */
const LONGEST_STEP_MS = 2000;

/** A timing this long dwarfs the wait for its end. */
const BATCH_MS = 60;
const PASS_MS = 1000;

function step(mask: Mask, [q, k, v, dOut]: readonly Tensor<FloatDType>[]): Results {
  const forward = flashmaskForward(q, k, v, { mask });
  return { ...forward, ...flashmaskBackward({ q, k, v, dOut, ...forward }, { mask }) };
}

async function timeCalls(context: Context, work: () => unknown, calls: number): Promise<number> {
  await context.sync();
  const start = performance.now();
  for (let call = 0; call < calls; call++) context.scope(() => void work());
  await context.sync();
  return performance.now() - start;
}

/** The median time of a call, over the later half of a second of them: an idle GPU is slow to raise its clock. */
async function timePass(context: Context, work: () => unknown): Promise<number> {
  const times: number[] = [];
  for (let calls = 1, spent = 0; spent < PASS_MS; ) {
    const milliseconds = await timeCalls(context, work, calls);
    times.push(milliseconds / calls);
    spent += milliseconds;
    if (milliseconds < BATCH_MS) calls *= 2;
  }
  const warm = times.slice(times.length >> 1).sort((a, b) => a - b);
  return warm[warm.length >> 1];
}

function zerosFor(context: Context, { heads, headSize, dtype }: Job, length: number): Tensor<FloatDType>[] {
  return new Array(4).fill(context.zeros([1, length, heads, headSize], dtype));
}

/** Predicts a step's time from unmasked sequences, which grow until they take long enough to scale from. */
async function predictMs(context: Context, job: Job): Promise<number> {
  const { masked, unmasked } = classifyTiles(job.mask).counts;
  for (let side = 1; ; side *= 2) {
    const work = (): Results => step(masks.full(128 * side), zerosFor(context, job, 128 * side));
    // The first call also plans the mask and allocates.
    const milliseconds = Math.min(await timeCalls(context, work, 1), await timeCalls(context, work, 1));
    const predicted = (milliseconds * (masked + unmasked)) / side ** 2;
    if (predicted <= LONGEST_STEP_MS || milliseconds > LONGEST_STEP_MS / 10) return predicted;
  }
}

async function measureOn(context: Context, job: Job, report: (stage: string) => void): Promise<Outcome> {
  const { mask, heads, headSize, dtype } = job;
  const length = mask.keyLength;
  const shape = [1, length, heads, headSize];
  report('Compiling the shaders…');
  await context.warmUp(() => void step(mask, zerosFor(context, job, length)));
  if (!job.insist) {
    report('Trying a short sequence…');
    const predicted = await predictMs(context, job);
    if (predicted > LONGEST_STEP_MS) return { kind: 'slow', seconds: predicted / 1000 };
  }

  report('Running…');
  const [q, k, v, dOut] = [0, 1, 2, 3].map((seed) => randomNormal(context, shape, { seed, dtype }));
  const arrays = await Promise.all([q, k, v, dOut].map((tensor) => tensor.read()));
  // The timed calls write the results that are checked.
  const [out, dq, dk, dv] = arrays.map(() => context.zeros(shape, dtype));
  const lse = context.zeros([1, heads, length]);
  const forwardMs = await timePass(context, () => flashmaskForward(q, k, v, { mask, out: { out, lse } }));
  const backwardMs = await timePass(context, () =>
    flashmaskBackward({ q, k, v, out, lse, dOut }, { mask, out: { dq, dk, dv } }),
  );

  report('Checking the results…');
  const layer = { length, queryHeads: heads, keyHeads: heads, headSize };
  const errors = await sampledErrors(layer, arrays, (row, key) => mask.isVisible(row, key), { out, lse, dq, dk, dv });
  return {
    kind: 'timed',
    device: context.description,
    variant: attentionVariant(context, dtype),
    forwardMs,
    backwardMs,
    flops: 4 * heads * headSize * mask.countVisible(),
    check: { samples: SAMPLES, error: Math.max(...Object.values(errors)), tolerance: TOLERANCE[dtype] },
  };
}

/** Runs a job on a device of its own. `report` hears of each stage. */
export async function measure(job: Job, report: (stage: string) => void): Promise<Outcome> {
  const elements = job.mask.keyLength * job.heads * job.headSize;
  if (elements > MAX_ELEMENTS) {
    throw new Error(
      `Tokens × heads × head size is ${count(elements)}, and this page runs up to ${count(MAX_ELEMENTS)}.`,
    );
  }
  const context = await createContext({ backend: 'webgpu' });
  return measureOn(context, job, report).finally(() => context.dispose());
}
