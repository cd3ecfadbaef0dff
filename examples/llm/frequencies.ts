// The rotary frequencies that a model's config.json asks for. Long-context models slow their low frequencies down.
import type { Settings } from './settings.js';

/** Options of `rotary`. */
export interface Rotation {
  readonly frequencies: readonly number[];
  readonly scale: number;
}

const clamp = (value: number): number => Math.min(Math.max(value, 0), 1);

/** Llama 3.1: for each pair, the share that is slowed, by how often it turns within the original context. */
function llama3Shares(rope: Settings, frequencies: readonly number[]): number[] {
  const [low, high] = [rope.positive('low_freq_factor'), rope.positive('high_freq_factor')];
  const length = rope.count('original_max_position_embeddings');
  return frequencies.map((frequency) => clamp((high - (length * frequency) / (2 * Math.PI)) / (high - low) || 0));
}

/** YaRN (Peng et al., 2023): the same, but the share rises in a line from pair to pair. */
function yarnShares(rope: Settings, pairs: number, base: number, length: number): number[] {
  const pairThatTurns = (turns: number): number => (pairs * Math.log(length / (2 * Math.PI * turns))) / Math.log(base);
  let [first, last] = [rope.positive('beta_fast', 32), rope.positive('beta_slow', 1)].map(pairThatTurns);
  if (rope.flag('truncate', true)) [first, last] = [Math.floor(first), Math.ceil(last)];
  [first, last] = [Math.max(first, 0), Math.min(last, 2 * pairs - 1)];
  return Array.from({ length: pairs }, (_, pair) => clamp((pair - first) / (last - first) || 0));
}

function yarnScale(rope: Settings, factor: number): number {
  const scaleAt = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(factor, 1));
  const isRatio = rope.fields.mscale && rope.fields.mscale_all_dim;
  const usual = isRatio ? scaleAt(rope.positive('mscale')) / scaleAt(rope.positive('mscale_all_dim')) : scaleAt(1);
  return rope.positive('attention_factor', usual);
}

export function readRotation(config: Settings, headSize: number): Rotation {
  // transformers 5 renamed `rope_scaling`, and moved `rope_theta` into it.
  const rope = config.section(config.has('rope_scaling') ? 'rope_scaling' : 'rope_parameters');
  const base = rope.positive('rope_theta', config.positive('rope_theta', 10_000));
  for (const settings of [config, rope]) {
    if (settings.positive('partial_rotary_factor', 1) !== 1) settings.refuse('partial_rotary_factor', '1');
  }
  const plain = Array.from({ length: headSize / 2 }, (_, pair) => base ** ((-2 * pair) / headSize));
  const types = ['default', 'linear', 'llama3', 'yarn'] as const;
  const type = rope.oneOf(rope.has('rope_type') ? 'rope_type' : 'type', types, 'default');
  if (type === 'default') return { frequencies: plain, scale: 1 };

  const factor = rope.positive('factor');
  const slowed = (shares: readonly number[]): number[] =>
    plain.map((frequency, pair) => frequency * (1 - shares[pair] + shares[pair] / factor));
  if (type === 'linear') return { frequencies: slowed(plain.map(() => 1)), scale: 1 };
  if (type === 'llama3') return { frequencies: slowed(llama3Shares(rope, plain)), scale: 1 };
  const length = rope.count('original_max_position_embeddings', config.fields.max_position_embeddings as number);
  return { frequencies: slowed(yarnShares(rope, plain.length, base, length)), scale: yarnScale(rope, factor) };
}
