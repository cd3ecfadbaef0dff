// Bitonic top-k, for a small k. In shared memory, a chunk is sorted only into runs of k. Then pairs of runs merge and
// drop their worse half, until one is left. Short lines are one chunk each, and many of them share a workgroup.
import type { Tensor } from '@wgops/core';
import { ceilLog2 } from '@wgops/core/internal';
import { defineShader, wgsl } from '@wgops/core/kernel';
import { PRECEDES } from '../sort/keys.js';
import { type Candidates, lineCount, type RoundConfig, roundSource, runRound } from './round.js';

const THREADS = 256;
/** These pairs fill the 16 KiB that every device has. */
const SLOT_SHIFT = 11;
/** Up to here, a round keeps at most an eighth of a long line. */
export const BITONIC_MAX_K = 256;

const shader = /* @__PURE__ */ defineShader('topKBitonic', (config: RoundConfig) => {
  const { bindings, uniforms, declarations } = roundSource(config);
  return {
    bindings,
    // A chunk has 2^chunkShift slots, and a run 2^runShift.
    uniforms: { ...uniforms, allChunks: 'u32', chunkShift: 'u32', runShift: 'u32' },
    threads: THREADS,
    declarations: wgsl`
      ${[declarations, PRECEDES]}
      var<workgroup> pairs: array<vec2u, ${2 ** SLOT_SHIFT}>;
      fn putInOrder(low: u32, high: u32) {
        let a = pairs[low];
        let b = pairs[high];
        if (precedes(b, a)) {
          pairs[low] = b;
          pairs[high] = a;
        }
      }
      // The slot of a pair among the runs that are still in play, which start 2^gapShift apart.
      fn slotOf(live: u32, gapShift: u32) -> u32 {
        return ((live >> params.runShift) << gapShift) + (live & ((1u << params.runShift) - 1u));
      }
      // One step of the network on \`count\` live pairs: each with bit \`span\` clear meets the one at its slot ^ \`partner\`.
      fn networkStep(thread: u32, count: u32, gapShift: u32, span: u32, partner: u32) {
        workgroupBarrier();
        for (var at = thread; at < count / 2u; at += ${THREADS}u) {
          let low = slotOf(2u * at - (at & (span - 1u)), gapShift);
          putInOrder(low, low ^ partner);
        }
      }`,
    main: wgsl`
      let firstChunk = group << (${SLOT_SHIFT}u - params.chunkShift);
      let chunks = min(params.allChunks - firstChunk, ${2 ** SLOT_SHIFT}u >> params.chunkShift);
      let runLength = 1u << params.runShift;
      var count = chunks << params.chunkShift;
      for (var slot = thread; slot < count; slot += ${THREADS}u) {
        let chunk = firstChunk + (slot >> params.chunkShift);
        let at = ((chunk % params.chunks) << params.chunkShift) + (slot & ((1u << params.chunkShift) - 1u));
        // Padding comes after every real pair.
        let pair = candidateAt(chunk / params.chunks, min(at, params.length - 1u));
        pairs[slot] = select(vec2u(0xffffffffu), pair, at < params.length);
      }
      // A merge's first step pairs one run with the mirror image of the next, so every run rises.
      for (var run = 1u; run < runLength; run *= 2u) {
        for (var span = run; span > 0u; span /= 2u) {
          networkStep(thread, count, params.runShift, span, select(span, 2u * span - 1u, span == run));
        }
      }
      for (var gapShift = params.runShift; gapShift < params.chunkShift; gapShift++) {
        networkStep(thread, count, gapShift, runLength, (1u << gapShift) + runLength - 1u);
        count /= 2u;
        for (var span = runLength / 2u; span > 0u; span /= 2u) { networkStep(thread, count, gapShift + 1u, span, span); }
      }
      workgroupBarrier();
      for (var at = thread; at < chunks * params.k; at += ${THREADS}u) {
        let chunk = firstChunk + at / params.k;
        let pair = pairs[((at / params.k) << params.chunkShift) + at % params.k];
        keep(chunk / params.chunks, chunk % params.chunks, at % params.k, pair);
      }`,
  };
});

/** Writes the places of each line's best `k`, in order. */
export function bitonicTopK(candidates: Candidates, k: number, out: Tensor): void {
  const { length } = candidates.lines;
  const chunkShift = Math.min(ceilLog2(length), SLOT_SHIFT);
  const chunks = Math.ceil(length / 2 ** chunkShift);
  const allChunks = lineCount(candidates) * chunks;
  const kept = runRound(candidates, {
    shader,
    uniforms: { k, chunks, allChunks, chunkShift, runShift: ceilLog2(k) },
    groups: Math.ceil(allChunks / 2 ** (SLOT_SHIFT - chunkShift)),
    out: chunks === 1 ? out : undefined,
  });
  if (chunks > 1) bitonicTopK(kept, k, out);
}
