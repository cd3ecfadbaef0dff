// A plan is all that the kernels know of a mask, in one u32 tensor because bindings are scarce. It is the same on
// every back end. Its sections, each starting on a multiple of four words:
//
//   records    [mask planes, keys, 4]          the canonical form
//   bounds     [mask planes, key tiles, 8]     its extremes over each key tile
//   lists      [slices, tiles, list words]     for each side: a tile's block list, of what it meets on the other
//   order      [slices, tiles]                 for each side: its tiles, the one with the most work first
//   positions  [queries], [keys]               if given: where dropout and ALiBi take the rows and keys to be
//   extras     see `extend.ts`                 if a call has them: its slopes, sinks, key lengths and block table
//
// A slice is one batch item and head of the mask and the block mask together. A block list is the number of rows
// in the tiles that it visits, its mask plane, the visible range of each sub-tile (see `visible.ts`), and then runs of
// tiles of one kind, each as `first tile << 2 | kind`. A run ends where the next begins, and unused slots hold the number
// of tiles, shifted likewise.

/** Rows and keys in a tile, and in a block of a block mask. */
export const TILE = 128;

/** Sub-tiles in a tile, and rows in a sub-tile. */
export const SUBTILES = 4;
export const SUBTILE = 32;

/** Words in a block list before its visible ranges, and before its runs. */
export const LIST_RANGES = 2;
export const LIST_HEADER = 10;

/**
 * The kind of a list's last run when its runs do not fit. Its tiles are classified one by one as they come, from the
 * bounds, so hidden ones are still not visited. This is what keeps a plan linear in the length for every mask.
 */
export const MIXED = 3;

/** Tiles are ordered by their work in units of this many rows. Ties stay in order, so neighbours share cached rows. */
export const WORK_UNIT = 1024;

/** Runs in a list. A key tile has at most nine, and a row tile of any usual mask a handful. */
const RUN_SLOTS = 62;

/** Which rows are resident in a workgroup. The other side streams past. */
export type Side = 'query' | 'key';

/** One side of a plan. Offsets are in words. */
export interface SideLayout {
  /** Rows on this side. */
  readonly length: number;
  /** @internal Tiles on this side. */
  readonly tiles: number;
  /** @internal Runs that each of its block lists has room for. */
  readonly slots: number;
  /** @internal The start of its block lists. */
  readonly lists: number;
  /** @internal The start of its order. */
  readonly order: number;
  /** @internal The start of its positions, or 0 if each row's position is its index. */
  readonly positions: number;
}

/** Where a plan has a call's small tensors, in words. An offset of 0 is a tensor that the call does not have. */
export interface PlanExtras {
  /** ALiBi's slopes. */
  readonly slopes: number;
  /** From a batch item's slopes to the next one's. */
  readonly slopeStride: number;
  /** The sinks of a call with a bias, which takes their binding. */
  readonly sinks: number;
  /** Each item's number of keys. */
  readonly lengths: number;
  /** The block table. Past an item's last page it holds nothing of use. */
  readonly pages: number;
  /** The base-2 logarithm of a page's tokens. */
  readonly pageShift: number;
}

export const NO_EXTRAS: PlanExtras = { slopes: 0, slopeStride: 0, sinks: 0, lengths: 0, pages: 0, pageShift: 0 };

/**
 * The dimensions of a plan. What its words hold is between a back end's plan kernel and its attention kernels, and
 * may change in ours. There is always room for the canonical records, their bounds, and any positions.
 */
export interface PlanLayout {
  /** Batch items with a slice of their own: 1 if all share one. */
  readonly batch: number;
  /** Heads with a slice of their own. */
  readonly heads: number;
  /** @internal The start of the bounds. */
  readonly bounds: number;
  /** The query side. */
  readonly query: SideLayout;
  /** The key side. */
  readonly key: SideLayout;
  /** What one call has appended. */
  readonly extras?: PlanExtras;
  /** The length of the whole. */
  readonly words: number;
}

/** What a plan's layout follows from. */
export interface PlanShape {
  readonly lengths: Readonly<Record<Side, number>>;
  /** The batch items and heads of the records, and of the block mask if there is one. */
  readonly records: readonly number[];
  readonly blocks: readonly number[] | undefined;
  readonly hasPositions: Readonly<Record<Side, boolean>>;
}

export function otherSide(side: Side): Side {
  return side === 'query' ? 'key' : 'query';
}

/** The size of two axes taken together, one of which is shared out over the other. */
function joined(own: number, other = 1): number {
  return own === 0 || other === 0 ? 0 : Math.max(own, other);
}

export function planLayout({ lengths, records, blocks, hasPositions }: PlanShape): PlanLayout {
  let words = 0;
  const section = (length: number): number => {
    const start = words;
    words += 4 * Math.ceil(length / 4);
    return start;
  };
  const tilesOf = (side: Side): number => Math.ceil(lengths[side] / TILE);
  const [batch, heads] = [joined(records[0], blocks?.[0]), joined(records[1], blocks?.[1])];
  const planes = records[0] * records[1];
  section(planes * lengths.key * 4);
  const bounds = section(planes * tilesOf('key') * 8);
  const [query, key] = (['query', 'key'] as const).map((side): SideLayout => {
    const [tiles, across] = [tilesOf(side), tilesOf(otherSide(side))];
    // A block mask has a value for every tile already, so with one there may as well be room for every run.
    const slots = blocks ? across : Math.min(across, RUN_SLOTS);
    const lists = section(batch * heads * tiles * (LIST_HEADER + slots));
    const order = section(batch * heads * tiles);
    return {
      length: lengths[side],
      tiles,
      slots,
      lists,
      order,
      positions: hasPositions[side] ? section(lengths[side]) : 0,
    };
  });
  return { batch, heads, bounds, query, key, words };
}

/** The index, among `[ownBatch, ownHeads]`, of the plane that item `batch` and head `head` of `heads` use. */
export function planeFor([ownBatch, ownHeads]: readonly number[], batch: number, head: number, heads: number): number {
  return (ownBatch === 1 ? 0 : batch) * ownHeads + Math.floor(head / (heads / ownHeads));
}
