// How a segmented reduction is laid on threads. All of it follows from shapes, so the order of a sum is fixed.
import { isHalf } from '../../../dtype.js';
import { ceilLog2, floorLog2 } from '../powers.js';
import type { SegmentArguments } from './types.js';

export const SEGMENT_TILING = {
  threads: 128,
  /** The values that a thread holds when there is work enough. They share its loads of offsets and indices. */
  slots: 4,
  /** The terms that a thread loads before it adds any, with one slot and with several. */
  batch: 4,
  slotsBatch: 2,
  /** A thread adds 2^stepShift terms of a piece, and as many pieces of the next level's. */
  stepShift: 5,
  /** Threads that keep a large GPU busy. */
  busyThreads: 2 ** 16,
  /** Pieces grow so that no more threads than this sum them, which bounds the scratch memory. */
  mostPieceThreads: 2 ** 20,
  /** The fewest terms that a segment of the mean length should give each lane of a team. */
  termsPerLane: 4,
  mostLanes: 32,
};

/** The part of a plan that shaders are generated from. */
export interface Mapping {
  readonly threads: number;
  /** The columns in a `Value`. */
  readonly vector: 1 | 4;
  /** The values that a thread holds, and the axis that they lie along. */
  readonly slots: number;
  readonly spread: 'columns' | 'outer';
  readonly batch: number;
  /** Whether several threads, the lanes of a team, share the terms of each value. */
  readonly teams: boolean;
  /** Whether the output is first filled as if every segment were empty, and then only those with a key are visited. */
  readonly sparse: boolean;
}

export interface SegmentPlan {
  readonly mapping: Mapping;
  readonly uniforms: Readonly<Record<keyof typeof PLAN_UNIFORMS, number>>;
  /** The number of pieces at each level of the tree, from the bottom. */
  readonly levels: readonly number[];
}

export const PLAN_UNIFORMS = {
  positions: 'u32',
  segments: 'u32',
  width: 'u32',
  /** The lengths of the outer axis and of a row, in values; and the teams along each. */
  outerValues: 'u32',
  rowValues: 'u32',
  outerTeams: 'u32',
  rowTeams: 'u32',
  /** A team has 2^laneShift lanes, which are 2^laneStrideShift threads apart. */
  laneShift: 'u32',
  laneStrideShift: 'u32',
  /** A piece has 2^pieceShift positions at the bottom level, and 2^fanShift pieces of the level below at the others. */
  pieceShift: 'u32',
  fanShift: 'u32',
  pieceLevels: 'u32',
} as const;

/** Neighbouring threads that it takes for a row's loads to be whole cache lines. */
const COALESCED = 8;
/** With this many segments a position, and fewer elements a segment than this, their offsets would outweigh the work. */
const SPARSE = { segmentsPerPosition: 4, elementsPerSegment: 16 };

export function planSegments(args: SegmentArguments): SegmentPlan {
  const tiling = SEGMENT_TILING;
  const { threads, busyThreads } = tiling;
  const { width, output, scalar } = args;
  const [positions, segments] =
    'keys' in args ? [args.keys.size, args.segments] : [args.positions, args.offsets.size - 1];
  const vector = width % 4 === 0 && !scalar ? 4 : 1;
  const [outerValues, rowValues] = [output.size / (segments * width), width / vector];
  const values = output.size / vector;

  const isMostlyEmpty = segments >= Math.max(busyThreads, SPARSE.segmentsPerPosition * positions);
  const sparse = 'keys' in args && isMostlyEmpty && output.size < SPARSE.elementsPerSegment * segments;

  // Teams make up for rows that are too narrow to coalesce, or too few to fill the GPU, if segments are long enough.
  const wanted = Math.max(rowValues < COALESCED ? tiling.mostLanes / rowValues : 1, busyThreads / values);
  const laneShift = floorLog2(Math.min(wanted, positions / segments / tiling.termsPerLane, tiling.mostLanes));
  const teams = laneShift > 0;

  const spread = rowValues >= COALESCED * tiling.slots ? 'columns' : 'outer';
  const sharesWords = vector === 1 && isHalf(output.dtype);
  const hasRoom = values >= busyThreads * tiling.slots && (spread === 'columns' || outerValues >= tiling.slots);
  const slots = hasRoom && !teams && !sharesWords && !sparse ? tiling.slots : 1;
  const outerTeams = Math.ceil(outerValues / (spread === 'outer' ? slots : 1));
  const rowTeams = Math.ceil(rowValues / (spread === 'columns' ? slots : 1));

  const fanShift = tiling.stepShift + laneShift;
  const pieceThreads = positions * outerTeams * rowTeams * 2 ** laneShift;
  const pieceShift = Math.max(fanShift, ceilLog2(Math.min(pieceThreads / tiling.mostPieceThreads, positions)));
  const levels: number[] = [];
  for (let count = positions, shift = pieceShift; count > 2 * 2 ** shift; shift = fanShift) {
    count >>>= shift;
    levels.push(count);
  }

  const laneStrideShift = Math.min(ceilLog2(rowTeams), floorLog2(threads) - laneShift);
  const batch = slots > 1 ? tiling.slotsBatch : tiling.batch;
  return {
    mapping: { threads, vector, slots, spread: slots > 1 ? spread : 'columns', batch, teams, sparse },
    // biome-ignore format: as the declaration groups them
    uniforms: {
      positions, segments, width,
      outerValues, rowValues, outerTeams, rowTeams,
      laneShift, laneStrideShift,
      pieceShift, fanShift, pieceLevels: levels.length,
    },
    levels,
  };
}
