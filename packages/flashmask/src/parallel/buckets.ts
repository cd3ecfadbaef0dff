// A tree's tensors travel in buckets, so that many small ones make one message and a large one needs little room. A bucket
// is cut into a slice for each rank. Each rank first gets its slice, summed over the ranks that contribute, and then
// sends that to all. So a rank moves about twice the tree's bytes, however many ranks there are.
import { type DType, stopGradient, type Tensor } from '@wgops/core';
import { elementBytes } from '@wgops/core/internal';
import { type Collective, Exchange, inTurn } from './collective.js';
import { Route, type Side } from './route.js';
import { type Piece, splice } from './splice.js';

/** A slice is a multiple of 16 bytes. */
const SLICE_WORDS = 4;

interface Bucket {
  readonly dtype: DType;
  /** Each with the number of its tensor. */
  readonly pieces: (Piece & { readonly index: number })[];
  words: number;
}

/** Fills buckets in the tensors' order, with one open for each dtype. */
function bucketsOf(tensors: readonly Tensor[], capacity: number, dtypeOf: (tensor: Tensor) => DType): Bucket[] {
  const buckets: Bucket[] = [];
  for (const [index, source] of tensors.entries()) {
    const [dtype, words] = [dtypeOf(source), source.byteLength / 4];
    for (let start = 0; start < words; ) {
      const open = buckets.findLast((bucket) => bucket.dtype === dtype);
      const bucket = open && open.words < capacity ? open : { dtype, pieces: [], words: 0 };
      if (bucket !== open) buckets.push(bucket);
      const length = Math.min(words - start, capacity - bucket.words);
      bucket.pieces.push({ source, start, length, index });
      bucket.words += length;
      start += length;
    }
  }
  return buckets;
}

/** From the buckets of the `contributes` ranks to the sum of this rank's slices. */
function scatterRoute({ rank, size }: Collective['communicator'], contributes: (rank: number) => boolean): Route {
  const ranks = Array.from({ length: size }, (_, peer) => peer);
  const slices: Side = { rows: size, byRank: ranks.map((peer) => (contributes(rank) ? [peer] : [])) };
  return new Route(rank, slices, { rows: 1, byRank: ranks.map((peer) => (contributes(peer) ? [0] : [])) });
}

/** Puts tensors together again as their buckets come back. */
class Assembly {
  readonly whole: Tensor[] = [];
  /** What has come of each tensor. */
  private readonly parts: Piece[][] = [];

  constructor(private readonly operator: string) {}

  /** Takes over `filled`, a bucket's result. */
  add({ pieces }: Bucket, filled: Tensor): void {
    let offset = 0;
    for (const { source: model, start, length, index } of pieces) {
      // Each piece has a handle of its own, so a bucket lives until the last of its tensors is whole.
      const parts = [...(this.parts[index] ?? []), { source: stopGradient(filled), start: offset, length }];
      offset += length;
      this.parts[index] = parts;
      if (4 * (start + length) < model.byteLength) continue;
      this.whole[index] = splice(this.operator, parts, { shape: model.shape, dtype: model.dtype });
      for (const { source } of parts) source.dispose();
    }
    filled.dispose();
  }
}

/** Gives every rank the sum of all ranks' `tensors`; or with a `root`, the bits of that rank's. Not all may be empty. */
export function spread(call: Collective, tensors: Tensor[], bucketBytes: number, root?: number): Promise<Tensor[]> {
  const { operator, communicator, context } = call;
  const { size } = communicator;
  const unit = SLICE_WORDS * size;
  const capacity = unit * Math.max(1, Math.floor(bucketBytes / 4 / unit));
  const buckets = bucketsOf(tensors, capacity, ({ dtype }) => (root === undefined ? dtype : 'u32'));
  const scatter = scatterRoute(communicator, (rank) => root === undefined || rank === root);
  const gather = scatterRoute(communicator, () => true).reversed;

  const fill = ({ pieces, words, dtype }: Bucket): Tensor => {
    const sliceBytes = 4 * SLICE_WORDS * Math.ceil(words / unit);
    return splice(operator, pieces, { shape: [size, sliceBytes / elementBytes(dtype)], dtype });
  };

  return context.scopeAsync((scope) =>
    inTurn(communicator, async () => {
      const assembly = new Assembly(operator);
      const assemble = (at: number, filled: Tensor): void => scope.run(() => assembly.add(buckets[at], filled));
      let last: Exchange | undefined;
      // What one exchange brings is unpacked as the next loads, where a failure still reaches the other ranks.
      const step = (route: Route, load: (arrived?: Tensor) => Tensor): Promise<void> => {
        const previous = last;
        const terms = previous ? { ...call, details: undefined } : call;
        last = new Exchange(terms, () => [{ x: load(previous?.unpack()[0]), axis: 0, route }]);
        previous?.dispose();
        return last.trade();
      };
      try {
        for (const [at, bucket] of buckets.entries()) {
          await step(scatter, (filled) => {
            if (filled) assemble(at - 1, filled);
            return fill(bucket);
          });
          await step(gather, (slice) => slice as Tensor);
        }
        return scope.run(() => {
          assemble(buckets.length - 1, (last as Exchange).unpack()[0]);
          return tensors.map(({ shape, dtype }, index) => assembly.whole[index] ?? context.zeros(shape, dtype));
        });
      } finally {
        last?.dispose();
      }
    }),
  );
}
