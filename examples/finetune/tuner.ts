// The optimizer's state, and one step of it. The model computes in `dtype`; what is trained also has an f32 original.
import { type Context, cast, type FloatDType, mapTensors, type Tensor, valueAndGradAsync } from '@wgops/core';
import { adamW, add, defineElementwise, mul } from '@wgops/elementwise';
import { globalNorm } from '@wgops/norm';
import type { Architecture } from '../llm/architecture.js';
import { Decoder } from '../llm/decoder.js';
import { EMBEDDING, type Weights } from '../llm/weights.js';
import type { Method } from './dataset.js';
import { preferenceLoss, targetLosses } from './objectives.js';
import { batchOf, type Pack } from './packing.js';
import { ALONE, type Team } from './team.js';

type Exact = Readonly<Record<string, Tensor<'f32'>>>;

export interface Recipe {
  readonly method: Method;
  readonly dtype: Exclude<FloatDType, 'f16'>;
  /** The most that the gradient's norm may be; 0 for no limit. */
  readonly clip: number;
  /** Of the matrices only. */
  readonly weightDecay: number;
  /** DPO's. */
  readonly beta: number;
  readonly recompute: boolean;
}

/** All that a run changes, by the names of the trained weights. */
export type State = Readonly<Record<'weights' | 'm' | 'v', Exact>>;

const accumulate = defineElementwise({
  name: 'accumulate',
  inputs: ['sum', { name: 'term', dtypes: ['f32', 'f16', 'bf16'] }],
  formula: (sum, term) => add(sum, term),
});

/** The state before the first step. It takes `weights` over. */
export function firstState(weights: Weights): State {
  const zeros = (): Exact => mapTensors(weights, ({ context, shape }) => context.zeros(shape));
  return { weights: weights as Exact, m: zeros(), v: zeros() };
}

export interface Setup {
  readonly model: Architecture;
  readonly recipe: Recipe;
  readonly state: State;
  /** The model as it came, in the recipe's dtype: what adapters are added to, and DPO's reference. */
  readonly base?: Weights;
  /** If given, `state` holds only adapters. */
  readonly loraScale?: number;
  readonly team?: Team;
}

export class Tuner {
  /** The trained weights as the model uses them. */
  readonly working: Weights;
  private readonly context: Context;
  private readonly team: Team;

  constructor(readonly setup: Setup) {
    const { recipe, state, base, team = ALONE } = setup;
    const { dtype } = recipe;
    this.working = dtype === 'f32' ? state.weights : mapTensors(state.weights, (weight) => cast(weight, dtype));
    this.context = (base ?? state.weights)[EMBEDDING].context;
    this.team = team;
  }

  /** The model with these trained weights. */
  decoder(trained: Weights = this.working): Decoder {
    const { model, base, loraScale } = this.setup;
    return new Decoder(model, loraScale === undefined ? trained : { ...base, ...trained }, loraScale);
  }

  /** Takes step number `step` on the mean loss of all the packs. Nothing changes if the gradient is not finite. */
  step(packs: readonly Pack[], step: number, learningRate: number): Promise<{ loss: number; norm: number }> {
    const { context, working } = this;
    const { recipe, state } = this.setup;
    return context.scopeAsync(async () => {
      const { loss, gradients } = await this.differentiate(packs);
      const norm = globalNorm(gradients);
      adamW(state.weights, gradients, state, {
        step,
        learningRate,
        weightDecay: ({ shape }) => (shape.length === 2 ? recipe.weightDecay : 0),
        clip: { norm, max: recipe.clip || Number.POSITIVE_INFINITY },
        copyTo: working === state.weights ? undefined : working,
      });
      const [[lossValue], [normValue]] = await Promise.all([loss.read(), norm.read()]);
      return { loss: lossValue, norm: normValue };
    });
  }

  /** The mean loss of the packs, and its gradient. Where a replica has several, their gradients are summed in f32. */
  async differentiate(packs: readonly Pack[]): Promise<{ loss: Tensor<'f32'>; gradients: Weights }> {
    const { context, team, working } = this;
    const share = 1 / this.countOf(packs);
    const lossAndGrad = valueAndGradAsync(async (trained: Weights, pack: Pack) =>
      mul(await this.lossOf(trained, pack), share),
    );
    const loss = context.zeros([]);
    const sums = packs.length === team.replicas ? undefined : mapTensors(working, ({ shape }) => context.zeros(shape));
    let gradients = sums as Weights;
    for (const pack of team.ownPacks(packs)) {
      gradients = await context.scopeAsync(async () => {
        const { value, grad } = await lossAndGrad(working, pack);
        if (this.countsLoss) add(loss, value, { out: loss });
        for (const [name, sum] of Object.entries(sums ?? {})) accumulate(sum, grad[name], { out: sum });
        return sums ?? grad;
      });
    }
    return team.sum({ loss, gradients });
  }

  /** The mean loss of the packs. */
  evaluate(packs: readonly Pack[]): Promise<number> {
    const { context, team } = this;
    return context.scopeAsync(async () => {
      const total = context.zeros([]);
      for (const pack of team.ownPacks(packs)) {
        await context.scopeAsync(async () => {
          const loss = await this.lossOf(this.working, pack);
          if (this.countsLoss) add(total, loss, { out: total });
        });
      }
      return (await (await team.sum(total)).read())[0] / this.countOf(packs);
    });
  }

  /** Under DPO the ranks of a replica all have the same loss, which must count once. */
  private get countsLoss(): boolean {
    return this.setup.recipe.method === 'SFT' || this.team.leadsReplica;
  }

  /** What a mean is over: targets, or preference pairs. */
  private countOf(packs: readonly Pack[]): number {
    const isByTarget = this.setup.recipe.method === 'SFT';
    return packs.flat().reduce((count, { labels }) => count + (isByTarget ? labels.length : 1), 0);
  }

  private lossOf(trained: Weights, pack: Pack): Promise<Tensor<'f32'>> {
    const { team } = this;
    const { model, recipe, base } = this.setup;
    const [decoder, shard] = [this.decoder(trained), team.shard(batchOf(pack))];
    if (recipe.method === 'SFT') return targetLosses(decoder, shard, 'sum', recipe.recompute);
    return preferenceLoss(decoder, shard, { ...recipe, team, reference: new Decoder(model, base as Weights) });
  }
}
