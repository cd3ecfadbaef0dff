import { WgopsError } from '@wgops/core';
import { checkInteger } from '@wgops/core/internal';

/** How a sequence is cut. Only the last chunk may be short. */
export interface Chunking {
  /** The number of tokens. */
  readonly length: number;
  /** Tokens in a chunk. */
  readonly chunkSize: number;
}

/** Each rank's chunk ids. */
export type Buckets = readonly (readonly number[])[];

const MAX_CHUNKS = 2 ** 20;
const MAX_RANKS = 2 ** 16;

/** The side of the attention kernels' tiles. */
export const TILE = 128;

/** Enough for `refined` to reach the lower bound; more would only scatter documents further. */
const CHUNKS_PER_RANK = 16;

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const max = (values: readonly number[]): number => values.reduce((most, value) => Math.max(most, value), 0);
export const ascending = (a: number, b: number): number => a - b;

/** The first index of a sorted list at which `isBefore` fails, by binary search. */
export function partitionPoint<T>(items: readonly T[], isBefore: (item: T) => boolean): number {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function chunkCount({ length, chunkSize }: Chunking): number {
  return Math.ceil(length / chunkSize);
}

/** The number of tokens in the chunks from `first` up to `end`. */
export function tokensIn({ length, chunkSize }: Chunking, first: number, end: number = first + 1): number {
  return Math.min(end * chunkSize, length) - first * chunkSize;
}

/** The tokens of `chunks`, one chunk after another. */
export function tokensOf(chunking: Chunking, chunks: readonly number[]): Int32Array {
  const tokens = new Int32Array(sum(chunks.map((chunk) => tokensIn(chunking, chunk))));
  let at = 0;
  for (const chunk of chunks) {
    const start = chunk * chunking.chunkSize;
    const end = start + tokensIn(chunking, chunk);
    for (let token = start; token < end; token++) tokens[at++] = token;
  }
  return tokens;
}

/** The rank of each chunk. */
export function ownersOf(buckets: Buckets): number[] {
  const owners = new Array<number>(sum(buckets.map((bucket) => bucket.length))).fill(0);
  buckets.forEach((bucket, rank) => {
    for (const chunk of bucket) owners[chunk] = rank;
  });
  return owners;
}

/** Whether `buckets` hold each of `count` chunks once, in ascending order within a bucket. */
export function isPartition(buckets: unknown, count: number): buckets is Buckets {
  if (!Array.isArray(buckets) || buckets.length === 0 || !buckets.every(Array.isArray)) return false;
  const chunks: number[] = buckets.flat().sort(ascending);
  return (
    chunks.length === count &&
    chunks.every((chunk, index) => chunk === index) &&
    buckets.every((bucket) => bucket.every((chunk, index) => index === 0 || bucket[index - 1] < chunk))
  );
}

function powerOfTwoBelow(value: number): number {
  return value < 1 ? 1 : 2 ** (31 - Math.clz32(value));
}

/** Many chunks a rank, but whole tiles as long as a rank still gets the two that head-tail needs. */
export function defaultChunkSize(length: number, ranks: number): number {
  const share = length / ranks;
  return Math.max(powerOfTwoBelow(share / CHUNKS_PER_RANK), Math.min(TILE, powerOfTwoBelow(share / 2)));
}

export function checkRanks(operator: string, ranks: unknown): asserts ranks is number {
  checkInteger(operator, 'ranks', ranks, 1);
  if (ranks > MAX_RANKS)
    throw new WgopsError('TOO_LARGE', operator, `ranks is ${ranks}, and the limit is ${MAX_RANKS}`);
}

export function checkChunkCount(operator: string, count: number): void {
  if (count <= MAX_CHUNKS) return;
  const detail = `there would be ${count} chunks, and the limit is ${MAX_CHUNKS}; use a larger chunk size`;
  throw new WgopsError('TOO_LARGE', operator, detail);
}
