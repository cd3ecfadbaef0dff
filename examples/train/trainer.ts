// The training loop. Nothing in a step waits for the device, so the host queues one step while the GPU runs another.
import { type Context, cast, mapTensors, type Tensor, tensorsOf, vjp } from '@wgops/core';
import { type AdamWMoments, adamW, lerp } from '@wgops/elementwise';
import type { Batch } from './batches.js';
import { type Config, learningRateAt, RECIPE } from './config.js';
import { LossScaler } from './loss-scaler.js';
import { type Float, lossOf } from './model.js';
import { initialWeights, type Weights } from './weights.js';

/** The state of a run. Its tensors belong to the scope that it is made in, if there is one. */
export class Trainer {
  readonly weights: Weights<Tensor<'f32'>>;
  /** A moving average of the weights, which holds less of the last batches' noise. */
  readonly average: Weights<Tensor<'f32'>>;
  /** Only in mixed precision. */
  readonly scaler: LossScaler | undefined;
  /** What the model computes with: the weights themselves, or in mixed precision their copy in f16. */
  private readonly working: Weights<Float>;
  private readonly moments: AdamWMoments<Weights<Tensor<'f32'>>>;
  private steps = 0;

  constructor(
    private readonly context: Context,
    private readonly config: Config,
  ) {
    const mixed = config.dtype === 'f16';
    this.weights = initialWeights(config, (values, shape) => context.tensor(values, shape));
    this.average = mapTensors(this.weights, (weight) => cast(weight, 'f32'));
    this.working = mixed ? mapTensors(this.weights, (weight) => cast(weight, 'f16')) : this.weights;
    const zeros = (): Weights<Tensor<'f32'>> => mapTensors(this.weights, ({ shape }) => context.zeros(shape));
    this.moments = { m: zeros(), v: zeros() };
    this.scaler = mixed ? new LossScaler(context) : undefined;
  }

  /** Queues one step, and gives the batch's loss. The scope frees all else that the step makes. */
  step(batch: Batch): Tensor<'f32'> {
    const { context, config } = this;
    return context.scope(() => {
      const { output: loss, pullback } = vjp((weights) => lossOf(weights, batch, config), [this.working]);
      // A backward pass that starts from the scale, in place of 1, scales every gradient.
      const [gradients] = pullback(this.scaler?.scale ?? context.tensor([1], []));
      this.update(gradients);
      return loss;
    });
  }

  /** Takes the steps that are left, and yields their losses. It stays a step ahead of the loss that it waits for. */
  async *run(nextBatch: () => Batch): AsyncGenerator<number> {
    let previous: Promise<Float32Array> | undefined;
    while (this.steps < this.config.steps) {
      const loss = this.step(nextBatch());
      const reading = loss.read();
      loss.dispose();
      // No one waits for this read if the one before fails, or the caller stops.
      reading.catch(() => {});
      if (previous) yield (await previous)[0];
      previous = reading;
    }
    if (previous) yield (await previous)[0];
  }

  /** Updates every weight, its copy and its average, in place. */
  private update(gradients: Weights<Float>): void {
    const { betas, eps, weightDecay, averageRate } = RECIPE;
    const step = ++this.steps;
    adamW(this.weights, gradients, this.moments, {
      step,
      learningRate: learningRateAt(step, this.config),
      betas,
      eps,
      weightDecay: ({ shape }) => (shape.length === 2 ? weightDecay : 0),
      copyTo: this.scaler && this.working,
      ...this.scaler?.check(tensorsOf(gradients)),
    });
    const averages = tensorsOf(this.average);
    for (const [at, weight] of tensorsOf(this.weights).entries()) {
      lerp(averages[at], weight, averageRate, { out: averages[at] });
    }
  }
}
