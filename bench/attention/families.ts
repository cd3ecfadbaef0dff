// The twelve masks. Their parameters are fixed: changing one makes every published figure incomparable.
import { type Mask, masks } from '@wgops/flashmask';
import { uniformSource } from '@wgops/testing';
import type { FAMILIES } from '../../packages/flashmask/conformance/families.js';
import { K, range } from '../harness/numbers.js';

/** A predicate of `peers/attention.py`, by name, and its constants. */
export type Predicate = readonly [name: string, ...constants: number[]];

/** An integer from `min` to `max`, both included. */
type Draw = (min: number, max: number) => number;

/** A family at one length. If `mask` takes `draw`, each item of a batch has its own. */
export interface Family {
  readonly mask: (draw: Draw) => Mask;
  readonly predicate: Predicate;
}

const GLOBAL_TOKENS = 16;

/** `total` in `count` pieces, cut at uniformly random places. None is empty. */
function cut(total: number, count: number, draw: Draw): number[] {
  const cuts = new Set([0, total]);
  while (cuts.size <= count) cuts.add(draw(1, total - 1));
  const bounds = [...cuts].sort((a, b) => a - b);
  return bounds.slice(1).map((end, at) => end - bounds[at]);
}

/** Documents or blocks, as many as in the FlashMask paper: 3 to 7 at 8K, 10 to 14 at 32K, and 11 to 15 at 128K. */
function pieces(length: number, draw: Draw): number[] {
  const fewest = length <= 8 * K ? 3 : length <= 32 * K ? 10 : 11;
  return cut(length, draw(fewest, fewest + 4), draw);
}

/** 2 to 6 answers, each of 10 to 20% of the question's length. */
function sampleOf(length: number, draw: Draw): { question: number; answers: number[] } {
  const percents = Array.from({ length: draw(2, 6) }, () => draw(10, 20));
  const total = percents.reduce((sum, part) => sum + part, 100);
  const answers = percents.map((part) => Math.floor((length * part) / total)).filter(Boolean);
  return { question: answers.reduce((left, answer) => left - answer, length), answers };
}

/** The second half of every piece. */
function spansOf(lengths: readonly number[]): [number, number][] {
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return [end - (length >> 1), end];
  });
}

export function familiesAt(length: number): Record<keyof typeof FAMILIES, Family> {
  const [window, prefix] = [length / 16, length / 2];
  return {
    full: { mask: () => masks.full(length), predicate: ['full'] },
    causal: { mask: () => masks.causal(length), predicate: ['causal'] },
    slidingWindow: { mask: () => masks.slidingWindow(length, window), predicate: ['sliding_window', window] },
    causalDocument: { mask: (draw) => masks.causalDocument(pieces(length, draw)), predicate: ['causal_until'] },
    document: { mask: (draw) => masks.document(pieces(length, draw)), predicate: ['between'] },
    sharedQuestion: {
      mask: (draw) => masks.sharedQuestion(pieces(length, draw).map((piece) => sampleOf(piece, draw))),
      predicate: ['causal_until'],
    },
    globalWindow: {
      mask: () => masks.globalWindow(length, { global: GLOBAL_TOKENS, left: window, right: window }),
      predicate: ['global_window', GLOBAL_TOKENS, window],
    },
    causalBlockwise: { mask: (draw) => masks.causalBlockwise(pieces(length, draw)), predicate: ['causal_with_gap'] },
    prefixLmCausal: { mask: () => masks.prefixLmCausal(length, prefix), predicate: ['prefix_lm', prefix] },
    prefixLmDocument: {
      // The first half of each document is its prefix.
      mask: (draw) => masks.prefixLmDocument(pieces(length, draw).map((size) => ({ length: size, prefix: size >> 1 }))),
      predicate: ['between'],
    },
    qkSparse: { mask: (draw) => masks.qkSparse(length, spansOf(pieces(length, draw))), predicate: ['causal_with_gap'] },
    eviction: {
      // Each key goes at a uniformly random later row, from the middle of the sequence on.
      mask: (draw) => masks.eviction(Array.from({ length }, (_, key) => draw(Math.max(length / 2, key + 1), length))),
      predicate: ['causal_until'],
    },
  };
}

export function drawsOf(seed: number): Draw {
  const uniform = uniformSource(seed);
  return (min, max) => min + Math.floor(uniform() * (max - min + 1));
}

/** The family's mask for a batch. Item `i` has the seed `firstSeed + i`. */
export function maskOf({ mask }: Family, batch: number, firstSeed: number = 0): Mask {
  const item = (at: number): Mask => mask(drawsOf(firstSeed + at));
  return mask.length === 0 ? item(0) : masks.batch(range(batch).map(item));
}
