import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { classifyTiles, masks } from '../src/index.js';
import { anyMask, denseOf, holds, maskOfSize, oneOrTwo, range, tableOf, thrownBy } from './arbitraries.js';

function expectMask(mask, length, sees) {
  expect(mask.keyLength).toBe(length);
  expect(denseOf(mask)).toEqual(tableOf(mask, sees));
}

const size = fc.nat(16);
const lengths = fc.array(fc.nat(6), { maxLength: 5 });
/** Each token's document; padding reads as undefined. */
const idsOf = (parts) => parts.flatMap((length, id) => Array(length).fill(id));
const together = (ids, i, j) => ids[i] !== undefined && ids[i] === ids[j];

describe('each builder agrees with its predicate', () => {
  test('full and causal', () => {
    holds(fc.tuple(size, size), ([keys, queryLength]) => {
      expectMask(masks.full(keys, { queryLength }), keys, () => true);
      expectMask(masks.causal(keys, { queryLength }), keys, (i, j) => j <= i + keys - queryLength);
    });
  });

  test('slidingWindow', () => {
    holds(fc.tuple(size, fc.integer({ min: 1, max: 20 })), ([length, w]) => {
      expectMask(masks.slidingWindow(length, w), length, (i, j) => i - j >= 0 && i - j < w);
    });
  });

  test('globalWindow', () => {
    holds(fc.tuple(size, fc.nat(5), fc.nat(5), fc.nat(5)), ([length, global, left, right]) => {
      const sees = (i, j) => i < global || j < global || (i - left <= j && j <= i + right);
      expectMask(masks.globalWindow(length, { global, left, right }), length, sees);
    });
  });

  test('prefixLmCausal', () => {
    holds(fc.tuple(size, size), ([prefix, rest]) => {
      expectMask(masks.prefixLmCausal(prefix + rest, prefix), prefix + rest, (i, j) => j < prefix || j <= i);
    });
  });

  test('qkSparse', () => {
    holds(fc.array(fc.nat(20), { maxLength: 6 }), (cuts) => {
      cuts.sort((a, b) => a - b);
      const spans = range(cuts.length >> 1).map((index) => cuts.slice(2 * index, 2 * index + 2));
      expectMask(masks.qkSparse(20, spans), 20, (i, j) => j <= i && !spans.some(([a, b]) => a <= j && i < b));
    });
  });

  test('eviction', () => {
    holds(fc.array(size), (rows) => expectMask(masks.eviction(rows), rows.length, (i, j) => j <= i && i < rows[j]));
  });

  test('documents from lengths, offsets and ids, with padding', () => {
    holds(fc.tuple(lengths, fc.nat(3), fc.boolean()), ([parts, padding, causal]) => {
      const ids = idsOf(parts);
      const totalLength = ids.length + padding;
      const sees = (i, j) => together(ids, i, j) && (!causal || j <= i);
      const offsets = range(parts.length + 1).map((count) => idsOf(parts.slice(0, count)).length);
      const padded = BigInt64Array.from(range(totalLength), (token) => BigInt(ids[token] ?? -1));
      expectMask((causal ? masks.causalDocument : masks.document)(parts, { totalLength }), totalLength, sees);
      expectMask(masks.fromCumulativeLengths(offsets, { causal, totalLength }), totalLength, sees);
      expectMask(masks.fromDocumentIds(padded, { causal, paddingId: -1 }), totalLength, sees);
    });
  });

  test.each([true, false])('padding before and between documents, causal %s', (causal) => {
    const ids = [0, 0, 7, 7, 0, 3, 3, 3, 0];
    const sees = (i, j) => ids[i] !== 0 && ids[i] === ids[j] && (!causal || j <= i);
    expectMask(masks.fromDocumentIds(ids, { causal, paddingId: 0 }), 9, sees);
  });

  test('prefixLmDocument', () => {
    holds(fc.tuple(fc.array(fc.tuple(fc.nat(4), fc.nat(4)), { maxLength: 4 }), fc.nat(3)), ([parts, padding]) => {
      const documents = parts.map(([prefix, rest]) => ({ length: prefix + rest, prefix }));
      const ids = idsOf(documents.map(({ length }) => length));
      const halves = idsOf(parts.flat());
      const totalLength = ids.length + padding;
      const sees = (i, j) => together(ids, i, j) && (halves[j] % 2 === 0 || j <= i);
      expectMask(masks.prefixLmDocument(documents, { totalLength }), totalLength, sees);
    });
  });

  test('windowedDocument and chunkedDocument', () => {
    holds(fc.tuple(lengths, fc.integer({ min: 1, max: 7 }), fc.nat(3)), ([parts, n, padding]) => {
      const ids = idsOf(parts);
      const totalLength = ids.length + padding;
      const chunkOf = (token) => Math.floor((token - ids.indexOf(ids[token])) / n);
      const causal = (i, j) => together(ids, i, j) && j <= i;
      expectMask(masks.windowedDocument(parts, n, { totalLength }), totalLength, (i, j) => causal(i, j) && i - j < n);
      const inChunk = (i, j) => causal(i, j) && chunkOf(i) === chunkOf(j);
      expectMask(masks.chunkedDocument(parts, n, { totalLength }), totalLength, inChunk);
    });
  });

  test('bidirectionalSpans', () => {
    // A document is text, an image, another image, and text.
    const document = fc.array(fc.nat(3), { minLength: 4, maxLength: 4 });
    holds(fc.tuple(fc.array(document, { maxLength: 3 }), fc.nat(3)), ([documents, padding]) => {
      const [parts, pieces] = [documents.map((own) => idsOf(own).length), documents.flat()];
      const [ids, pieceOf] = [idsOf(parts), idsOf(pieces)];
      const isImage = (piece) => piece % 4 === 1 || piece % 4 === 2;
      const spans = range(pieces.length)
        .filter(isImage)
        .map((piece) => [piece, piece + 1].map((end) => idsOf(pieces.slice(0, end)).length));
      const totalLength = ids.length + padding;
      const sees = (i, j) => together(ids, i, j) && (j <= i || (isImage(pieceOf[i]) && pieceOf[i] === pieceOf[j]));
      expectMask(masks.bidirectionalSpans(parts, spans, { totalLength }), totalLength, sees);
    });
  });

  test('sharedQuestion', () => {
    const sample = fc.record({ question: fc.nat(4), answers: fc.array(fc.nat(3), { maxLength: 3 }) });
    holds(fc.tuple(fc.array(sample, { maxLength: 3 }), fc.nat(3)), ([samples, padding]) => {
      const parts = samples.map(({ question, answers }) => idsOf([question, ...answers]));
      const ids = idsOf(parts.map(({ length }) => length));
      const part = parts.flat();
      const totalLength = ids.length + padding;
      const sees = (i, j) => j <= i && together(ids, i, j) && (part[j] === 0 || part[j] === part[i]);
      expectMask(masks.sharedQuestion(samples, { totalLength }), totalLength, sees);
    });
  });

  test('causalBlockwise', () => {
    holds(lengths, (parts) => {
      const ids = idsOf(parts);
      const sees = (i, j) => j <= i && (ids[i] === ids[j] || ids[i] === parts.length - 1);
      expectMask(masks.causalBlockwise(parts), ids.length, sees);
    });
  });
});

describe('joining', () => {
  const triples = fc
    .tuple(oneOrTwo, oneOrTwo, fc.nat(8), fc.nat(8))
    .chain((shape) => fc.array(maskOfSize(...shape), { minLength: 1, maxLength: 3 }));

  test('batch keeps each item, whatever the formats', () => {
    holds(triples, (items) => {
      const joined = masks.batch(items.map(({ mask }) => mask));
      expect(denseOf(joined)).toEqual(items.flatMap(({ mask, sees }) => tableOf(mask, sees)));
      expect(joined.causal).toBe(items.every(({ mask }) => mask.causal));
      expect([...joined.canonical()]).toEqual(items.flatMap(({ mask }) => [...mask.canonical()]));
    });
  });

  test('perHead interleaves the items within each batch item', () => {
    holds(triples, (items) => {
      const { batch, heads } = items[0].mask;
      const expected = range(batch).flatMap((b) =>
        items.flatMap(({ mask, sees }) => tableOf(mask, sees).slice(b * heads, (b + 1) * heads)),
      );
      expect(denseOf(masks.perHead(items.map(({ mask }) => mask)))).toEqual(expected);
    });
  });
});

describe('fromDense', () => {
  test('recovers any mask of two intervals', () => {
    holds(anyMask, ({ mask, sees }) => {
      const table = tableOf(mask, sees);
      const shape = [mask.batch, mask.heads, mask.queryLength, mask.keyLength];
      expect(denseOf(masks.fromDense(table.flat(2), shape))).toEqual(table);
    });
  });

  test.each([
    masks.causalDocument([13, 30, 9], { totalLength: 64 }),
    masks.document([13, 30, 21]),
    masks.globalWindow(64, { global: 3, left: 6, right: 9 }),
    masks.causalBlockwise([13, 30, 21]),
  ])('skips the tiles that the builder does (%#)', (mask) => {
    const skipped = (of) => classifyTiles(of, { tileRows: 4, tileKeys: 4 }).counts.skipped;
    expect(skipped(masks.fromDense(Uint8Array.from(denseOf(mask).flat(2)), [64, 64]))).toBe(skipped(mask));
  });
});

test.each([
  [
    'INVALID_MASK',
    /key 1 is hidden from 3 runs.*row 4/,
    () => masks.fromDense([1, 0, 0, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 0], [5, 3]),
  ],
  ['INVALID_MASK', /got -Infinity/, () => masks.fromDense([0, -Infinity], [1, 2])],
  ['INVALID_MASK', /document 1 starts again at ids\[3\]/, () => masks.fromDocumentIds([1, 1, 2, 1])],
  ['INVALID_ARGUMENT', /ids\[1\].*got NaN/, () => masks.fromDocumentIds([1, Number.NaN])],
  ['INVALID_ARGUMENT', /lengths\[1\].*got -2/, () => masks.causalDocument([1, -2])],
  ['INVALID_ARGUMENT', /lengths must be an array or a typed array, got 8/, () => masks.causalDocument(8)],
  [
    'INVALID_ARGUMENT',
    /totalLength must be at least the documents' 5 tokens/,
    () => masks.document([2, 3], { totalLength: 4 }),
  ],
  ['INVALID_ARGUMENT', /offsets\[0\] must be 0/, () => masks.fromCumulativeLengths([3, 8])],
  ['INVALID_ARGUMENT', /offsets\[2\].*at least 5/, () => masks.fromCumulativeLengths([0, 5, 4])],
  [
    'INVALID_ARGUMENT',
    /start of spans\[1\]/,
    () =>
      masks.qkSparse(8, [
        [0, 4],
        [3, 6],
      ]),
  ],
  ['INVALID_ARGUMENT', /documents\[0\].prefix/, () => masks.prefixLmDocument([{ length: 2, prefix: 3 }])],
  ['INVALID_ARGUMENT', /window must be/, () => masks.windowedDocument([4], 0)],
  ['INVALID_ARGUMENT', /chunkSize must be/, () => masks.chunkedDocument([4], 1.5)],
  ['INVALID_ARGUMENT', /spans\[0\] must be within one document/, () => masks.bidirectionalSpans([4, 4], [[3, 5]])],
  ['INVALID_ARGUMENT', /end of spans\[0\]/, () => masks.bidirectionalSpans([4], [[3, 5]], { totalLength: 8 })],
  ['INVALID_ARGUMENT', /samples\[0\].question/, () => masks.sharedQuestion([null])],
  ['INVALID_SHAPE', /items\[1\].queryLength must be 4/, () => masks.batch([masks.causal(4), masks.causal(5)])],
  ['INVALID_ARGUMENT', /items\[0\] must be a Mask/, () => masks.batch([[1, 2]])],
  ['TOO_LARGE', /sum of the lengths/, () => masks.causalDocument([2 ** 28, 1])],
])('%s: %s', (code, message, call) => {
  expect(thrownBy(call)).toMatchObject({ code, message: expect.stringMatching(message) });
});
