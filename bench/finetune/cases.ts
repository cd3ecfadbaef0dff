// A step of examples/finetune beside its twin in PyTorch, and examples/generate beside transformers.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Accuracy, Case, Side } from '../harness/case.js';
import type { Figures } from '../harness/results.js';
import type { Rig } from '../harness/rig.js';
import { CHECKED_STEPS, jobOf, PACE, RECIPE } from './job.js';
import { generatingSide, tuningSide } from './ours.js';

/** The sides share a process, and so take turns: together they would not fit on the GPU. */
const GROUP = 'finetune';
/** Relative to the loss, a quarter of bf16's rounding: it is a mean of many terms. */
const LOSS_TOLERANCE = 2 ** -10;
/** How far below transformers' best logit that of our token may be, in standard deviations of the logits. */
const TOKEN_TOLERANCE = 0.15;

export function finetuneCases(quick: boolean): Case[] {
  const job = jobOf(quick);
  const ours = <T>(rig: Rig, name: string, args?: object): Promise<T> =>
    rig.onDevice(rig.backends[0], GROUP, `finetune.${name}`, { quick, ...args });
  const theirs = <T>(rig: Rig, name: string, args: object): Promise<T> =>
    rig.inPython(GROUP, (child, device) => child.call<T>(`finetune.${name}`, { device, ...args }));

  let loading: Promise<void> | undefined;
  /** Gives PyTorch our weights, as a Hugging Face folder, unless it has them. A process that failed has lost them. */
  const load = (rig: Rig): Promise<void> => {
    loading ??= (async () => {
      if (await theirs(rig, 'is_loaded', {})) return;
      const folder = mkdtempSync(join(tmpdir(), 'wgops-'));
      try {
        await ours(rig, 'save', { folder });
        await theirs(rig, 'load', { folder });
      } finally {
        rmSync(folder, { recursive: true });
      }
    })().finally(() => {
      loading = undefined;
    });
    return loading;
  };
  const timed = async (rig: Rig, name: string, args: object): Promise<Figures> => {
    await load(rig);
    return rig.pacer.paced(PACE, (pace) => theirs(rig, name, { ...args, pace }));
  };

  let ourLosses: Promise<number[]> | undefined;
  const twin = (isCompiled: boolean): Side => {
    const args = (): object => ({ compiled: isCompiled, batches: job.batches(), recipe: RECIPE });
    return {
      async check(rig): Promise<Accuracy> {
        await load(rig);
        ourLosses ??= ours(rig, 'firstLosses');
        const wanted = await ourLosses;
        const losses = await theirs<number[]>(rig, 'first_losses', { ...args(), steps: CHECKED_STEPS });
        const error = Math.max(...losses.map((loss, at) => Math.abs(loss / wanted[at] - 1)));
        return { error, tolerance: LOSS_TOLERANCE };
      },
      time: (rig) => timed(rig, 'time_step', args()),
    };
  };
  const { prompt, newTokens } = job;
  const transformers: Side = {
    async check(rig): Promise<Accuracy> {
      await load(rig);
      const tokens = await ours(rig, 'firstTokens');
      return { error: await theirs(rig, 'greedy_error', { prompt, tokens }), tolerance: TOKEN_TOLERANCE };
    },
    time: (rig) => timed(rig, 'time_token', { prompt, count: newTokens }),
  };
  return [
    {
      name: 'finetune',
      facts: () => ({ tokens: job.tokens }),
      sides: { wgops: tuningSide(job), pytorch: twin(false), compiled: twin(true) },
    },
    {
      name: 'generate',
      facts: () => ({ prompt: prompt.length, newTokens }),
      sides: { wgops: generatingSide(job), transformers },
    },
  ];
}
