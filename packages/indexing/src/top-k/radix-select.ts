// Radix select, for a large k. A workgroup finds its chunk's k-th key a byte at a time, from histograms, and then keeps
// what is no worse, in its old order. Only the last round's k keys are sorted.
import type { Tensor } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { defineShader, scaledToGpu, wgsl, workgroupScan } from '@wgops/core/kernel';
import { maxKeyOf } from '../sort/keys.js';
import { reorderOperator } from '../sort/reorder.js';
import { argsort } from '../sort/sort.js';
import { type Candidates, lineCount, type RoundConfig, roundSource, runRound } from './round.js';

/** One for each value of a byte. */
const THREADS = 256;
const KEYS_PER_THREAD = 8;
const TILE = THREADS * KEYS_PER_THREAD;
/** Workgroups that keep an H200 busy. */
const BUSY_GROUPS = 528;

const shader = /* @__PURE__ */ defineShader('topKRadixSelect', (config: RoundConfig) => {
  const { bindings, uniforms, declarations } = roundSource(config);
  const forEachKey = (body: (at: number) => string): string => unroll(KEYS_PER_THREAD, body);
  // Each thread takes consecutive candidates, so that a scan over the threads ranks them in order.
  const loadTile = forEachKey(
    (at) => wgsl`
      let pair${at} = candidateAt(line, min(tile + thread * ${KEYS_PER_THREAD}u + ${at}u, end - 1u));
      let isInside${at} = tile + thread * ${KEYS_PER_THREAD}u + ${at}u < end;`,
  );
  return {
    bindings,
    uniforms,
    threads: THREADS,
    declarations: wgsl`
      ${[declarations, workgroupScan('scan', 'vec2u', THREADS)]}
      var<workgroup> histogram: array<atomic<u32>, ${THREADS}>;
      // The byte of the k-th key, and the count of the keys with a lesser one.
      var<workgroup> found: vec2u;`,
    main: wgsl`
      let line = group / params.chunks;
      let chunk = group % params.chunks;
      let chunkLength = params.length / params.chunks;
      let first = chunk * chunkLength;
      let end = select(first + chunkLength, params.length, chunk + 1u == params.chunks);

      // The leading bytes of the k-th key, and how many to keep of the keys that start with them.
      var kth = 0u;
      var ties = params.k;
      for (var bits = ${32 - Math.clz32(maxKeyOf(config.dtype) | 0xff)}u; bits > 0u; bits -= 8u) {
        atomicStore(&histogram[thread], 0u);
        workgroupBarrier();
        for (var tile = first; tile < end; tile += ${TILE}u) {
          ${loadTile}
          ${forEachKey(
            (at) => wgsl`
              let leading${at} = pair${at}.x >> (bits - 8u);
              if (isInside${at} && leading${at} >> 8u == kth) { atomicAdd(&histogram[leading${at} & 0xffu], 1u); }`,
          )}
        }
        workgroupBarrier();
        let count = atomicLoad(&histogram[thread]);
        let before = scan(thread, vec2u(count, 0u)).before.x;
        if (before < ties && ties <= before + count) { found = vec2u(thread, before); }
        let digit = workgroupUniformLoad(&found);
        kth = (kth << 8u) | digit.x;
        ties -= digit.y;
      }

      // Counts are of the keys (below, equal to) the k-th.
      var earlier = vec2u();
      for (var tile = first; tile < end; tile += ${TILE}u) {
        ${loadTile}
        var counts = vec2u();
        ${forEachKey(
          (at) => wgsl`
            let flags${at} = vec2u(u32(isInside${at} && pair${at}.x < kth), u32(isInside${at} && pair${at}.x == kth));
            counts += flags${at};`,
        )}
        let sums = scan(thread, counts);
        var rank = earlier + sums.before;
        ${forEachKey(
          (at) => wgsl`
            if (flags${at}.x == 1u || (flags${at}.y == 1u && rank.y < ties)) {
              keep(line, chunk, rank.x + min(rank.y, ties), pair${at});
            }
            rank += flags${at};`,
        )}
        earlier += sums.total;
      }`,
  };
});

function select(candidates: Candidates, k: number, chunks: number): Candidates {
  return runRound(candidates, { shader, uniforms: { k, chunks }, groups: lineCount(candidates) * chunks });
}

/** Writes the places of each line's best `k`, in order. */
export function radixTopK(candidates: Candidates, k: number, out: Tensor): void {
  const { context } = out;
  // Lines that are too few to fill the GPU are cut, until a chunk is as short as what all the chunks keep.
  const toFill = scaledToGpu(context, BUSY_GROUPS) / lineCount(candidates);
  const chunks = Math.floor(Math.min(toFill, Math.sqrt(candidates.lines.length / k)));
  const { x: keys, places } = select(chunks > 1 ? select(candidates, k, chunks) : candidates, k, 1);
  const ordered = { x: places as Tensor, order: argsort(keys, { axis: 1 }) };
  const call = { inputs: ordered, outputs: { out }, into: { out }, attributes: { axis: 1, inverse: false } };
  reorderOperator.run(context, { dtype: 'i32', ...call });
}
