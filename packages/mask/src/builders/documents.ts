import { WgopsError } from '@wgops/core';
import { argumentError, checkBoolean, checkInteger, checkList, checkOptions } from '@wgops/core/internal';
import type { Mask } from '../mask.js';
import { checkLength, checkSpans, type IntegerList, readLengths, type Spans } from './arguments.js';
import { fillPairs, squareMask } from './records.js';

/** Options of the masks over packed documents. */
export interface PackingOptions {
  /** The length of the sequence, if it goes on past the last document. The padding neither sees nor is seen. */
  readonly totalLength?: number;
}

/** Options of `masks.fromCumulativeLengths`. */
export interface CumulativeLengthOptions extends PackingOptions {
  /** Whether attention within a document is causal; false by default. */
  readonly causal?: boolean;
}

/** Options of `masks.fromDocumentIds`. */
export interface DocumentIdOptions {
  /** Whether attention within a document is causal; false by default. */
  readonly causal?: boolean;
  /** The id of tokens that neither see nor are seen. They may stand anywhere between documents. */
  readonly paddingId?: number;
}

/** A document of `masks.prefixLmDocument`. */
export interface PrefixDocument {
  /** Its number of tokens, the prefix included. */
  readonly length: number;
  /** How many of its first tokens the whole document sees. */
  readonly prefix: number;
}

/** A sample of `masks.sharedQuestion`: a question, followed by its answers. */
export interface QuestionSample {
  /** The length of the question. */
  readonly question: number;
  /** The length of each answer. */
  readonly answers: IntegerList;
}

const sum = (lengths: readonly number[]): number => lengths.reduce((total, length) => total + length, 0);

/** The length of a sequence whose documents take `used` tokens. */
function paddedLength(operator: string, used: number, { totalLength = used }: PackingOptions): number {
  checkLength(operator, 'the sum of the lengths', used);
  checkLength(operator, 'totalLength', totalLength);
  if (totalLength >= used) return totalLength;
  throw argumentError(
    'INVALID_ARGUMENT',
    operator,
    'totalLength',
    `at least the documents' ${used} tokens`,
    totalLength,
  );
}

/** Lays documents and padding end to end. */
class Packer {
  readonly #records: Int32Array;
  readonly #length: number;
  readonly #causal: boolean;
  #start = 0;

  constructor(length: number, causal: boolean) {
    this.#records = new Int32Array(causal ? length : 2 * length);
    this.#length = length;
    this.#causal = causal;
  }

  /** Appends a document. If the mask is not causal, only the tokens past the document's `prefix` are. */
  add(length: number, prefix: number = length): void {
    const start = this.#start;
    this.#append(length, start + length, start);
    for (let key = start + prefix; key < start + length; key++) this.#records[2 * key + 1] = key;
  }

  /** Lets tokens see one another, in a mask that is not causal. False if they are not of one document. */
  join(start: number, end: number): boolean {
    for (let key = start; key < end; key++) this.#records[2 * key + 1] = start;
    return start === end || end <= this.#records[2 * start];
  }

  /** Appends tokens that no row sees. Their own rows lie outside every document, so they see nothing either. */
  pad(length: number): void {
    this.#append(length, this.#start, this.#length);
  }

  /** Pads the rest of the sequence and gives the mask. */
  finish(): Mask {
    this.pad(this.#length - this.#start);
    return squareMask(this.#records, this.#causal ? 1 : 2, this.#causal);
  }

  #append(length: number, hiddenFrom: number, hiddenBefore: number): void {
    const end = this.#start + length;
    if (this.#causal) this.#records.fill(hiddenFrom, this.#start, end);
    else fillPairs(this.#records, this.#start, end, hiddenFrom, hiddenBefore);
    this.#start = end;
  }
}

function pack(operator: string, lengths: readonly number[], causal: boolean, options: PackingOptions): Mask {
  const packer = new Packer(paddedLength(operator, sum(lengths), options), causal);
  for (const length of lengths) packer.add(length);
  return packer.finish();
}

/**
 * Packed documents in which a token sees itself and the earlier tokens of its document.
 *
 * @example
 * ```ts
 * const mask = masks.causalDocument([2, 3]);
 * console.log(mask.countVisible()); // 9
 * ```
 */
export function causalDocument(lengths: IntegerList, options: PackingOptions = {}): Mask {
  const operator = 'masks.causalDocument';
  checkOptions(operator, options, ['totalLength']);
  return pack(operator, readLengths(operator, 'lengths', lengths), true, options);
}

/**
 * Packed documents in which a token sees all of its document.
 *
 * @example
 * ```ts
 * const mask = masks.document([2, 3]);
 * console.log(mask.countVisible()); // 13
 * ```
 */
export function document(lengths: IntegerList, options: PackingOptions = {}): Mask {
  const operator = 'masks.document';
  checkOptions(operator, options, ['totalLength']);
  return pack(operator, readLengths(operator, 'lengths', lengths), false, options);
}

/** Causal documents, in which a key is also hidden from the row `until(key)` on. Both count from the document's start. */
function packUntil(
  operator: string,
  given: IntegerList,
  options: PackingOptions,
  until: (key: number) => number,
): Mask {
  checkOptions(operator, options, ['totalLength']);
  const lengths = readLengths(operator, 'lengths', given);
  const records = new Int32Array(paddedLength(operator, sum(lengths), options));
  let start = 0;
  for (const length of lengths) {
    for (let key = 0; key < length; key++) records[start + key] = start + Math.min(until(key), length);
    start += length;
  }
  return squareMask(records.fill(start, start), 1, true);
}

/**
 * Packed documents in which a token sees the `window` tokens of its document that end with itself.
 *
 * @example
 * ```ts
 * const mask = masks.windowedDocument([2, 3], 2);
 * console.log(mask.countVisible()); // 8
 * ```
 */
export function windowedDocument(lengths: IntegerList, window: number, options: PackingOptions = {}): Mask {
  checkInteger('masks.windowedDocument', 'window', window, 1);
  return packUntil('masks.windowedDocument', lengths, options, (key) => key + window);
}

/**
 * Packed documents, each cut into chunks from its start. A token sees itself and the earlier tokens of its chunk.
 *
 * @example
 * ```ts
 * const mask = masks.chunkedDocument([2, 3], 2);
 * console.log(mask.countVisible()); // 7
 * ```
 */
export function chunkedDocument(lengths: IntegerList, chunkSize: number, options: PackingOptions = {}): Mask {
  checkInteger('masks.chunkedDocument', 'chunkSize', chunkSize, 1);
  return packUntil('masks.chunkedDocument', lengths, options, (key) => key - (key % chunkSize) + chunkSize);
}

/**
 * Causal documents, except that the tokens of a span all see one another, as those of an image do.
 * @param spans Positions in the whole sequence. Each span lies within one document.
 *
 * @example
 * ```ts
 * const mask = masks.bidirectionalSpans([4], [[1, 3]]);
 * console.log(mask.countVisible()); // 11
 * ```
 */
export function bidirectionalSpans(lengths: IntegerList, spans: Spans, options: PackingOptions = {}): Mask {
  const operator = 'masks.bidirectionalSpans';
  checkOptions(operator, options, ['totalLength']);
  const documents = readLengths(operator, 'lengths', lengths);
  const packer = new Packer(paddedLength(operator, sum(documents), options), false);
  checkSpans(operator, spans, sum(documents));
  for (const length of documents) packer.add(length, 0);
  for (const [index, [start, end]] of spans.entries()) {
    if (packer.join(start, end)) continue;
    throw argumentError('INVALID_ARGUMENT', operator, `spans[${index}]`, 'within one document', spans[index]);
  }
  return packer.finish();
}

/**
 * Packed documents given by their boundaries, FlashAttention's `cu_seqlens`: `[0, 3, 8]` means lengths 3 and 5.
 *
 * @example
 * ```ts
 * const mask = masks.fromCumulativeLengths([0, 2, 5], { causal: true });
 * console.log(mask.countVisible()); // 9
 * ```
 */
export function fromCumulativeLengths(offsets: IntegerList, options: CumulativeLengthOptions = {}): Mask {
  const operator = 'masks.fromCumulativeLengths';
  checkOptions(operator, options, ['causal', 'totalLength']);
  const { causal = false } = options;
  checkBoolean(operator, 'causal', causal);
  const bounds = readLengths(operator, 'offsets', offsets);
  if (bounds[0] !== 0) throw argumentError('INVALID_ARGUMENT', operator, 'offsets[0]', '0', bounds[0]);
  const lengths = bounds.slice(1).map((end, index) => {
    checkInteger(operator, `offsets[${index + 1}]`, end, bounds[index]);
    return end - bounds[index];
  });
  return pack(operator, lengths, causal, options);
}

/**
 * Packed documents given by each token's document id. The tokens of a document must be adjacent.
 *
 * @example
 * ```ts
 * const mask = masks.fromDocumentIds([0, 0, 1, 1, 1]);
 * console.log(mask.countVisible()); // 13
 * ```
 */
export function fromDocumentIds(ids: IntegerList, options: DocumentIdOptions = {}): Mask {
  const operator = 'masks.fromDocumentIds';
  checkOptions(operator, options, ['causal', 'paddingId']);
  const { causal = false, paddingId } = options;
  checkBoolean(operator, 'causal', causal);
  if (paddingId !== undefined) checkInteger(operator, 'paddingId', paddingId, Number.MIN_SAFE_INTEGER);
  checkList(operator, 'ids', ids);
  checkLength(operator, 'ids.length', ids.length);

  const packer = new Packer(ids.length, causal);
  const seen = new Set<number | bigint>();
  for (let start = 0, end = 0; start < ids.length; start = end) {
    const id = ids[start];
    if (typeof id !== 'bigint' && !Number.isInteger(id)) {
      throw argumentError('INVALID_ARGUMENT', operator, `ids[${start}]`, 'an integer', id);
    }
    while (end < ids.length && ids[end] === id) end++;
    if (Number(id) === paddingId) {
      packer.pad(end - start);
      continue;
    }
    if (seen.has(id)) {
      const detail = `document ${id} starts again at ids[${start}]; the tokens of a document must be adjacent`;
      throw new WgopsError('INVALID_MASK', operator, detail);
    }
    seen.add(id);
    packer.add(end - start);
  }
  return packer.finish();
}

/**
 * Packed documents in which a token sees its document's prefix, and the rest of the document causally.
 *
 * @example
 * ```ts
 * const mask = masks.prefixLmDocument([{ length: 3, prefix: 2 }, { length: 2, prefix: 1 }]);
 * console.log(mask.countVisible()); // 10
 * ```
 */
export function prefixLmDocument(documents: readonly PrefixDocument[], options: PackingOptions = {}): Mask {
  const operator = 'masks.prefixLmDocument';
  checkOptions(operator, options, ['totalLength']);
  checkList(operator, 'documents', documents);
  const lengths = Array.from(documents, (item, index) => {
    checkLength(operator, `documents[${index}].length`, item?.length);
    checkInteger(operator, `documents[${index}].prefix`, item.prefix, 0, item.length);
    return item.length;
  });
  const packer = new Packer(paddedLength(operator, sum(lengths), options), false);
  for (const { length, prefix } of documents) packer.add(length, prefix);
  return packer.finish();
}

/**
 * Packed samples whose answers each see the question and themselves, causally, as in reward modelling and DPO.
 *
 * @example
 * ```ts
 * const mask = masks.sharedQuestion([{ question: 2, answers: [1, 1] }]);
 * console.log(mask.countVisible()); // 9
 * ```
 */
export function sharedQuestion(samples: readonly QuestionSample[], options: PackingOptions = {}): Mask {
  const operator = 'masks.sharedQuestion';
  checkOptions(operator, options, ['totalLength']);
  checkList(operator, 'samples', samples);
  const sampleParts = Array.from(samples, (sample, index) => {
    checkLength(operator, `samples[${index}].question`, sample?.question);
    return [sample.question, ...readLengths(operator, `samples[${index}].answers`, sample.answers)];
  });
  const used = sum(sampleParts.map(sum));
  const records = new Int32Array(paddedLength(operator, used, options)).fill(used, used);
  let start = 0;
  for (const parts of sampleParts) {
    const sampleEnd = start + sum(parts);
    parts.forEach((length, part) => {
      records.fill(part === 0 ? sampleEnd : start + length, start, start + length);
      start += length;
    });
  }
  return squareMask(records, 1, true);
}

/**
 * Causal blocks that see only themselves, except the last, which sees them all, as in in-context learning.
 *
 * @example
 * ```ts
 * const mask = masks.causalBlockwise([2, 1, 1]);
 * console.log(mask.countVisible()); // 8
 * ```
 */
export function causalBlockwise(lengths: IntegerList): Mask {
  const operator = 'masks.causalBlockwise';
  const blocks = readLengths(operator, 'lengths', lengths);
  const length = paddedLength(operator, sum(blocks), {});
  const lastStart = length - (blocks.pop() ?? 0);
  const records = new Int32Array(2 * length).fill(length, 2 * lastStart);
  let start = 0;
  for (const block of blocks) {
    fillPairs(records, start, start + block, start + block, lastStart);
    start += block;
  }
  return squareMask(records, 2, true);
}
