/** Everything that decides a run, but for its text. */
export interface Config {
  readonly layers: number;
  /** The length of a token's vector. Each of `heads` takes an equal share. */
  readonly width: number;
  readonly heads: number;
  /** The width inside a feed-forward block. */
  readonly hidden: number;
  /** A batch is `windows` stretches of the text, each of `window` tokens. */
  readonly windows: number;
  readonly window: number;
  readonly steps: number;
  /** The schedule's peak. */
  readonly learningRate: number;
  /** Of the activations and gradients. The optimizer's state is always f32. */
  readonly dtype: 'f32' | 'f16';
  readonly seed: number;
}

export const SIZES = {
  tiny: {
    ...{ layers: 2, width: 16, heads: 2, hidden: 32, windows: 2, window: 32 },
    ...{ steps: 500, learningRate: 0.01, dtype: 'f32', seed: 0 },
  },
  small: {
    ...{ layers: 2, width: 64, heads: 4, hidden: 192, windows: 8, window: 64 },
    ...{ steps: 700, learningRate: 0.01, dtype: 'f32', seed: 0 },
  },
  gpu: {
    ...{ layers: 8, width: 512, heads: 4, hidden: 1536, windows: 16, window: 1024 },
    ...{ steps: 300, learningRate: 0.001, dtype: 'f16', seed: 0 },
  },
} as const satisfies Record<string, Config>;

/** What every size shares. */
export const RECIPE = {
  betas: [0.9, 0.95],
  eps: 1e-8,
  /** Of the matrices; the norms' weights do not decay. */
  weightDecay: 0.1,
  /** How far each step moves the average of the weights towards them. */
  averageRate: 0.05,
  firstLossScale: 2 ** 12,
  /** The loss scale doubles once in this many steps. */
  growthInterval: 200,
} as const;

/** The rate rises over the first twentieth of the steps, and falls in a line to a tenth of its peak. */
export function learningRateAt(step: number, { steps, learningRate }: Config): number {
  return learningRate * Math.min(step / Math.ceil(steps / 20), 1) * Math.max(1 - (0.9 * step) / steps, 0.1);
}
