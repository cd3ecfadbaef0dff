// Top-k goes in rounds. Each cuts the lines into chunks and keeps the best k of every chunk, as a key and a place in
// `x`. Keys are flipped if need be, so that the best is the least. Every round's tensors are [outer, length, inner].
import type { DType, Tensor } from '@wgops/core';
import {
  dispatch,
  elementLoader,
  reads,
  type Shader,
  type ShaderSource,
  scratch,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { keyFunction } from '../sort/keys.js';
import { LINE_FUNCTIONS, LINE_UNIFORMS, type Lines } from '../sort/lines.js';

/** What a round chooses from: at first the caller's values, and then the u32 keys that the last round kept. */
export interface Candidates {
  readonly x: Tensor;
  /** Where in the caller's line each came from, if that is not where it is now. */
  readonly places?: Tensor;
  readonly lines: Lines;
  /** XORed into each key. */
  readonly flip: number;
}

export interface RoundConfig {
  readonly dtype: DType;
  readonly hasPlaces: boolean;
}

/** Declares `candidateAt(line, at)`, a (key, place) pair, and `keep(line, chunk, slot, pair)`. */
export function roundSource({ dtype, hasPlaces }: RoundConfig): Omit<ShaderSource<string, string>, 'main' | 'threads'> {
  return {
    bindings: {
      x: reads('u32'),
      places: hasPlaces && reads('u32'),
      keptKeys: writes('u32'),
      keptPlaces: writes('u32'),
    },
    uniforms: { ...LINE_UNIFORMS, flip: 'u32', k: 'u32', chunks: 'u32' },
    declarations: wgsl`
      ${[LINE_FUNCTIONS, elementLoader('x', 'u32'), keyFunction(dtype)]}
      fn candidateAt(line: u32, at: u32) -> vec2u {
        let index = indexInLine(line, at);
        return vec2u(keyAt(index) ^ params.flip, ${hasPlaces ? 'places[index]' : 'at'});
      }
      fn keep(line: u32, chunk: u32, slot: u32, pair: vec2u) {
        let at = (line / params.inner * params.chunks + chunk) * params.k + slot;
        let index = at * params.inner + line % params.inner;
        keptKeys[index] = pair.x;
        keptPlaces[index] = pair.y;
      }`,
  };
}

interface Round {
  readonly shader: (config: RoundConfig) => Shader;
  readonly uniforms: Readonly<Record<string, number>> & { readonly k: number; readonly chunks: number };
  readonly groups: number;
  /** Takes the places that are kept, in place of scratch. */
  readonly out?: Tensor;
}

export function lineCount({ x, lines }: Candidates): number {
  return x.size / lines.length;
}

/** Launches a round, and gives what it keeps. */
export function runRound(candidates: Candidates, { shader, uniforms, groups, out }: Round): Candidates {
  const { x, places, lines, flip } = candidates;
  const { context, dtype } = x;
  const kept = { length: uniforms.chunks * uniforms.k, inner: lines.inner };
  const shape = [lineCount(candidates) / kept.inner, kept.length, kept.inner];
  const [keptKeys, keptPlaces] = [scratch(context, shape, 'u32'), out ?? scratch(context, shape, 'i32')];
  dispatch(context, shader({ dtype, hasPlaces: places !== undefined }), {
    bindings: { x, places, keptKeys, keptPlaces },
    uniforms: { ...uniforms, ...lines, flip },
    groups,
  });
  return { x: keptKeys, places: keptPlaces, lines: kept, flip: 0 };
}
