// The dropout pattern, in JavaScript and in WGSL. Element (b, h, i, j) is kept when
//   mix(querySalt(b, h, i) + keySalt(j)) >= threshold,
// so a kernel pays for one mix an element. Changing any of this changes users' results.

/** Dropout as kernels take it. */
export interface Dropout {
  /** Two words made from the seed. */
  readonly querySeed: number;
  /** The second of them. */
  readonly keySeed: number;
  /** The probability of dropping an element, times 2^32. */
  readonly threshold: number;
  /** What kept probabilities are multiplied by. */
  readonly keepScale: number;
}

/** A bijection on words in which every input bit flips every output bit about half the time (MurmurHash3's finaliser). */
function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}

export function dropoutOf(probability: number, seed: number): Dropout {
  const [low, high] = [seed >>> 0, Math.floor(seed / 2 ** 32)];
  const querySeed = mix(mix(low + 0x9e3779b9) + high);
  const keySeed = mix(mix(high + 0x7f4a7c15) + querySeed);
  return { querySeed, keySeed, threshold: Math.floor(probability * 2 ** 32), keepScale: 1 / (1 - probability) };
}

export function querySalt({ querySeed }: Dropout, batch: number, head: number, position: number): number {
  return mix(mix(mix(querySeed + batch) + head) ^ mix(position));
}

export function keySalt({ keySeed }: Dropout, position: number): number {
  return mix(keySeed + position);
}

export function isKept({ threshold }: Dropout, query: number, key: number): boolean {
  return mix(query + key) >= threshold;
}

/** The same three functions on four elements at once. They read the `Dropout`'s words from uniforms. */
export const DROPOUT_FUNCTIONS: string = `
  fn mixBits(word: vec4u) -> vec4u {
    let first = (word ^ (word >> vec4u(16u))) * 0x85ebca6bu;
    let second = (first ^ (first >> vec4u(13u))) * 0xc2b2ae35u;
    return second ^ (second >> vec4u(16u));
  }
  fn querySalts(batch: u32, head: u32, positions: vec4u) -> vec4u {
    return mixBits(mixBits(mixBits(vec4u(params.querySeed + batch)) + head) ^ mixBits(positions));
  }
  fn keySalts(positions: vec4u) -> vec4u {
    return mixBits(params.keySeed + positions);
  }
  fn areKept(salt: u32, salts: vec4u) -> vec4<bool> {
    return mixBits(salt + salts) >= vec4u(params.threshold);
  }`;
