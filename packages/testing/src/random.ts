// Seeded inputs for tests, benchmarks and demos. The rounding here owes nothing to the library's, so it can judge it.
import type { FloatDType } from '@wgops/core';

const FORMATS = {
  f32: { fractionBits: 23, minExponent: -126, maxExponent: 127 },
  f16: { fractionBits: 10, minExponent: -14, maxExponent: 15 },
  bf16: { fractionBits: 7, minExponent: -126, maxExponent: 127 },
};

/** The value of `dtype` that is nearest to `value`, ties to even. */
export function roundTo(dtype: FloatDType, value: number): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  const { fractionBits, minExponent, maxExponent } = FORMATS[dtype];
  const magnitude = Math.abs(value);
  // Just under a power of two log2 may round up, but then so does the value.
  const unit = 2 ** (Math.max(Math.floor(Math.log2(magnitude)), minExponent) - fractionBits);
  const below = Math.floor(magnitude / unit);
  const excess = magnitude / unit - below;
  const rounded = unit * (excess === 0.5 ? below + (below % 2) : below + Math.round(excess));
  return Math.sign(value) * (rounded < 2 ** (maxExponent + 1) ? rounded : Number.POSITIVE_INFINITY);
}

/** Scrambles 32 bits, with the finaliser of MurmurHash3. */
function scramble(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}

/** An odd step, so that the counter visits every word. */
const STEP = 0x9e3779b9;

/** A stream of numbers that are uniform in [0, 1). */
export function uniformSource(seed: number): () => number {
  let counter = scramble(seed);
  return () => {
    counter = (counter + STEP) | 0;
    return scramble(counter) / 2 ** 32;
  };
}

/** `count` integers that are uniform from `min` to `max`, both included. */
export function integers(count: number, seed: number, min: number, max: number): number[] {
  const next = uniformSource(seed);
  return Array.from({ length: count }, () => min + Math.floor(next() * (max - min + 1)));
}

/** Options of `normals`. */
export interface NormalOptions {
  /** The samples are values of this dtype, so a tensor holds them exactly. `'f32'` by default. */
  readonly dtype?: FloatDType;
  /** The standard deviation; 1 by default. */
  readonly scale?: number;
}

const POOL_BITS = 14;
const pools = new Map<string, Float32Array>();

/** Normal values by the Box–Muller transform, at evenly spaced quantiles of the radius, each with its negative. */
function poolFor(dtype: FloatDType, scale: number): Float32Array {
  const key = `${dtype} ${scale}`;
  const known = pools.get(key);
  if (known) return known;
  const pool = new Float32Array(2 ** POOL_BITS);
  for (let at = 0; at < pool.length; at += 2) {
    const radius = Math.sqrt(-2 * Math.log((at + 1) / pool.length));
    pool[at] = roundTo(dtype, scale * radius * Math.cos((Math.PI * at * STEP) / 2 ** 32));
    pool[at + 1] = -pool[at];
  }
  pools.set(key, pool);
  return pool;
}

/** `count` normal samples. They are drawn from a pool, which costs a hash each and no logarithm. */
export function normals(count: number, seed: number, { dtype = 'f32', scale = 1 }: NormalOptions = {}): Float32Array {
  const pool = poolFor(dtype, scale);
  const samples = new Float32Array(count);
  for (let at = 0, counter = scramble(seed); at < count; at++) {
    counter = (counter + STEP) | 0;
    samples[at] = pool[scramble(counter) >>> (32 - POOL_BITS)];
  }
  return samples;
}
