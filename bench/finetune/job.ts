// What every side of `cases.ts` computes: Qwen2.5-0.5B's shape, with random weights and random tokens.
import { integers } from '@wgops/testing';
import { K, range } from '../harness/numbers.js';
import type { Pace } from '../harness/timing.js';

const QWEN = {
  architectures: ['Qwen2ForCausalLM'],
  model_type: 'qwen2',
  vocab_size: 151_936,
  hidden_size: 896,
  intermediate_size: 4864,
  num_hidden_layers: 24,
  num_attention_heads: 14,
  num_key_value_heads: 2,
  rms_norm_eps: 1e-6,
  rope_theta: 1e6,
  tie_word_embeddings: true,
};
const SMOKE = {
  ...QWEN,
  vocab_size: 256,
  hidden_size: 64,
  intermediate_size: 64,
  num_hidden_layers: 1,
  num_attention_heads: 4,
};

export const RECIPE = { learningRate: 1e-4, weightDecay: 0.1, clip: 1 };
export const PACE: Pace = { warmMs: 1000, roundMs: 400, rounds: 3 };
/** Every side takes this many steps on the first batch, from the same weights, and their losses are compared. */
export const CHECKED_STEPS = 3;
/** A step's time is the mean over this many batches. */
export const BATCHES = 2;

export interface Job {
  readonly config: typeof QWEN;
  readonly tokens: number;
  /** Each is a list of documents. Every token but a document's first is a target. */
  batches(): number[][][];
  readonly prompt: number[];
  readonly newTokens: number;
}

export function jobOf(quick: boolean): Job {
  const config = quick ? SMOKE : QWEN;
  const [tokens, shortest, longest] = quick ? [128, 16, 64] : [32 * K, 128, 2 * K];
  const draw = (count: number, seed: number): number[] => integers(count, seed, 0, config.vocab_size - 1);
  const batchAt = (seed: number): number[][] => {
    const rest = draw(tokens, seed);
    const documents = integers(tokens / shortest, BATCHES + seed, shortest, longest).map((length) =>
      rest.splice(0, length),
    );
    return documents.filter(({ length }) => length > 0);
  };
  const newTokens = quick ? 4 : 128;
  return {
    config,
    tokens,
    batches: () => range(BATCHES).map(batchAt),
    prompt: draw(newTokens, 2 * BATCHES),
    newTokens,
  };
}
