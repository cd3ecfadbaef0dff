// One result for each position. Wide vectors cover all that they can, and narrow ones what is left.
import { type DType, isHalf } from '../../dtype.js';
import { sizeOf } from '../../shape.js';
import { defineShader, type ShaderSource, writes } from '../shader.js';
import { type Code, unroll, wgsl } from '../wgsl.js';
import { evaluation, launchOf, listOf, vectorType } from './evaluate.js';
import { isPacked, type Layout, layoutOf, WIDE_FROM, walksOf, walkValues, wideLanes, wordsOf } from './layout.js';
import type { Broadcast, BroadcastCall, BroadcastSource } from './types.js';

interface Tile {
  readonly threads: number;
  /** The vectors that a thread loads before it stores any. */
  readonly vectors: number;
}

const WIDE: Tile = { threads: 128, vectors: 2 };
const NARROW: Tile = { threads: 128, vectors: 1 };

/** Stores output `at` of a vector's `elements`. A thread owns whole words, so halves need no atomics. */
function store(at: number, dtype: DType, lanes: number): Code {
  const lane = (index: number): string => `elements[${index}].y${at}`;
  if (!isPacked(dtype, lanes)) {
    return wgsl`
      output${at}[first] = bitcast<u32>(${lane(0)});
      if (first + 1u < params.end) { output${at}[first + 1u] = bitcast<u32>(${lane(1)}); }`;
  }
  const second = (index: number): string =>
    lanes > 2 ? lane(index) : `select(0.0, ${lane(index)}, first + 1u < params.end)`;
  const word = (index: number): string =>
    isHalf(dtype)
      ? `${lanes > 2 ? 'stored' : 'pack'}_${dtype}(vec2f(${lane(2 * index)}, ${second(2 * index + 1)}))`
      : `bitcast<u32>(${lane(index)})`;
  return `output${at}[first / ${lanes}u] = ${vectorType(dtype, lanes)}(${listOf(wordsOf(dtype, lanes), word)});`;
}

function mapShader(source: BroadcastSource, layout: Layout, { threads, vectors }: Tile): ShaderSource<string, string> {
  const { lanes } = layout;
  const { bindings, uniforms, declarations } = evaluation(source, layout);
  for (const [at, dtype] of source.outputs.entries()) bindings[`output${at}`] = writes(vectorType(dtype, lanes));
  const firstOf = (at: number): string => `first + ${at * threads * lanes}u`;
  return {
    bindings,
    uniforms: { ...uniforms, start: 'u32', end: 'u32' },
    threads,
    declarations: wgsl`
      ${declarations}
      fn store(first: u32, elements: array<Element, ${lanes}>) {
        if (first >= params.end) { return; }
        ${source.outputs.map((dtype, at) => store(at, dtype, lanes))}
      }`,
    // A vector past the end is evaluated and dropped: the back end keeps its loads in bounds, and a branch would delay them.
    main: wgsl`
      let first = params.start + (group * ${threads * vectors}u + thread) * ${lanes}u;
      ${unroll(vectors, (at) => `let vector${at} = evaluate(${firstOf(at)});`)}
      ${unroll(vectors, (at) => `store(${firstOf(at)}, vector${at});`)}`,
  };
}

/** Gives the function that plans a call whose outputs have an element for each position. */
export function mapPlanner(source: BroadcastSource): (call: BroadcastCall) => Broadcast {
  const shaderFor = defineShader(source.name, ({ tile, ...layout }: Layout & { tile: Tile }) =>
    mapShader(source, layout, tile),
  );
  return (call) => {
    const size = sizeOf(call.shape);
    const walks = walksOf(call.inputs, call.shape);
    const cover = (start: number, end: number, lanes: number, tile: Tile): Broadcast => {
      const shader = shaderFor({ ...layoutOf(call, walks, lanes), tile });
      const groups = Math.ceil((end - start) / (tile.threads * tile.vectors * lanes));
      return launchOf(source, shader, { ...walkValues(walks), start, end }, groups);
    };
    const lanes = wideLanes(call.inputs, walks, call.outputs);
    // A binding of 16-byte elements ends before a last few words, and a wrapped buffer has no room to round up into.
    const split = size < WIDE_FROM ? 0 : size - (size % lanes);
    const wide = split > 0 && cover(0, split, lanes, WIDE);
    const narrow = split < size && cover(split, size, source.outputs.some(isHalf) ? 2 : 1, NARROW);
    return sequence(wide, narrow);
  };
}

/** Not a closure of the planner's: that would hold the first call's tensors for as long as the plan is remembered. */
function sequence(wide: Broadcast | false, narrow: Broadcast | false): Broadcast {
  return (context, call) => {
    if (wide) wide(context, call);
    if (narrow) narrow(context, call);
  };
}
