import type { Mask } from '@wgops/mask';
import { ascending, type Chunking, chunkCount, range } from './chunks.js';
import { planesOf } from './scores.js';

/** A set of chunks as ascending runs that do not touch: `start, end, start, end, …`. */
export type Runs = readonly number[];

/** The union of any runs, which may overlap and come in any order. */
export function unite(edges: readonly number[]): Runs {
  const order = range(edges.length / 2).sort((a, b) => edges[2 * a] - edges[2 * b]);
  const runs: number[] = [];
  for (const index of order) {
    const last = runs.length - 1;
    if (last >= 0 && edges[2 * index] <= runs[last]) runs[last] = Math.max(runs[last], edges[2 * index + 1]);
    else runs.push(edges[2 * index], edges[2 * index + 1]);
  }
  return runs;
}

/** Calls `visit` for each chunk of `runs`. */
export function forEachChunk(runs: Runs, visit: (chunk: number) => void): void {
  for (let at = 0; at < runs.length; at += 2) {
    for (let chunk = runs[at]; chunk < runs[at + 1]; chunk++) visit(chunk);
  }
}

/** A key has up to three visible runs, and its neighbour's are mostly the same once rounded to chunks. */
const RECENT_EDGES = 6;

/** For each key chunk, the query chunks that see any of it. */
function readersOf(mask: Mask, chunking: Chunking): Runs[] {
  const { chunkSize } = chunking;
  const readers = Array.from({ length: chunkCount(chunking) }, (): number[] => []);
  const addRun = (key: number, startRow: number, endRow: number): void => {
    const edges = readers[Math.floor(key / chunkSize)];
    for (let at = edges.length - 2; at >= 0 && at >= edges.length - RECENT_EDGES; at -= 2) {
      if (edges[at] * chunkSize <= startRow && endRow <= edges[at + 1] * chunkSize) return;
    }
    edges.push(Math.floor(startRow / chunkSize), Math.ceil(endRow / chunkSize));
  };
  for (const plane of planesOf(mask)) mask.forEachVisibleRun(addRun, plane);
  return readers.map(unite);
}

/** For each query chunk, the key chunks in which it sees at least one element. */
export function needsOf(mask: Mask, chunking: Chunking): Runs[] {
  const readers = readersOf(mask, chunking);
  const needs = readers.map((): number[] => []);
  // A query chunk's run starts or ends at a key chunk exactly if it reads one of that chunk and the one before. Those
  // are the runs of the two sets' merged edges, so a causal mask takes N steps here and not N².
  for (let keyChunk = 0; keyChunk <= readers.length; keyChunk++) {
    const changed = [...(readers[keyChunk - 1] ?? []), ...(readers[keyChunk] ?? [])].sort(ascending);
    forEachChunk(changed, (chunk) => needs[chunk].push(keyChunk));
  }
  return needs;
}

/** The key chunks that any chunk of `bucket` needs. */
export function needsOfBucket(needs: readonly Runs[], bucket: readonly number[]): Runs {
  return unite(bucket.flatMap((chunk) => needs[chunk]));
}
