// A file is the header's length as a u64, the header as JSON, and then every tensor's bytes with no gap.
import type { Shape } from '@wgops/core';
import { describeValue, formatShape, sizeOf } from '@wgops/core/internal';
import { STORED_TYPES } from './dtypes.js';
import { identify, SIGNATURE_BYTES } from './identify.js';
import { formatError, isRecord, type Source } from './source.js';

/** The header's one key that names no tensor. */
export const METADATA_KEY = '__metadata__';
export const LENGTH_BYTES = 8;
/** The reference library's limit. */
export const MAX_HEADER_BYTES = 100_000_000;
const OPEN_BRACE = 0x7b;

/** Where a tensor is. */
export interface StoredTensor {
  readonly source: Source;
  readonly name: string;
  readonly storedAs: string;
  readonly shape: Shape;
  /** From the start of the file. */
  readonly offset: number;
  readonly byteLength: number;
}

/** A header that agrees with itself and with the size of its file. */
export interface Header {
  /** In the order of their bytes. */
  readonly tensors: readonly StoredTensor[];
  readonly metadata: Readonly<Record<string, string>>;
}

/** Makes the error for a problem of the file that is being read. */
type Refuse = (problem: string) => Error;

/** Reads and checks a file's header, and nothing after it. */
export async function readHeader(operator: string, source: Source): Promise<Header> {
  const refuse: Refuse = (problem) => formatError(operator, source.name, problem);
  const length = await readHeaderLength(source, refuse);
  const { [METADATA_KEY]: metadata, ...entries } = parseJson(await source.read(LENGTH_BYTES, length), refuse);
  const dataStart = LENGTH_BYTES + length;
  const tensors = Object.entries(entries)
    .map(([name, entry]) => checkEntry(source, dataStart, name, entry, refuse))
    .sort((a, b) => a.offset - b.offset || a.byteLength - b.byteLength);
  checkCoverage(tensors, dataStart, source.size, refuse);
  return { tensors, metadata: checkMetadata(metadata ?? {}, refuse) };
}

async function readHeaderLength(source: Source, refuse: Refuse): Promise<number> {
  const start = await source.read(0, Math.min(source.size, SIGNATURE_BYTES));
  if (start.byteLength === 0) throw refuse('is empty');
  if (start.byteLength < LENGTH_BYTES) throw refuse(`is truncated: it has only ${start.byteLength} bytes`);
  const length = new DataView(start).getBigUint64(0, true);
  const isPossible = length > 0 && length <= MAX_HEADER_BYTES;
  // A signature alone proves nothing: a header of 640 bytes starts as a pickle does.
  const bytes = new Uint8Array(start);
  const kind = isPossible && (bytes[LENGTH_BYTES] ?? OPEN_BRACE) === OPEN_BRACE ? undefined : identify(bytes);
  if (kind) throw refuse(`is not a safetensors file: it is ${kind}`);
  if (!isPossible) throw refuse(`is not a safetensors file: its header would have ${length} bytes`);
  const end = LENGTH_BYTES + Number(length);
  if (end > source.size) throw refuse(`is truncated: it has ${source.size} bytes, and its header alone needs ${end}`);
  return Number(length);
}

function parseJson(bytes: ArrayBuffer, refuse: Refuse): Record<string, unknown> {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    throw refuse(`has a header that is not JSON: ${(error as Error).message}`);
  }
  if (!isRecord(json)) throw refuse(`has ${describeValue(json)} for a header, in place of an object`);
  return json;
}

function isCounts(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((count) => Number.isSafeInteger(count) && count >= 0);
}

function checkEntry(source: Source, dataStart: number, name: string, entry: unknown, refuse: Refuse): StoredTensor {
  const invalid = (field: string, expected: string, actual: unknown): Error =>
    refuse(`is invalid: the ${field} of ${JSON.stringify(name)} must be ${expected}, got ${describeValue(actual)}`);
  if (!isRecord(entry)) throw invalid('entry', 'an object', entry);
  const { dtype, shape, data_offsets: offsets } = entry;
  if (typeof dtype !== 'string') throw invalid('dtype', 'a string', dtype);
  if (!isCounts(shape)) throw invalid('shape', 'a list of non-negative integers', shape);
  if (!isCounts(offsets) || offsets.length !== 2 || offsets[0] > offsets[1]) {
    throw invalid('data_offsets', 'a start and an end that is not before it', offsets);
  }
  const byteLength = offsets[1] - offsets[0];
  // A dtype newer than this package has no known size. It fails only when that tensor is loaded.
  const type = STORED_TYPES.get(dtype);
  const needed = type ? (sizeOf(shape) * type.bits) / 8 : byteLength;
  if (needed !== byteLength) {
    throw invalid('data_offsets', `${needed} bytes apart for ${dtype}${formatShape(shape)}`, offsets);
  }
  return { source, name, storedAs: dtype, shape: Object.freeze(shape), offset: dataStart + offsets[0], byteLength };
}

/** Throws unless every byte after the header belongs to exactly one tensor. */
function checkCoverage(tensors: readonly StoredTensor[], dataStart: number, size: number, refuse: Refuse): void {
  let end = dataStart;
  let previous = 'the header';
  for (const { name, offset, byteLength } of tensors) {
    const current = JSON.stringify(name);
    if (offset < end) throw refuse(`is invalid: ${current} overlaps ${previous}`);
    if (offset > end) throw refuse(`is invalid: it has a hole of ${offset - end} bytes before ${current}`);
    end += byteLength;
    previous = current;
  }
  if (end > size) throw refuse(`is truncated: it has ${size} bytes, and its tensors need ${end}`);
  if (end < size) throw refuse(`is invalid: it has ${size - end} bytes after ${previous} that belong to no tensor`);
}

function checkMetadata(metadata: unknown, refuse: Refuse): Record<string, string> {
  if (!isRecord(metadata)) throw refuse(`is invalid: its metadata must be an object, got ${describeValue(metadata)}`);
  for (const [key, value] of Object.entries(metadata)) {
    if (typeof value === 'string') continue;
    throw refuse(`is invalid: ${JSON.stringify(key)} in its metadata must be a string, got ${describeValue(value)}`);
  }
  return metadata as Record<string, string>;
}
