import type { FloatDType } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import {
  defineMap,
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  type KernelCall,
  quadFunctions,
  reads,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import type { RotarySignature } from './signature.js';
import { COS_SIN_OF } from './turns.js';

const THREADS = 128;
/** The heads that one thread rotates with the same cosines and sines. */
const HEADS = 4;

interface Config {
  readonly dtype: FloatDType;
  readonly interleaved: boolean;
}

/** A thread rotates four pairs, which are two vec4s, in each of `HEADS` heads. */
const byVec4s = /* @__PURE__ */ defineShader('rotary', ({ dtype, interleaved }: Config) => ({
  bindings: {
    x: reads(vec4Type(dtype)),
    positions: reads('i32'),
    frequencies: reads('vec2i'),
    out: writes(vec4Type(dtype)),
  },
  uniforms: { tokens: 'u32', period: 'u32', heads: 'u32', blocks: 'u32', vec4s: 'u32', direction: 'f32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    ${quadFunctions(dtype)}
    ${COS_SIN_OF}
    fn storedVec4(values: vec4f) -> ${vec4Type(dtype)} {
      return ${dtype === 'f32' ? 'values' : `vec2u(stored_${dtype}(values.xy), stored_${dtype}(values.zw))`};
    }
    fn cosSinAt(position: i32, pair: u32) -> vec2f {
      return cosSinOf(position, frequencies[pair].x, frequencies[pair].y);
    }
    fn rotate(at: vec2u, low: vec4f, high: vec4f, cosines: vec4f, sines: vec4f) {
      let first = ${interleaved ? 'vec4f(low.xz, high.xz)' : 'low'};
      let second = ${interleaved ? 'vec4f(low.yw, high.yw)' : 'high'};
      let a = first * cosines - second * sines;
      let b = first * sines + second * cosines;
      out[at.x] = storedVec4(${interleaved ? 'vec4f(a.x, b.x, a.y, b.y)' : 'a'});
      out[at.y] = storedVec4(${interleaved ? 'vec4f(a.z, b.z, a.w, b.w)' : 'b'});
    }`,
  // `vec4s` counts half a head. A thread takes the same vec4 of each half, so that loads coalesce.
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    let v = index % params.vec4s;
    let block = index / params.vec4s;
    let token = block / params.blocks;
    let firstHead = block % params.blocks * ${HEADS}u;
    if (token >= params.tokens) { return; }
    ${unroll(
      HEADS,
      (head) => wgsl`
        let at${head} = (token * params.heads + min(firstHead + ${head}u, params.heads - 1u)) * 2u * params.vec4s + v + vec2u(0u, params.vec4s);
        let low${head} = unpackQuad(x[at${head}.x]);
        let high${head} = unpackQuad(x[at${head}.y]);`,
    )}
    let position = positions[token % params.period];
    let pairs = ${interleaved ? '2u * (v + vec4u(0u, 0u, params.vec4s, params.vec4s)) + vec4u(0u, 1u, 0u, 1u)' : '4u * v + vec4u(0u, 1u, 2u, 3u)'};
    let cosSin = transpose(mat4x2f(${unroll(4, (pair) => `cosSinAt(position, pairs[${pair}]),`)}));
    let sines = cosSin[1] * params.direction;
    ${unroll(HEADS, (head) => `if (firstHead + ${head}u < params.heads) { rotate(at${head}, low${head}, high${head}, cosSin[0], sines); }`)}`,
}));

/** For a head size that is not a multiple of 8. */
const byElements = /* @__PURE__ */ defineMap('rotary by elements', ({ dtype, interleaved }: Config) => ({
  inputs: { x: dtype, positions: 'i32', frequencies: 'i32' },
  output: dtype,
  uniforms: { period: 'u32', heads: 'u32', pairs: 'u32', direction: 'f32' },
  declarations: COS_SIN_OF,
  element: wgsl`
    let place = index % (2u * params.pairs);
    let pair = ${interleaved ? 'place / 2u' : 'place % params.pairs'};
    let apart = ${interleaved ? '1u' : 'params.pairs'};
    let isSecond = ${interleaved ? 'place % 2u == 1u' : 'place >= params.pairs'};
    let position = load_positions(index / (2u * params.pairs * params.heads) % params.period);
    let cosSin = cosSinOf(position, load_frequencies(2u * pair), load_frequencies(2u * pair + 1u));
    let partner = load_x(select(index + apart, index - apart, isSecond));
    return load_x(index) * cosSin.x + select(-partner, partner, isSecond) * cosSin.y * params.direction;`,
}));

export function gpuRotary(call: KernelCall<RotarySignature>): void {
  const { context, inputs } = call;
  const { out } = call.outputs;
  const { interleaved, direction } = call.attributes;
  if (out.size === 0) return;
  const [heads, size] = out.shape.slice(-2);
  const config = { dtype: out.dtype as FloatDType, interleaved };
  const period = inputs.positions.size;
  if (size % 8 !== 0) {
    byElements(context, config, { inputs, output: out, uniforms: { period, heads, pairs: size / 2, direction } });
    return;
  }
  const [tokens, blocks, vec4s] = [out.size / (heads * size), Math.ceil(heads / HEADS), size / 8];
  dispatch(context, byVec4s(config), {
    bindings: { out, ...inputs },
    uniforms: { tokens, period, heads, blocks, vec4s, direction },
    groups: Math.ceil((tokens * blocks * vec4s) / THREADS),
  });
}
