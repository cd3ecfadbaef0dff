// SDDMM. `lanes` adjacent threads compute the dot products of a few consecutive entries, striding along K. Every entry
// costs the same, so uneven rows cause no imbalance.

import type { FloatDType } from '@wgops/core';
import { isHalf, unroll } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  elementLoader,
  FLOAT_FUNCTIONS,
  type KernelCall,
  reads,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import type { MaskedMatmulSignature } from '../signatures.js';

interface Tile {
  readonly threads: number;
  /** Threads per dot product. */
  readonly lanes: number;
  /** The dot products that those threads have in flight. */
  readonly entries: number;
}

/** A call takes the first tile whose `loads` is at most the number of loads along K. */
const TILES: readonly { loads: number; tile: Tile }[] = [
  { loads: 256, tile: { threads: 128, lanes: 32, entries: 4 } },
  { loads: 8, tile: { threads: 128, lanes: 8, entries: 4 } },
  { loads: 0, tile: { threads: 128, lanes: 1, entries: 2 } },
];

interface Config extends Tile {
  readonly dtype: FloatDType;
  /** Whether the vectors are whole multiples of 16 bytes, and are loaded so. */
  readonly isWide: boolean;
}

/** Declares `product(a, b)`, the dot product of one load from `left` and one from `right`. */
function productFunction({ dtype, isWide }: Config): string {
  const halves = (side: string, pair: string): string =>
    `vec4f(${[...pair].map((word) => `unpack_${dtype}(${side}.${word})`).join(', ')})`;
  const wide = isHalf(dtype)
    ? ['xy', 'zw'].map((pair) => `dot(${halves('a', pair)}, ${halves('b', pair)})`).join(' + ')
    : 'dot(bitcast<vec4f>(a), bitcast<vec4f>(b))';
  return wgsl`
    ${!isWide && [elementLoader('left', dtype), elementLoader('right', dtype)]}
    fn product(leftAt: u32, rightAt: u32) -> f32 {
      ${isWide ? ['let a = left[leftAt];', 'let b = right[rightAt];', `return ${wide};`] : 'return load_left(leftAt) * load_right(rightAt);'}
    }`;
}

/** Leaves each lane's partial sum of each entry in `partials`. Entries past the end repeat the last. */
function partialDots({ lanes, entries }: Config): string {
  return wgsl`
    let lane = thread % ${lanes}u;
    let firstLocal = thread / ${lanes}u * ${entries}u;
    ${unroll(
      entries,
      (at) => wgsl`
        let entry${at} = min(first + firstLocal + ${at}u, params.entries - 1u);
        let left${at} = rows[entry${at}] * params.loads;
        let right${at} = columns[entry${at}] * params.loads;
        var sum${at} = 0.0;`,
    )}
    for (var load = lane; load < params.loads; load += ${lanes}u) {
      ${unroll(entries, (at) => `sum${at} += product(left${at} + load, right${at} + load);`)}
    }
    ${unroll(entries, (at) => `partials[(firstLocal + ${at}u) * PARTIALS_STRIDE + lane] = sum${at};`)}`;
}

/** Adds the lanes' partial sums in a fixed order. One thread writes each word. */
function storeTotals({ dtype, threads }: Config, perGroup: number): string {
  const perWord = isHalf(dtype) ? 2 : 1;
  return wgsl`
    for (var at = ${perWord}u * thread; at < ${perGroup}u && first + at < params.entries; at += ${perWord * threads}u) {
      ${
        isHalf(dtype)
          ? `out[(first + at) / 2u] = pack_${dtype}(vec2f(total(at), select(0.0, total(at + 1u), first + at + 1u < params.entries)));`
          : 'out[first + at] = bitcast<u32>(total(at));'
      }
    }`;
}

const entriesPerGroup = ({ threads, lanes, entries }: Tile): number => (threads / lanes) * entries;

const shader = /* @__PURE__ */ defineShader('maskedMatmul', (config: Config) => {
  const { threads, lanes } = config;
  const vectors = reads(config.isWide ? 'vec4u' : 'u32');
  const perGroup = entriesPerGroup(config);
  return {
    bindings: { left: vectors, right: vectors, rows: reads('u32'), columns: reads('u32'), out: writes('u32') },
    uniforms: { entries: 'u32', loads: 'u32' },
    threads,
    declarations: wgsl`
      ${FLOAT_FUNCTIONS}
      ${productFunction(config)}
      // Odd, so that the threads that add up neighbouring entries read different banks.
      const PARTIALS_STRIDE = ${lanes | 1}u;
      var<workgroup> partials: array<f32, ${perGroup * (lanes | 1)}>;
      fn total(at: u32) -> f32 {
        var sum = 0.0;
        for (var lane = 0u; lane < ${lanes}u; lane++) { sum += partials[at * PARTIALS_STRIDE + lane]; }
        return sum;
      }`,
    main: wgsl`
      let first = group * ${perGroup}u;
      ${partialDots(config)}
      workgroupBarrier();
      ${storeTotals(config, perGroup)}`,
  };
});

export function sddmmOnGpu(call: KernelCall<MaskedMatmulSignature>): void {
  const { context, inputs, attributes } = call;
  const { out } = call.outputs;
  const dtype = out.dtype as FloatDType;
  const perLoad = isHalf(dtype) ? 8 : 4;
  const isWide = attributes.depth % perLoad === 0;
  const loads = isWide ? attributes.depth / perLoad : attributes.depth;
  const { tile } = TILES.find((row) => row.loads <= loads) as { tile: Tile };
  dispatch(context, shader({ dtype, isWide, ...tile }), {
    bindings: { out, ...inputs },
    uniforms: { entries: out.size, loads },
    groups: Math.ceil(out.size / entriesPerGroup(tile)),
  });
}
