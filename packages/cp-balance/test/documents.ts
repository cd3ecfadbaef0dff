import { uniformSource } from '@wgops/testing';

const MEDIAN = 1024;
const SIGMA = 1.5;
const SHORTEST = 16;

/**
 * Document lengths that add up to `tokens`: log-normal with median 1,024 and σ = 1.5, clipped to between 16 and a
 * quarter of the sequence. The last document is cut to fit.
 */
export function documentLengths(tokens: number, seed: number): number[] {
  const uniform = uniformSource(seed);
  const lengths: number[] = [];
  for (let left = tokens; left > 0; ) {
    const normal = Math.sqrt(-2 * Math.log(1 - uniform())) * Math.cos(2 * Math.PI * uniform());
    const drawn = Math.round(MEDIAN * Math.exp(SIGMA * normal));
    const length = Math.min(Math.max(Math.min(drawn, Math.floor(tokens / 4)), SHORTEST), left);
    lengths.push(length);
    left -= length;
  }
  return lengths;
}
