// Elements 2i and 2i + 1 of a tensor come from the two words that counter i gives, whatever its shape and dtype, and
// however a launch divides it. Changing that changes users' results.
import { randomBits, unroll, type WordPair } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';

/**
 * For a thread of a multi-tensor shader with the uniforms `key0` and `key1`: runs `body` for each pair of its elements,
 * with their `bits` in scope.
 */
export function eachPair(count: number, positionOf: (at: number) => string, body: (first: number) => Code): Code {
  return unroll(
    count / 2,
    (pair) => wgsl`
      {
        let bits = randomBits(vec2u(params.key0, params.key1), vec2u(0u, (${positionOf(2 * pair)}) / 2u));
        ${body(2 * pair)}
      }`,
  );
}

/** The same on the CPU: `size` elements, each made from the bits of its pair. */
export function drawOnCpu(key: WordPair, size: number, element: (bits: WordPair, at: number) => number): Float32Array {
  const values = new Float32Array(size);
  for (let at = 0; at < size; at += 2) {
    const bits = randomBits(key, [0, at / 2]);
    values[at] = element(bits, at);
    if (at + 1 < size) values[at + 1] = element(bits, at + 1);
  }
  return values;
}
