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
import { TURN_OF } from './turns.js';

const THREADS = 128;
/** The heads that share the work of finding their angles. */
const HEADS = 4;

interface Config {
  readonly dtype: FloatDType;
  readonly interleaved: boolean;
}

/** A thread turns four pairs, which are two quads, in each of a few heads, and so finds their angles only once. */
const byQuads = /* @__PURE__ */ defineShader('rotary', ({ dtype, interleaved }: Config) => ({
  bindings: {
    x: reads(vec4Type(dtype)),
    positions: reads('i32'),
    frequencies: reads('vec2i'),
    out: writes(vec4Type(dtype)),
  },
  uniforms: { tokens: 'u32', period: 'u32', heads: 'u32', blocks: 'u32', quads: 'u32', direction: 'f32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    ${quadFunctions(dtype)}
    ${TURN_OF}
    fn storedQuad(values: vec4f) -> ${vec4Type(dtype)} {
      return ${dtype === 'f32' ? 'values' : `vec2u(stored_${dtype}(values.xy), stored_${dtype}(values.zw))`};
    }
    fn turnAt(position: i32, pair: u32) -> vec2f {
      return turnOf(position, frequencies[pair].x, frequencies[pair].y);
    }
    fn turn(at: vec2u, low: vec4f, high: vec4f, cosines: vec4f, sines: vec4f) {
      let first = ${interleaved ? 'vec4f(low.xz, high.xz)' : 'low'};
      let second = ${interleaved ? 'vec4f(low.yw, high.yw)' : 'high'};
      let a = first * cosines - second * sines;
      let b = first * sines + second * cosines;
      out[at.x] = storedQuad(${interleaved ? 'vec4f(a.x, b.x, a.y, b.y)' : 'a'});
      out[at.y] = storedQuad(${interleaved ? 'vec4f(a.z, b.z, a.w, b.w)' : 'b'});
    }`,
  // `quads` counts those of half a head. A thread takes the same one of each half, so that neighbours read neighbours.
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    let quad = index % params.quads;
    let block = index / params.quads;
    let token = block / params.blocks;
    let firstHead = block % params.blocks * ${HEADS}u;
    if (token >= params.tokens) { return; }
    ${unroll(
      HEADS,
      (head) => wgsl`
        let at${head} = (token * params.heads + min(firstHead + ${head}u, params.heads - 1u)) * 2u * params.quads + quad + vec2u(0u, params.quads);
        let low${head} = unpackQuad(x[at${head}.x]);
        let high${head} = unpackQuad(x[at${head}.y]);`,
    )}
    let position = positions[token % params.period];
    let pairs = ${interleaved ? '2u * (quad + vec4u(0u, 0u, params.quads, params.quads)) + vec4u(0u, 1u, 0u, 1u)' : '4u * quad + vec4u(0u, 1u, 2u, 3u)'};
    let turns = transpose(mat4x2f(${unroll(4, (pair) => `turnAt(position, pairs[${pair}]),`)}));
    let sines = turns[1] * params.direction;
    ${unroll(HEADS, (head) => `if (firstHead + ${head}u < params.heads) { turn(at${head}, low${head}, high${head}, turns[0], sines); }`)}`,
}));

/** For a head whose halves are not whole quads. */
const byElements = /* @__PURE__ */ defineMap('rotary by elements', ({ dtype, interleaved }: Config) => ({
  inputs: { x: dtype, positions: 'i32', frequencies: 'i32' },
  output: dtype,
  uniforms: { period: 'u32', heads: 'u32', pairs: 'u32', direction: 'f32' },
  declarations: TURN_OF,
  element: wgsl`
    let place = index % (2u * params.pairs);
    let pair = ${interleaved ? 'place / 2u' : 'place % params.pairs'};
    let apart = ${interleaved ? '1u' : 'params.pairs'};
    let isSecond = ${interleaved ? 'place % 2u == 1u' : 'place >= params.pairs'};
    let position = load_positions(index / (2u * params.pairs * params.heads) % params.period);
    let turn = turnOf(position, load_frequencies(2u * pair), load_frequencies(2u * pair + 1u));
    let partner = load_x(select(index + apart, index - apart, isSecond));
    return load_x(index) * turn.x + select(-partner, partner, isSecond) * turn.y * params.direction;`,
}));

export function gpuRotary(call: KernelCall<RotarySignature>): void {
  const {
    context,
    inputs,
    outputs: { out },
    attributes: { interleaved, direction },
  } = call;
  if (out.size === 0) return;
  const [heads, size] = out.shape.slice(-2);
  const config = { dtype: out.dtype as FloatDType, interleaved };
  const period = inputs.positions.size;
  if (size % 8 !== 0) {
    byElements(context, config, { inputs, output: out, uniforms: { period, heads, pairs: size / 2, direction } });
    return;
  }
  const [tokens, blocks, quads] = [out.size / (heads * size), Math.ceil(heads / HEADS), size / 8];
  dispatch(context, byQuads(config), {
    bindings: { out, ...inputs },
    uniforms: { tokens, period, heads, blocks, quads, direction },
    groups: Math.ceil((tokens * blocks * quads) / THREADS),
  });
}
