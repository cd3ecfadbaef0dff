// The layout of shared memory. WGSL's fragments are opaque: no lane can read an element, and an accumulator cannot become
// an operand. So each iteration passes through shared memory twice: the warps store S and dP as f32, and the lanes
// store P and dS as f16.
//
// Those and the streamed blocks lie in one array of vec4u, `smem`, so that the prologue and the epilogue can use all of
// it. Offsets and strides count its 16-byte elements.
//
// Its size sets the occupancy, so rows of fragments lie side by side and share one row's padding. No access of the
// mainloop has a bank conflict. For fragments that takes an odd stride in f16, and twice an odd one in f32. Eight
// neighbouring lanes take four rows of an even fragment and four of an odd one, so odd fragments start on the banks
// that the first four rows leave free.
import type { MatrixUnits } from '@wgops/core/kernel';
import { feeds, GEMMS, type Operand, type PassConfig, streamedBy, type TileShape, widthOf } from '../common/passes.js';

export interface MatrixTiling {
  /** Subgroups in a workgroup. */
  readonly warps: number;
  /** Warps that hold the same rows, and divide the GEMMs on them. See `warp-tiles.ts`. */
  readonly warpsPerRow: 1 | 2;
  /** A warp's resident rows, in fragments: one, or an even number. */
  readonly fragmentsM: number;
  readonly blockN: number;
  /**
   * `serial` has four barriers an iteration, and needs the least memory. `pipelined` has two: its output GEMMs run an
   * iteration behind, next to the score GEMMs.
   */
  readonly schedule: 'serial' | 'pipelined';
  /** How often the mainloop is unrolled. Twice halves the loop's own cost, and takes longer to compile. */
  readonly copies: 1 | 2;
  /** Whether loops along a row are unrolled. A GPU needs it; a software driver would compile the result for minutes. */
  readonly unrolls: boolean;
}

export type MatrixConfig = PassConfig & MatrixTiling & MatrixUnits;

/** Rows in `smem`. */
interface Region {
  readonly start: number;
  readonly stride: number;
  /** Values in one element: 8 of f16, or 4 of f32. */
  readonly density: 4 | 8;
}

/** A row for each resident row. Each fragment's height of them lies beside the one before. */
export interface RowTiles extends Region {
  /** From an even fragment to the next even one, and to the odd one between. */
  readonly toEven: number;
  readonly toOdd: number;
}

/** The pipeline stages of a streamed tensor, side by side. */
export interface Stages extends Region {
  readonly count: number;
}

export interface SmemLayout {
  readonly streamed: ReadonlyMap<Operand, Stages>;
  /** A block for each score GEMM's result, and for each output GEMM's left operand. */
  readonly scores: RowTiles;
  readonly probabilities: RowTiles;
  readonly length: number;
}

export function matrixTile({ warps, warpsPerRow, fragmentsM, blockN, fragment, lanes }: MatrixConfig): TileShape {
  return { blockM: (warps / warpsPerRow) * fragmentsM * fragment, blockN, threads: warps * lanes };
}

/** Lanes that share a row in the softmax step. Each takes eight columns at least, and any lanes left over wait. */
export function lanesPerRow(config: MatrixConfig): number {
  const { blockM, threads } = matrixTile(config);
  return Math.min(Math.ceil(threads / blockM), config.blockN / 8);
}

export function allLanesHaveRows(config: MatrixConfig): boolean {
  const { blockM, threads } = matrixTile(config);
  return threads === blockM * lanesPerRow(config);
}

/** The neighbouring columns of a block that one lane takes in the softmax step. */
export function laneColumns(config: MatrixConfig): number {
  return config.blockN / lanesPerRow(config);
}

function layOutStages(config: MatrixConfig): Map<Operand, Stages> {
  let width = 0;
  const regions = streamedBy(config).map((tensor) => {
    // In a pipelined loop, a block that both kinds of GEMM read is needed for two iterations.
    const isReadTwice = feeds(config, tensor, 'scores') && feeds(config, tensor, 'outputs');
    const [start, count] = [width, isReadTwice && config.schedule === 'pipelined' ? 2 : 1];
    width += (count * widthOf(config, tensor)) / 8;
    return { tensor, start, count };
  });
  return new Map(regions.map(({ tensor, ...region }) => [tensor, { ...region, stride: width + 1, density: 8 }]));
}

function f32Tiles(start: number, pairs: number, width: number): RowTiles {
  return { start, density: 4, toEven: width, toOdd: pairs * width + 1, stride: 2 * pairs * width + 2 };
}

function f16Tiles(start: number, pairs: number, width: number): RowTiles {
  // `toOdd` must be 4 modulo 8.
  const [toEven, toOdd] = width % 8 === 4 ? [2 * width, width] : [width, 8 * Math.ceil((pairs * width - 4) / 8) + 4];
  return { start, density: 8, toEven, toOdd, stride: (pairs - 1) * toEven + toOdd + width + 1 };
}

/** Elements that the epilogue needs for each row: 16 f32 values for each of two warps, and padding. */
const EPILOGUE_ROOM = 9;

export function smemLayout(config: MatrixConfig): SmemLayout {
  const { fragment, blockN } = config;
  const gemms = GEMMS[config.pass];
  const { blockM } = matrixTile(config);
  const pairs = blockM / fragment / 2;
  const streamed = layOutStages(config);
  const [{ stride }] = streamed.values();
  const probabilities = f16Tiles(blockN * stride, pairs, (blockN * gemms.outputs.length) / 8);
  const scoresStart = probabilities.start + fragment * probabilities.stride;
  const scores = f32Tiles(scoresStart, pairs, (blockN * gemms.scores.length) / 4);
  const length = Math.max(scores.start + fragment * scores.stride, blockM * EPILOGUE_ROOM);
  return { streamed, scores, probabilities, length };
}

export function stagesOf(config: MatrixConfig, tensor: Operand): Stages {
  return smemLayout(config).streamed.get(tensor) as Stages;
}
