// How a segmented reduction is laid on threads. All of it follows from shapes, so the order of a sum is fixed.
import { ceilLog2, floorLog2 } from '../powers.js';

export const THREADS = 128;
/** A piece is made of 2^FAN_SHIFT pieces of the level below. One of the bottom level has as many terms a lane, or more. */
export const FAN_SHIFT = 4;
/** Threads that keep an H200 busy. */
export const BUSY_THREADS = 2 ** 16;
/** Pieces grow so that no more threads than this combine their terms, which bounds the scratch memory. */
const MOST_PIECE_THREADS = 2 ** 20;
/** They also grow to a segment's mean length, so that most segments need none: up to `terms`, while `threads` are left. */
const MEAN_PIECE = { terms: 128, threads: 2 ** 17 };
/** A lane walks up to this many terms or pieces, sooner than wait for a dispatch that would shorten the walk. */
const LONGEST_WALK = 64;
/** A warp has up to `most` lanes, each with at least `terms` of a segment of the mean length. */
const LANES = { most: 32, terms: 8 };
/** Neighbouring threads that it takes for a row's loads to be whole cache lines. */
const COALESCED = 8;
/** The values that a thread holds when there is work enough, and the fewest threads that a row is then left with. */
const SLOTS = { most: 4, rowThreads: 16 };
/** The terms that a thread loads before it adds any. */
export const BATCH = 4;
/** With this many segments a position, and fewer elements a segment than this, their offsets would outweigh the work. */
const SPARSE = { segmentsPerPosition: 4, elementsPerSegment: 16 };

/** All that a plan depends on. */
export interface Geometry {
  readonly outer: number;
  readonly segments: number;
  readonly width: number;
  readonly positions: number;
  readonly longest: number;
  readonly byKeys: boolean;
  readonly scalar: boolean;
  /** Whether the output is of halves. */
  readonly halves: boolean;
  /** Threads that keep this GPU busy. */
  readonly busyThreads: number;
}

/** The part of a plan that shaders are generated from. */
export interface Mapping {
  /** The columns in a `Value`. */
  readonly vector: 1 | 4;
  /** The values that a thread holds, and the axis that they lie along. They share its loads of offsets and indices. */
  readonly slots: number;
  readonly spread: 'columns' | 'outer';
  /** The terms that a thread loads at once for each of them. It adds them in order, so this does not change the sum. */
  readonly batch: number;
  /** Whether several threads, the lanes of a warp, share the terms of each value. */
  readonly hasLanes: boolean;
  /** Whether a word of the output holds two values, which one warp must then work out in turn. */
  readonly pairs: boolean;
  /** Whether the output is first filled as if every segment were empty, and then only those with a key are visited. */
  readonly sparse: boolean;
}

export interface SegmentPlan {
  readonly mapping: Mapping;
  readonly uniforms: Readonly<Record<keyof typeof PLAN_UNIFORMS, number>>;
  /** The number of pieces at each level of the tree, from the bottom. Those above it come in twos. */
  readonly levels: readonly number[];
}

export const PLAN_UNIFORMS = {
  positions: 'u32',
  segments: 'u32',
  width: 'u32',
  /** The lengths of the outer axis and of a row, in values; and the warps along each. */
  outerValues: 'u32',
  rowValues: 'u32',
  outerWarps: 'u32',
  rowWarps: 'u32',
  /** A warp has 2^laneShift lanes, which are 2^laneStrideShift threads apart. */
  laneShift: 'u32',
  laneStrideShift: 'u32',
  /** A piece of the bottom level has 2^pieceShift positions. */
  pieceShift: 'u32',
  pieceLevels: 'u32',
} as const;

/** Long segments get several lanes where rows are too narrow to coalesce, or too few to fill the GPU. */
function laneShiftFor({ outer, segments, positions, busyThreads }: Geometry, rowValues: number): number {
  const toCoalesce = rowValues < COALESCED ? LANES.most / rowValues : 1;
  const toFill = busyThreads / (outer * segments * rowValues);
  return floorLog2(Math.min(Math.max(toCoalesce, toFill), positions / segments / LANES.terms, LANES.most));
}

function slotsFor({ outer, segments, busyThreads }: Geometry, rowValues: number): Pick<Mapping, 'slots' | 'spread'> {
  if (outer * segments * rowValues < busyThreads * SLOTS.most) return ONE_SLOT;
  const slots = 2 ** floorLog2(Math.min(rowValues / SLOTS.rowThreads, SLOTS.most));
  return slots === 1 && outer >= SLOTS.most ? { slots: SLOTS.most, spread: 'outer' } : { slots, spread: 'columns' };
}

const ONE_SLOT = { slots: 1, spread: 'columns' } as const;

/** Short segments of wide rows seldom fill a batch, whose registers would leave too few warps to hide the loads. */
function batchFor({ positions, segments }: Geometry, { slots, spread }: Pick<Mapping, 'slots' | 'spread'>): number {
  return slots === SLOTS.most && spread === 'columns' && positions < BATCH * segments ? BATCH / 2 : BATCH;
}

function levelsFor({ positions, longest }: Geometry, pieceShift: number, lanes: number): number[] {
  if (longest < 2 ** pieceShift || positions <= Math.max(2 * 2 ** pieceShift, LONGEST_WALK * lanes)) return [];
  const levels = [positions >>> pieceShift];
  for (let [top] = levels; top > LONGEST_WALK * lanes; top >>>= 2 * FAN_SHIFT) {
    levels.push(top >>> FAN_SHIFT, top >>> (2 * FAN_SHIFT));
  }
  return levels;
}

export function planSegments(geometry: Geometry): SegmentPlan {
  const { outer, segments, width, positions, busyThreads } = geometry;
  const vector = width % 4 === 0 && !geometry.scalar ? 4 : 1;
  const rowValues = width / vector;
  const pairs = vector === 1 && geometry.halves;
  const isMostlyEmpty = segments >= Math.max(busyThreads, SPARSE.segmentsPerPosition * positions);
  const sparse = geometry.byKeys && isMostlyEmpty && outer * width < SPARSE.elementsPerSegment;
  const laneShift = laneShiftFor(geometry, rowValues);
  const hasLanes = laneShift > 0;
  const { slots, spread } = hasLanes || pairs || sparse ? ONE_SLOT : slotsFor(geometry, rowValues);
  const outerWarps = Math.ceil(outer / (spread === 'outer' ? slots : 1));
  const rowWarps = Math.ceil(rowValues / (spread === 'columns' ? slots : 1));
  const laneStrideShift = Math.min(ceilLog2(rowWarps), floorLog2(THREADS) - laneShift);

  const work = positions * outerWarps * rowWarps * 2 ** laneShift;
  const meanPiece = Math.min(positions / segments, MEAN_PIECE.terms, work / MEAN_PIECE.threads);
  const leastPiece = Math.max(meanPiece, work / MOST_PIECE_THREADS);
  const pieceShift = Math.max(FAN_SHIFT + laneShift, ceilLog2(Math.min(leastPiece, positions)));
  const levels = levelsFor(geometry, pieceShift, 2 ** laneShift);
  return {
    mapping: { vector, slots, spread, batch: batchFor(geometry, { slots, spread }), hasLanes, pairs, sparse },
    // biome-ignore format: as the declaration groups them
    uniforms: {
      positions, segments, width,
      outerValues: outer, rowValues, outerWarps, rowWarps,
      laneShift, laneStrideShift,
      pieceShift, pieceLevels: levels.length,
    },
    levels,
  };
}
