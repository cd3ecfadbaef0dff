const MEDIAN = 1024;
const SIGMA = 1.5;
const SHORTEST = 16;

/** Uniform numbers in (0, 1): a counter through an integer hash, so that neighbouring seeds are unrelated. */
function uniformStream(seed: number): () => number {
  let counter = Math.imul(seed + 1, 0x632be5ab);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return (((bits ^ (bits >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
}

/**
 * Document lengths that add up to `tokens`: log-normal with median 1,024 and σ = 1.5, clipped to between 16 and a
 * quarter of the sequence. The last document is cut to fit.
 */
export function documentLengths(tokens: number, seed: number): number[] {
  const uniform = uniformStream(seed);
  const lengths: number[] = [];
  for (let left = tokens; left > 0; ) {
    const normal = Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
    const drawn = Math.round(MEDIAN * Math.exp(SIGMA * normal));
    const length = Math.min(Math.max(Math.min(drawn, Math.floor(tokens / 4)), SHORTEST), left);
    lengths.push(length);
    left -= length;
  }
  return lengths;
}
