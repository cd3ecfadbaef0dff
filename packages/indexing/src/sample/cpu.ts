import { randomBits } from '@wgops/core/internal';
import { type Elements, type KernelCall, loadElements, raiseFault, storeElements } from '@wgops/core/kernel';
import { sortedPlaces } from '../sort/order.js';
import { invalidRow, type SampleSignature } from './signature.js';

type Attributes = SampleSignature['attributes'];

/** The tokens that the filters keep, the likeliest first. */
function keptTokens(logits: Elements, { temperature, topK, topP }: Attributes): number[] {
  const order = sortedPlaces(logits, true);
  const tokens = order.filter((token) => logits[token] >= logits[order[topK - 1]]);
  if (topP === 1) return tokens;
  const weights = tokens.map((token) => Math.exp((logits[token] - logits[order[0]]) / temperature));
  let missing = topP * weights.reduce((sum, weight) => sum + weight);
  let count = 0;
  do missing -= weights[count++];
  while (missing > 0);
  return tokens.slice(0, count);
}

function gumbel([high, low]: readonly [number, number]): number {
  return -Math.log(-Math.log1p(-(high + (low + 0.5) * 2 ** -32) * 2 ** -32));
}

function draw(logits: Elements, row: number, attributes: Attributes): number {
  const tokens = keptTokens(logits, attributes);
  const scoreOf = (token: number): number =>
    logits[token] - logits[tokens[0]] + attributes.temperature * gumbel(randomBits(attributes.key, [row, token]));
  const scores = tokens.map(scoreOf);
  return tokens[scores.reduce((best, score, at) => (score > scores[best] ? at : best), 0)];
}

export function sampleOnCpu({ context, inputs, outputs: { out }, attributes }: KernelCall<SampleSignature>): void {
  const values = loadElements(inputs.logits);
  const length = inputs.logits.shape.at(-1) as number;
  const tokenOf = (row: number): number => {
    const logits = values.subarray(row * length, (row + 1) * length);
    const invalid = logits.findIndex((logit) => !(logit < Number.POSITIVE_INFINITY));
    if (invalid < 0 && logits.some(Number.isFinite)) return draw(logits, row, attributes);
    const { code, detail } = invalidRow(row, invalid < 0 ? undefined : invalid);
    raiseFault(context, code, detail);
    return 0;
  };
  const tokens = Int32Array.from({ length: out.size }, (_, row) => tokenOf(row));
  storeElements(out, tokens);
}
