// The kernels of the random tensors.
import type { Tensor } from '@wgops/core';
import { defineMultiTensor, type MultiTensor, RANDOM_FUNCTIONS, unitFloat, type WordPair } from '@wgops/core/internal';
import { type Code, type KernelCall, storeElements } from '@wgops/core/kernel';
import { FROM_BITS } from '../generator/compile.js';
import {
  COS_SIN_NEAR_AXIS,
  COS_SIN_OF_TURN,
  LIFT,
  LOG_RATIO,
  SPECIAL_VALUES,
  SPLIT_LOG,
} from '../operators/functions.js';
import { drawOnCpu, eachPair } from './draws.js';

/** The signature of `randomOperator`. */
export type RandomSignature = {
  /** It has none. */
  inputs: Record<string, never>;
  /** Floats of any shape. Each is `offset + scale · draw`, held between `least` and `most`. */
  outputs: { out: Tensor };
  /** What to draw. Elements `2i` and `2i + 1` come from the words of Threefry-2x32-20 at the counter `[0, i]`. */
  attributes: {
    /** `'uniform'` takes the top 24 bits of each word as a fraction, and `'normal'` is Box–Muller on the pair. */
    readonly distribution: 'uniform' | 'normal';
    /** Threefry's key. */
    readonly key: readonly [number, number];
    /** An f32. */
    readonly offset: number;
    /** An f32. Its product with a draw is rounded before the sum. */
    readonly scale: number;
    /** The least value. */
    readonly least: number;
    /** The greatest. */
    readonly most: number;
  };
};

/** Adding a uniform's 0 to the product's bits keeps it from fusing with the sum, so every device rounds alike. */
const PLACE = `
  fn place(draw: f32) -> f32 {
    let product = bitcast<f32>(bitcast<u32>(draw * params.scale) + (params.groups >> 31u));
    return clamp(params.offset + product, params.least, params.most);
  }`;

/** `draws` declares `drawsOf(bits: vec2u) -> vec2f`. */
function defineFill(name: string, draws: Code): MultiTensor {
  return defineMultiTensor({
    name,
    operands: { out: 'write' },
    bindings: {},
    uniforms: { key0: 'u32', key1: 'u32', offset: 'f32', scale: 'f32', least: 'f32', most: 'f32' },
    threads: 128,
    vectors: 1,
    declarations: [RANDOM_FUNCTIONS, PLACE, draws],
    main: (count, positionOf) =>
      eachPair(
        count,
        positionOf,
        (first) => `let draws = drawsOf(bits); out[${first}] = place(draws.x); out[${first + 1}] = place(draws.y);`,
      ),
  });
}

const UNIFORM = `
  fn drawsOf(bits: vec2u) -> vec2f {
    return vec2f(unitFloat(bits.x), unitFloat(bits.y));
  }`;

/** WGSL's own `log` has only an absolute bound near 1, which is where the small radii come from. */
const BOX_MULLER = `
  fn drawsOf(bits: vec2u) -> vec2f {
    let parts = splitLog(1.0 - unitFloat(bits.x));
    let radius = sqrt(abs(2.0 * fma(parts.power, 0.693147181, parts.logOfFraction)));
    return radius * cosSinOfTurn(bitcast<i32>(bits.y));
  }`;

const FILLS = {
  uniform: /* @__PURE__ */ defineFill('randomUniform', UNIFORM),
  normal: /* @__PURE__ */ defineFill('randomNormal', [
    FROM_BITS,
    SPECIAL_VALUES,
    LIFT,
    LOG_RATIO,
    SPLIT_LOG,
    COS_SIN_NEAR_AXIS,
    COS_SIN_OF_TURN,
    BOX_MULLER,
  ]),
};

export function gpuRandom({ context, outputs, attributes }: KernelCall<RandomSignature>): void {
  const { distribution, key, ...placing } = attributes;
  FILLS[distribution](context, [{ tensors: [outputs.out] }]).launch({}, { key0: key[0], key1: key[1], ...placing });
}

function boxMuller(bits: WordPair, at: number): number {
  const radius = Math.sqrt(-2 * Math.log(1 - unitFloat(bits[0])));
  return radius * (at % 2 === 0 ? Math.cos : Math.sin)((2 * Math.PI * bits[1]) / 2 ** 32);
}

export function cpuRandom({ outputs: { out }, attributes }: KernelCall<RandomSignature>): void {
  const { distribution, key, offset, scale, least, most } = attributes;
  const element = (bits: WordPair, at: number): number => {
    const draw = distribution === 'normal' ? boxMuller(bits, at) : unitFloat(bits[at % 2]);
    return Math.min(Math.max(offset + Math.fround(draw * scale), least), most);
  };
  storeElements(out, drawOnCpu(key, out.size, element));
}
