import { type Runs, unite } from '../needs.js';

/** A run of key chunks that query chunk `chunk` needs. */
export interface Need {
  readonly chunk: number;
  readonly start: number;
  readonly end: number;
}

/**
 * Each chunk's needs, with the chunk itself added. The union over a rank is then what the rank holds or fetches, and
 * its remote chunks are that union less its own count, whoever owns them.
 */
export function reachOf(needs: readonly Runs[]): Need[][] {
  return needs.map((runs, chunk) => {
    const edges = unite([...runs, chunk, chunk + 1]);
    return Array.from({ length: edges.length / 2 }, (_, at) => ({
      chunk,
      start: edges[2 * at],
      end: edges[2 * at + 1],
    }));
  });
}

/** The key chunks that one rank needs, kept so that a swap is priced in one pass over its runs. */
export class Footprint {
  readonly #reach: readonly Need[][];
  /** The runs of all its chunks, by ascending start. */
  readonly #runs: Need[];
  readonly #count: number;
  /** The chunks that it needs from other ranks. */
  remote: number;

  constructor(reach: readonly Need[][], chunks: readonly number[]) {
    this.#reach = reach;
    this.#runs = chunks.flatMap((chunk) => reach[chunk]).sort((a, b) => a.start - b.start);
    this.#count = chunks.length;
    this.remote = chunks.length === 0 ? 0 : this.remoteAfterSwap(chunks[0], chunks[0]);
  }

  /** The chunks that it holds or needs. */
  runs(): Runs {
    return unite(this.#runs.flatMap(({ start, end }) => [start, end]));
  }

  /** What `remote` would be with chunk `added` in place of `removed`. The empty list `union` gets what `runs` would. */
  remoteAfterSwap(removed: number, added: number, union?: number[]): number {
    const held = this.#runs;
    const extra = this.#reach[added];
    let covered = 0;
    let reached = 0;
    for (let i = 0, j = 0; i < held.length || j < extra.length; ) {
      const isHeld = j === extra.length || (i < held.length && held[i].start <= extra[j].start);
      const { chunk, start, end } = isHeld ? held[i++] : extra[j++];
      if (end <= reached || (isHeld && chunk === removed)) continue;
      covered += end - Math.max(start, reached);
      if (union && union.length > 0 && start <= reached) union[union.length - 1] = end;
      else union?.push(start, end);
      reached = end;
    }
    return covered - this.#count;
  }

  /** Makes the swap that `remoteAfterSwap` priced at `remote`. */
  swap(removed: number, added: number, remote: number): void {
    const runs = this.#runs;
    let size = 0;
    for (const run of runs) if (run.chunk !== removed) runs[size++] = run;
    for (const run of this.#reach[added]) {
      let at = size++;
      for (; at > 0 && runs[at - 1].start > run.start; at--) runs[at] = runs[at - 1];
      runs[at] = run;
    }
    if (runs.length !== size) runs.length = size;
    this.remote = remote;
  }
}
