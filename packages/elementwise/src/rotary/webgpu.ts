import type { FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import {
  defineMap,
  defineShader,
  dispatch,
  type ErrorInfo,
  elementLoader,
  FLOAT_FUNCTIONS,
  type KernelCall,
  quadFunctions,
  reads,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { outsideTables, type RotarySignature } from './signature.js';
import { COS_SIN_OF } from './turns.js';

const THREADS = 128;
/** The heads that one thread rotates with the same cosines and sines. */
const HEADS = 4;

interface Config {
  readonly dtype: FloatDType;
  readonly interleaved: boolean;
  /** The dtype of the caller's tables, if there are any. */
  readonly tables: FloatDType | undefined;
}

/** What both shaders take. `rows` is the tables' length. */
const UNIFORMS = { period: 'u32', heads: 'u32', pairs: 'u32', rows: 'u32', cosScale: 'f32', sinScale: 'f32' } as const;

function describeFault(position: number, _: number, { rows }: Readonly<Record<string, number>>): ErrorInfo {
  return outsideTables(position | 0, rows);
}

/** Declares `cosSinAt`, scaled. `frequency` is WGSL for the two words of `pair`, which serve if there are no tables. */
function cosSinFunction({ tables }: Config, frequency: string): string {
  const lookUp = wgsl`
    if (u32(position) >= params.rows) { raiseFault(u32(position), 0u); }
    let at = u32(position) * params.pairs + pair;
    let unit = vec2f(load_cosTable(at), load_sinTable(at));`;
  return wgsl`
    ${!tables && COS_SIN_OF}
    fn cosSinAt(position: i32, pair: u32) -> vec2f {
      ${tables ? lookUp : `let unit = cosSinOf(position, ${frequency});`}
      return unit * vec2f(params.cosScale, params.sinScale);
    }`;
}

/** A thread rotates four pairs, which are two vec4s, in each of `HEADS` heads. Past the width, it copies two vec4s. */
const byVec4s = /* @__PURE__ */ defineShader('rotary', (config: Config) => {
  const { dtype, interleaved, tables } = config;
  const stored = vec4Type(dtype);
  const eachHead = (statement: (head: number) => string): string =>
    unroll(HEADS, (head) => `if (firstHead + ${head}u < params.heads) { ${statement(head)} }`);
  return {
    bindings: {
      x: reads(stored),
      positions: reads('i32'),
      frequencies: !tables && reads('vec2i'),
      cosTable: !!tables && reads('u32'),
      sinTable: !!tables && reads('u32'),
      out: writes(stored),
    },
    uniforms: { ...UNIFORMS, tokens: 'u32', blocks: 'u32', vec4s: 'u32' },
    threads: THREADS,
    fault: tables && describeFault,
    declarations: wgsl`
      ${FLOAT_FUNCTIONS}
      ${quadFunctions(dtype)}
      ${tables && [elementLoader('cosTable', tables), elementLoader('sinTable', tables)]}
      ${cosSinFunction(config, 'frequencies[pair].x, frequencies[pair].y')}
      fn storedVec4(values: vec4f) -> ${stored} {
        return ${dtype === 'f32' ? 'values' : `vec2u(stored_${dtype}(values.xy), stored_${dtype}(values.zw))`};
      }
      fn rotate(at: vec2u, low: vec4f, high: vec4f, cosines: vec4f, sines: vec4f) {
        let first = ${interleaved ? 'vec4f(low.xz, high.xz)' : 'low'};
        let second = ${interleaved ? 'vec4f(low.yw, high.yw)' : 'high'};
        let a = first * cosines - second * sines;
        let b = first * sines + second * cosines;
        out[at.x] = storedVec4(${interleaved ? 'vec4f(a.x, b.x, a.y, b.y)' : 'a'});
        out[at.y] = storedVec4(${interleaved ? 'vec4f(a.z, b.z, a.w, b.w)' : 'b'});
      }`,
    // `vec4s` counts half a head, and `turning` half the width. A thread takes the same vec4 from each half of the
    // part that turns, or of the rest, so that loads coalesce.
    main: wgsl`
      let index = group * ${THREADS}u + thread;
      let v = index % params.vec4s;
      let block = index / params.vec4s;
      let token = block / params.blocks;
      let firstHead = block % params.blocks * ${HEADS}u;
      if (token >= params.tokens) { return; }
      let turning = params.pairs / 4u;
      let places = v + select(vec2u(turning, params.vec4s), vec2u(0u, turning), v < turning);
      ${unroll(
        HEADS,
        (head) => wgsl`
          let at${head} = (token * params.heads + min(firstHead + ${head}u, params.heads - 1u)) * 2u * params.vec4s + places;
          let low${head} = x[at${head}.x];
          let high${head} = x[at${head}.y];`,
      )}
      let position = positions[token % params.period];
      if (v >= turning) {
        ${eachHead((head) => `out[at${head}.x] = low${head}; out[at${head}.y] = high${head};`)}
        return;
      }
      let pairs = ${interleaved ? '2u * places.xxyy + vec4u(0u, 1u, 0u, 1u)' : '4u * v + vec4u(0u, 1u, 2u, 3u)'};
      let cosSin = transpose(mat4x2f(${unroll(4, (pair) => `cosSinAt(position, pairs[${pair}]),`)}));
      ${eachHead((head) => `rotate(at${head}, unpackQuad(low${head}), unpackQuad(high${head}), cosSin[0], cosSin[1]);`)}`,
  };
});

/** For a head size or a width that is not a multiple of 8. */
const byElements = /* @__PURE__ */ defineMap('rotary by elements', (config: Config) => {
  const { dtype, interleaved, tables } = config;
  const angles: Record<string, FloatDType | 'i32'> = tables
    ? { cosTable: tables, sinTable: tables }
    : { frequencies: 'i32' };
  return {
    inputs: { x: dtype, positions: 'i32', ...angles },
    output: dtype,
    uniforms: { ...UNIFORMS, headSize: 'u32' },
    fault: tables && describeFault,
    declarations: cosSinFunction(config, 'load_frequencies(2u * pair), load_frequencies(2u * pair + 1u)'),
    element: wgsl`
      let place = index % params.headSize;
      if (place >= 2u * params.pairs) { return load_x(index); }
      let pair = ${interleaved ? 'place / 2u' : 'place % params.pairs'};
      let apart = ${interleaved ? '1u' : 'params.pairs'};
      let isSecond = ${interleaved ? 'place % 2u == 1u' : 'place >= params.pairs'};
      let cosSin = cosSinAt(load_positions(index / (params.headSize * params.heads) % params.period), pair);
      let partner = load_x(select(index + apart, index - apart, isSecond));
      return load_x(index) * cosSin.x + select(-partner, partner, isSecond) * cosSin.y;`,
  };
});

export function gpuRotary({ context, inputs, outputs: { out }, attributes }: KernelCall<RotarySignature>): void {
  const { x, positions, frequencies, cos, sin } = inputs;
  const { interleaved, direction, width, scale } = attributes;
  if (out.size === 0) return;
  const [heads, headSize] = out.shape.slice(-2);
  const config = { dtype: out.dtype, interleaved, tables: cos?.dtype } as Config;
  const bindings = { x, positions, frequencies, cosTable: cos, sinTable: sin, out } as Record<string, Tensor>;
  const [tokens, blocks, vec4s] = [out.size / (heads * headSize), Math.ceil(heads / HEADS), headSize / 8];
  const [period, pairs, rows] = [positions.size, width / 2, cos?.shape[0] ?? 0];
  const [cosScale, sinScale] = [scale, scale * direction];
  const uniforms = { period, heads, pairs, rows, cosScale, sinScale, headSize, tokens, blocks, vec4s };
  if (headSize % 8 === 0 && width % 8 === 0) {
    dispatch(context, byVec4s(config), { bindings, uniforms, groups: Math.ceil((tokens * blocks * vec4s) / THREADS) });
  } else {
    byElements(context, config, { inputs: bindings, output: out, uniforms });
  }
}
