// Threefry-2x32 with 20 rounds, the counter-based generator that JAX uses. It needs only 32-bit sums, rotations and
// XORs, where Philox needs the high half of a product, which WGSL lacks. Changing any of this changes users' results.
import { unroll, wgsl } from './wgsl.js';

/** Two 32-bit words: a key, a counter, or the random bits that they give. */
export type WordPair = readonly [number, number];

const ROUNDS = 20;
const ROTATIONS = [13, 15, 26, 6, 17, 29, 16, 24];
const KEY_PARITY = 0x1bd11bda;

/** Each use of a seed has a stream, so that one seed given to two operators makes unrelated draws. */
const STREAMS = { uniform: 0, normal: 1, dropout: 2, sample: 3 } as const;

/** Two random words for each key and counter. They are the bits that WGSL's `randomBits` gives. */
export function randomBits(key: WordPair, counter: WordPair): WordPair {
  const keys = [key[0], key[1], key[0] ^ key[1] ^ KEY_PARITY];
  let a = (counter[0] + keys[0]) | 0;
  let b = (counter[1] + keys[1]) | 0;
  for (let round = 1; round <= ROUNDS; round++) {
    const rotation = ROTATIONS[(round - 1) % 8];
    a = (a + b) | 0;
    b = ((b << rotation) | (b >>> (32 - rotation))) ^ a;
    if (round % 4 !== 0) continue;
    const injection = round / 4;
    a = (a + keys[injection % 3]) | 0;
    b = (b + keys[(injection + 1) % 3] + injection) | 0;
  }
  return [a >>> 0, b >>> 0];
}

/** The key for a seed, which is an integer from 0 to 2⁵³ − 1. A shader takes it as two `u32` uniforms. */
export function randomKey(seed: number, stream: keyof typeof STREAMS): WordPair {
  return randomBits([Math.floor(seed / 2 ** 32), seed >>> 0], [0, STREAMS[stream]]);
}

/** A multiple of 2⁻²⁴ in [0, 1), from a word's high bits. It is exact in f32, as is 1 minus it, which is never 0. */
export function unitFloat(word: number): number {
  return (word >>> 8) * 2 ** -24;
}

function roundCode(round: number): string {
  const [rotation, injection] = [ROTATIONS[(round - 1) % 8], round / 4];
  return wgsl`
    a += b;
    b = ((b << ${rotation}u) | (b >> ${32 - rotation}u)) ^ a;
    ${round % 4 === 0 && `a += key${injection % 3}; b += key${(injection + 1) % 3} + ${injection}u;`}`;
}

function randomFunctions(): string {
  return wgsl`
    fn randomBits(key: vec2u, counter: vec2u) -> vec2u {
      let key0 = key.x;
      let key1 = key.y;
      let key2 = key0 ^ key1 ^ ${KEY_PARITY}u;
      var a = counter.x + key0;
      var b = counter.y + key1;
      ${unroll(ROUNDS, (at) => roundCode(at + 1))}
      return vec2u(a, b);
    }
    fn unitFloat(word: u32) -> f32 {
      return f32(word >> 8u) * 0x1p-24;
    }`;
}

/** Declares `randomBits(key: vec2u, counter: vec2u) -> vec2u` and `unitFloat(word: u32) -> f32`. */
export const RANDOM_FUNCTIONS: string = /* @__PURE__ */ randomFunctions();
