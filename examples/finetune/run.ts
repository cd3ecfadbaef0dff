// A run from its first or its saved state to its last step.
import { resolve } from 'node:path';
import type { Context } from '@wgops/core';
import { adapterShapes, newAdapters, saveAdapters } from '../llm/lora.js';
import { loadWeights, shapesOf } from '../llm/weights.js';
import { count, mebibytes, print } from '../start/console.js';
import { showProgress } from '../train/progress.js';
import type { Job } from './job.js';
import type { Options } from './options.js';
import { loadState, saveModel, saveState } from './output.js';
import { stepsOf } from './packing.js';
import type { Team } from './team.js';
import { firstState, Tuner } from './tuner.js';

export class Run {
  private constructor(
    readonly tuner: Tuner,
    private readonly job: Job,
    private readonly options: Options,
    private readonly team: Team,
    private readonly out: string,
    /** The steps that have been taken. */
    private step: number,
  ) {}

  static async open(context: Context, job: Job, options: Options, team: Team, out: string): Promise<Run> {
    const { folder, model, recipe, identity } = job;
    const { lora, seed } = options;
    const shapes = lora ? new Map(adapterShapes(model, lora.rank)) : shapesOf(model);
    const { state, step } = options.resume
      ? await loadState(context, out, shapes, identity)
      : {
          state: firstState(
            lora ? newAdapters(context, model, lora.rank, seed) : await loadWeights(context, folder, model, 'f32'),
          ),
          step: 0,
        };
    const base = lora || recipe.method === 'DPO' ? await loadWeights(context, folder, model, recipe.dtype) : undefined;
    const tuner = new Tuner({ model, recipe, state, base, team, loraScale: lora && lora.alpha / lora.rank });
    return new Run(tuner, job, options, team, out, step);
  }

  /** Takes the steps that are left, or those until `stop`, and saves. */
  async train(stop: AbortSignal): Promise<void> {
    const { tuner, job, team } = this;
    const first = this.step;
    const progress = team.rank === 0 ? showProgress(job.steps) : undefined;
    const note = (text: string): void => progress?.note(`step ${this.step} ${text}`);
    const measure = async (): Promise<void> => {
      if (job.heldOut.length > 0) note(`held-out loss ${(await tuner.evaluate(job.heldOut)).toFixed(4)}`);
    };
    const schedule = stepsOf(job.samples, job.order);
    for (let step = 0; step < first; step++) schedule.next();
    let [tokens, seconds] = [0, 0];
    try {
      await measure();
      while (this.step < job.steps && !stop.aborted) {
        const [step, packs, start] = [this.step + 1, schedule.next().value, performance.now()];
        const { loss, norm } = await tuner.step(packs, step, job.learningRateAt(step));
        if (!Number.isFinite(loss + norm)) {
          throw new Error(`at step ${step} the loss is ${loss} and its gradient's norm ${norm}; lower --learning-rate`);
        }
        this.step = step;
        progress?.update(step, loss);
        // The first step compiles the kernels.
        if (step > first + 1) {
          seconds += (performance.now() - start) / 1000;
          tokens += packs.flat().reduce((sum, sample) => sum + sample.tokens.length, 0);
        }
        if (step % this.options.saveEvery === 0 || step === job.steps) await measure();
        if (step % this.options.saveEvery === 0 && step < job.steps) await this.save();
      }
    } finally {
      progress?.stop();
    }
    await this.save();
    if (team.rank > 0) return;
    console.log();
    if (seconds > 0) print('speed', `${count(Math.round(tokens / seconds))} tokens per second`);
    print('memory', `${mebibytes(tuner.decoder().head.context.memory().peakBytes)} at the peak`);
    print('saved', `step ${this.step} in ${this.out}${this.step < job.steps ? '; go on with --resume' : ''}`);
  }

  /** The state goes first, so that a run which dies between the two loses nothing. */
  private async save(): Promise<void> {
    const { tuner, job, out } = this;
    const { state, loraScale } = tuner.setup;
    const { lora } = this.options;
    if (this.team.rank > 0) return;
    await saveState(out, state, this.step, job.identity);
    if (!lora) return saveModel(out, tuner.working, job.folder);
    await saveAdapters(
      out,
      { weights: state.weights, rank: lora.rank, scale: loraScale as number },
      resolve(job.folder),
    );
  }
}
