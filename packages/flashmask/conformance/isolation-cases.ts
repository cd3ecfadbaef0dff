// What a row cannot see never changes its result. Here the hidden values share a tile with the rows that are checked.
import type { FloatDType } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { type AttentionCase, casesOf, type Edit, type Scenario } from './case.js';
import { FORMATS, masked, records } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const OPERANDS = ['q', 'k', 'v', 'dOut'] as const;

/** Two documents, and then padding. Neither edge is on that of a tile or of a step. */
const [SECOND, PADDING, LENGTH] = [70, 141, 150];

const documents = masked({
  mask: masks.causalDocument([SECOND, PADDING - SECOND], { totalLength: LENGTH }),
  isVisible: (row, key) => key <= row && row < PADDING && row < SECOND === key < SECOND,
});

function from(start: number, edit: Edit): Edit {
  return (value, at) => (at.token >= start ? edit(value, at) : value);
}

function inAll(edit: Edit): Scenario['operands'] {
  return Object.fromEntries(OPERANDS.map((operand) => [operand, edit]));
}

function oneElement(wrong: number): Edit {
  return (value, { token, feature }) => (token === SECOND + 1 && feature === 3 ? wrong : value);
}

const nonFinite: Scenario[] = [
  // The NaN must reach exactly the elements that depend on it.
  ...OPERANDS.map((operand) => ({ name: `a NaN in ${operand}`, operands: { [operand]: oneElement(Number.NaN) } })),
  ...OPERANDS.map((operand) => ({
    name: `an infinity in ${operand}`,
    operands: { [operand]: oneElement(Number.POSITIVE_INFINITY) },
    parts: { queries: [[0, SECOND + 1] as const], keys: [[0, SECOND] as const] },
  })),
  { name: 'NaN in padding', operands: inAll(from(PADDING, () => Number.NaN)) },
  {
    name: 'infinities in padding, with grouped heads and dropout',
    batch: 2,
    queryHeads: 2,
    keyHeads: 1,
    dropout: { dropout: 0.25, seed: 7 },
    operands: inAll(from(PADDING, () => Number.NEGATIVE_INFINITY)),
  },
].map((scenario) => ({ hide: documents, ...scenario }));

/** The second document's operand is larger by a power of two. */
function outlier(operand: (typeof OPERANDS)[number], exponent: number): Scenario {
  const isInScores = operand === 'q' || operand === 'k';
  return {
    name: `${operand} times 2^${exponent} in the other document`,
    hide: documents,
    operands: { [operand]: from(SECOND, (value) => value * 2 ** exponent) },
    parts: {
      queries: isInScores
        ? [[0, SECOND]]
        : [
            [0, SECOND],
            [SECOND, LENGTH],
          ],
    },
  };
}

const wideOutliers = OPERANDS.flatMap((operand) => [14, 20, 28, 36, 100].map((exponent) => outlier(operand, exponent)));

const narrowOutliers: Scenario[] = [
  outlier('v', 12),
  {
    ...outlier('dOut', 12),
    name: 'dOut near 2^-16 beside dOut near 2^12, into f32',
    operands: { dOut: (value, { token }) => value * 2 ** (token < SECOND ? -16 : 12) },
    explicit: 'wide',
  },
];

/** A cache whose keys from `written` on are hidden, and hold `junk`. */
function cacheTail(name: string, junk: Edit): Scenario[] {
  const written = 700;
  const hide = masked(records(FORMATS[2], (key, _, { queryLength }) => [key < written ? queryLength : 0, 0]));
  const operands = { k: from(written, junk), v: from(written, junk) };
  return [1, 12, 32].map((queryLength) => {
    return { name: `${name} in a cache's tail, for ${queryLength} rows`, queryLength, keyLength: 1024, hide, operands };
  });
}

/** Any finite or infinite bf16, or a NaN: the low half of an f32, which is what a reused buffer holds. */
const staleBits: Edit = (_, { token, feature }) =>
  new Float32Array(Uint32Array.of(Math.imul(16 * token + feature, 0x9e3779b1) & 0xffff0000).buffer)[0];

export const ISOLATION_CASES: readonly AttentionCase[] = [
  ...casesOf('isolation', ALL, [...nonFinite, ...cacheTail('stale bytes', staleBits)]),
  ...casesOf('isolation', ['f32', 'bf16'], [...wideOutliers, ...cacheTail('1e12', () => 1e12)]),
  ...casesOf('isolation', ['f16'], narrowOutliers),
];
