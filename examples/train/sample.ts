import { cast } from '@wgops/core';
import { mul } from '@wgops/elementwise';
import { indexGet } from '@wgops/indexing';
import { softmax } from '@wgops/norm';
import { uniformSource } from '@wgops/testing';
import type { Config } from './config.js';
import { type Float, logitsOf } from './model.js';
import type { Weights } from './weights.js';

const TEMPERATURE = 0.7;

/** Leaves out a last character that is incomplete. */
const decodeWhole = (bytes: Uint8Array): string => new TextDecoder().decode(bytes, { stream: true });

/** The first few characters of a document. */
export const promptFrom = (document: Uint8Array): string => decodeWhole(document.subarray(0, 8));

/** A model can write any byte, and a terminal would obey some of them. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');

/** The byte at which the sum of the probabilities passes `quantile`. */
function pick(probabilities: Float32Array, quantile: number): number {
  let [byte, sum] = [0, probabilities[0]];
  while (sum <= quantile && byte < probabilities.length - 1) sum += probabilities[++byte];
  return byte;
}

/** `prompt` and `count` more bytes. Each runs the model on the whole window before it: there is no cache of keys. */
export async function sample(weights: Weights<Float>, config: Config, prompt: string, count: number): Promise<string> {
  const { context } = weights.embedding;
  const random = uniformSource(config.seed);
  const start = new TextEncoder().encode(prompt.normalize('NFC'));
  const text = new Uint8Array(start.length + count);
  text.set(start);
  for (let end = start.length; end < text.length; end++) {
    const tokens = text.subarray(Math.max(0, end - config.window), end);
    const sequence = { tokens, positions: Int32Array.from(tokens.keys()), lengths: [tokens.length] };
    const probabilities = context.scope(() => {
      const last = indexGet(logitsOf(weights, sequence, config), [-1]);
      return softmax(mul(cast(last, 'f32'), 1 / TEMPERATURE));
    });
    text[end] = pick(await probabilities.read(), random());
    probabilities.dispose();
  }
  return decodeWhole(text);
}
