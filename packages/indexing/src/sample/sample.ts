import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions, kernelPair, randomBits, randomKey } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import type { LowerRank } from '../argmax/argmax.js';
import { sampleOnCpu } from './cpu.js';
import type { SampleSignature } from './signature.js';
import { sampleOnGpu } from './wgsl.js';

/** Options of `sample`. The filters are those of `generate` in transformers, and apply in the order given here. */
export interface SampleOptions extends OutOptions<Tensor<'i32'>> {
  /** An integer from 0 to 2⁵³ − 1. */
  readonly seed: number;
  /** The number of this draw in a loop; 0 by default. Each pair of a seed and a step has noise of its own. */
  readonly step?: number;
  /** Divides the logits; 1 by default. At 0, the draw is the first greatest logit. */
  readonly temperature?: number;
  /** Keeps the logits that are no less than the `topK`-th greatest. The default, 0, keeps all. */
  readonly topK?: number;
  /** Keeps the fewest likeliest tokens whose probabilities add up to this, and at least one. The default, 1, keeps all. */
  readonly topP?: number;
}

/** Within these, the kernels' f32 arithmetic neither underflows nor overflows. A lower temperature counts as 0. */
const TEMPERATURES = { least: 1e-30, greatest: 1e30 };

/** The operator behind `sample`. */
export const sampleOperator: Operator<SampleSignature> = /* @__PURE__ */ new Operator({
  name: 'sample',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, sampleOnGpu, sampleOnCpu),
});

function checkUpTo(argument: string, value: unknown, max: number): void {
  if (typeof value === 'number' && value >= 0 && value <= max) return;
  throw argumentError('INVALID_ARGUMENT', 'sample', argument, `a number from 0 to ${max}`, value);
}

function attributesOf(options: SampleOptions, vocabulary: number): SampleSignature['attributes'] {
  const { seed, step = 0, temperature = 1, topK = 0, topP = 1 } = options;
  checkInteger('sample', 'seed', seed, 0);
  checkInteger('sample', 'step', step, 0);
  checkUpTo('temperature', temperature, TEMPERATURES.greatest);
  checkInteger('sample', 'topK', topK, 0);
  checkUpTo('topP', topP, 1);
  const key = randomBits(randomKey(seed, 'sample'), [Math.floor(step / 2 ** 32), step >>> 0]);
  if (temperature < TEMPERATURES.least) return { key, temperature: 0, topK: vocabulary, topP: 1 };
  return { key, temperature, topK: Math.min(topK || vocabulary, vocabulary), topP: Math.fround(topP) };
}

/**
 * Draws a token from the softmax of each row of `[..., vocabulary]` logits, on the device. Rows draw independently, and
 * the same arguments give the same tokens, so a loop must pass its `step`. A logit of −Infinity is never drawn. A row
 * with NaN or +Infinity, or with no finite logit, is a fault.
 */
export function sample<R extends number>(
  logits: Tensor<FloatDType, R>,
  options: SampleOptions,
): Tensor<'i32', LowerRank<R>> {
  checkTensor('sample', 'logits', logits, { dtypes: FLOAT_DTYPES });
  checkOptions('sample', options, ['seed', 'step', 'temperature', 'topK', 'topP', 'out']);
  const { context, shape, dtype } = logits;
  const vocabulary = shape.at(-1);
  if (!vocabulary) {
    throw argumentError('INVALID_SHAPE', 'sample', 'the shape of logits', '[..., vocabulary], with a token', shape);
  }
  return sampleOperator.run(context, {
    dtype,
    inputs: { logits },
    outputs: { out: { shape: shape.slice(0, -1), dtype: 'i32' } },
    into: { out: options.out },
    attributes: attributesOf(options, vocabulary),
  }).out as Tensor<'i32', LowerRank<R>>;
}
