// How a thread reaches its elements. It works on `lanes` consecutive positions at once: a vector.
import { type DType, isHalf } from '../../dtype.js';
import { type Shape, sizeOf } from '../../shape.js';
import { memoryOf, type Tensor } from '../../tensor.js';
import { type Axis, broadcastAxes, offsetValues } from '../strides.js';
import type { BroadcastCall } from './types.js';

/** Below this many positions a dispatch takes no longer with narrow vectors, whose shader serves any length. */
export const WIDE_FROM = 32_768;

/** How an input's elements for one vector are loaded. */
export interface Access {
  /** They lie side by side, or are all the same one, or are found one by one. */
  readonly loads: 'vector' | 'one' | 'each';
  /** The number of axes that lead from a position to its element. Absent if the input is not broadcast. */
  readonly rank?: number;
  /** The output that shares its memory, through whose binding it is therefore read. */
  readonly alias?: number;
}

/** What a shader depends on. Lengths and strides are not here: they are uniforms. */
export interface Layout {
  readonly lanes: number;
  readonly inputs: readonly Access[];
}

/** For each input, the walk that visits its elements position by position. It has none if it is not broadcast. */
export type Walks = readonly (readonly Axis[] | undefined)[];

export function walksOf(inputs: readonly Tensor[], shape: Shape): Walks {
  const size = sizeOf(shape);
  return inputs.map((input) => (input.size === size ? undefined : broadcastAxes(input.shape, shape)));
}

/** The output that shares the memory of `input`, or -1. */
export function aliasOf(input: Tensor, outputs: readonly Tensor[]): number {
  for (let at = 0; at < outputs.length; at++) if (memoryOf(outputs[at]) === memoryOf(input)) return at;
  return -1;
}

/** The lanes that make the widest load or store 16 bytes. An input that repeats along a row does not count. */
export function wideLanes(inputs: readonly Tensor[], walks: Walks, stored: readonly Tensor[]): number {
  const streamed = inputs.filter((_, at) => walks[at]?.at(-1)?.stride !== 0);
  return [...streamed, ...stored].every(({ dtype }) => isHalf(dtype)) ? 8 : 4;
}

/** The 32-bit words that `lanes` elements take. */
export function wordsOf(dtype: DType, lanes: number): number {
  return isHalf(dtype) ? lanes / 2 : lanes;
}

/** Whether a vector is one element of its binding. Vectors of two lanes run past an odd end, so theirs is a word. */
export function isPacked(dtype: DType, lanes: number): boolean {
  return lanes > 2 || wordsOf(dtype, lanes) === 1;
}

function loadsOf(dtype: DType, walk: Walks[number], lanes: number): Access['loads'] {
  if (!walk) return isPacked(dtype, lanes) ? 'vector' : 'each';
  const row = walk.at(-1);
  if (lanes <= 2 || !row || row.length % lanes !== 0) return 'each';
  return row.stride === 0 ? 'one' : 'vector';
}

export function layoutOf({ inputs, outputs }: BroadcastCall, walks: Walks, lanes: number): Layout {
  const accessOf = (input: Tensor, at: number): Access => {
    const alias = aliasOf(input, outputs);
    const loads = loadsOf(input.dtype, walks[at], lanes);
    return { loads, rank: walks[at]?.length, alias: alias < 0 ? undefined : alias };
  };
  return { lanes, inputs: inputs.map(accessOf) };
}

/** The uniforms that the walks become. */
export function walkValues(walks: Walks): Record<string, number> {
  return Object.assign({}, ...walks.map((walk, at) => walk && offsetValues(`offset${at}`, walk)));
}
