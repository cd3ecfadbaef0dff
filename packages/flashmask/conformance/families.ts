// Every mask family at one length, beside its definition.
import { masks } from '@wgops/flashmask';
import { integers } from '@wgops/testing';
import type { Pattern } from './hiding.js';

/** Three tiles and a bit. */
export const LENGTH = 400;

/** For each token, the number of the piece that holds it. Padding has NaN, which equals nothing. */
function pieceOf(lengths: readonly number[]): number[] {
  const pieces = lengths.flatMap((length, piece) => new Array(length).fill(piece));
  return Array.from({ length: LENGTH }, (_, token) => pieces[token] ?? Number.NaN);
}

const DOCUMENTS = [1, 100, 284];
const PADDED = { totalLength: LENGTH };
const document = pieceOf(DOCUMENTS);
const PREFIXES = [0, 40, 170];
const inPrefix = (key: number): boolean => key - document.indexOf(document[key]) < PREFIXES[document[key]];

const SAMPLES = [
  { question: 140, answers: [60, 3, 90] },
  { question: 30, answers: [40, 37] },
];
const parts = SAMPLES.map(({ question, answers }) => [question, ...answers]);
const part = pieceOf(parts.flat());
const sample = pieceOf(parts.map((lengths) => lengths.reduce((sum, length) => sum + length)));
const inQuestion = (key: number): boolean => part[key] === part[sample.indexOf(sample[key])];

const BLOCKS = [130, 70, 110, 90];
const block = pieceOf(BLOCKS);
const SPANS = [
  [10, 50],
  [100, 390],
] as const;
const evictedAt = integers(LENGTH, 1, 0, 150).map((stay, key) => Math.min(key + stay, LENGTH));

export const FAMILIES = {
  full: { mask: masks.full(LENGTH), isVisible: () => true },
  causal: { mask: masks.causal(LENGTH), isVisible: (i, j) => j <= i },
  slidingWindow: { mask: masks.slidingWindow(LENGTH, 70), isVisible: (i, j) => j <= i && i - j < 70 },
  causalDocument: {
    mask: masks.causalDocument(DOCUMENTS, PADDED),
    isVisible: (i, j) => document[i] === document[j] && j <= i,
  },
  document: { mask: masks.document(DOCUMENTS, PADDED), isVisible: (i, j) => document[i] === document[j] },
  sharedQuestion: {
    mask: masks.sharedQuestion(SAMPLES),
    isVisible: (i, j) => j <= i && sample[i] === sample[j] && (inQuestion(j) || part[i] === part[j]),
  },
  globalWindow: {
    mask: masks.globalWindow(LENGTH, { global: 5, left: 40, right: 17 }),
    isVisible: (i, j) => i < 5 || j < 5 || (i - 40 <= j && j <= i + 17),
  },
  causalBlockwise: {
    mask: masks.causalBlockwise(BLOCKS),
    isVisible: (i, j) => j <= i && (block[i] === block[j] || block[i] === BLOCKS.length - 1),
  },
  prefixLmCausal: { mask: masks.prefixLmCausal(LENGTH, 150), isVisible: (i, j) => j < 150 || j <= i },
  prefixLmDocument: {
    mask: masks.prefixLmDocument(
      DOCUMENTS.map((length, at) => ({ length, prefix: PREFIXES[at] })),
      PADDED,
    ),
    isVisible: (i, j) => document[i] === document[j] && (inPrefix(j) || j <= i),
  },
  qkSparse: {
    mask: masks.qkSparse(LENGTH, SPANS),
    isVisible: (i, j) => j <= i && !SPANS.some(([start, end]) => start <= j && i < end),
  },
  eviction: { mask: masks.eviction(evictedAt), isVisible: (i, j) => j <= i && i < evictedAt[j] },
} satisfies Record<string, Pattern>;
