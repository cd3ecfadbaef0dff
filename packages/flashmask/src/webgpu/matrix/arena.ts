// Subgroup matrices are opaque: no element access, and no way from a result to an operand. So each step goes through
// workgroup memory twice: products are stored as f32, lanes weigh them there, and the weights come back as f16.
//
// Both live in one array of vec4u, `arena`, with the streamed rows, so that before and after the walk the owned rows
// can pass through the whole of it. Offsets and strides count its elements. The strides keep every access of a step
// free of bank conflicts: an odd one for rows of f16, and twice an odd one for the products.
import type { MatrixUnits } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from '../sweep/roles.js';

export interface MatrixTiling {
  readonly subgroups: number;
  /** Subgroups that share their rows and divide the work on them. See `jobs.ts`. */
  readonly team: 1 | 2;
  /** Fragments of rows that each team owns. */
  readonly bands: number;
  readonly step: number;
  /** Whether loops along a row are unrolled. A GPU needs it; a software driver would compile the result for minutes. */
  readonly unrolls: boolean;
}

export type MatrixConfig = SweepConfig & MatrixTiling & MatrixUnits;

/** Rows in the arena. */
export interface Region {
  readonly start: number;
  readonly stride: number;
  /** Values in one element of the arena: 8 of f16, or 4 of f32. */
  readonly density: 4 | 8;
}

export interface Arena {
  /** One step of each streamed tensor, side by side. */
  readonly streams: ReadonlyMap<Operand, Region>;
  /** A row for each owned row, with one step for each product, or for each sum. */
  readonly products: Region;
  readonly weights: Region;
  readonly length: number;
}

export function matrixTile({ subgroups, team, bands, step, fragment, lanes }: MatrixConfig): Tile {
  return { rows: (subgroups / team) * bands * fragment, step, threads: subgroups * lanes };
}

/** Owned rows for each pair of lanes. Where it is a half, only a team's first member has rows to weigh. */
export function rowsPerPair(config: MatrixConfig): number {
  const { rows, threads } = matrixTile(config);
  return (2 * rows) / threads;
}

/** Rows that each lane weighs. Two lanes share a row, and take eight columns in turn. */
export function laneRows(config: MatrixConfig): number {
  return Math.ceil(rowsPerPair(config));
}

/** Notes in a step. */
export function noteCount(config: MatrixConfig): number {
  return (config.step / 4) * noteWords(config);
}

/** Words that say what a step's keys hide from the owned queries. */
export function hiddenWordCount(config: MatrixConfig): number {
  return ROLES[config.pass].side === 'query' ? config.step * Math.ceil(matrixTile(config).rows / 32) : 0;
}

export function arenaOf(config: MatrixConfig): Arena {
  const roles = ROLES[config.pass];
  const { rows, step } = matrixTile(config);
  const [first, second] = streamedOf(roles);
  const streamStride = (widthOf(config, first) + widthOf(config, second)) / 8 + 1;
  const streams = new Map<Operand, Region>([
    [first, { start: 0, stride: streamStride, density: 8 }],
    [second, { start: widthOf(config, first) / 8, stride: streamStride, density: 8 }],
  ]);
  const products: Region = { start: step * streamStride, stride: (step * roles.products.length) / 4 + 2, density: 4 };
  const weights: Region = {
    start: products.start + rows * products.stride,
    stride: (step * roles.sums.length) / 8 + 1,
    density: 8,
  };
  return { streams, products, weights, length: weights.start + rows * weights.stride };
}

/** The arena, the notes, and the flag that calls for a rescale. */
export function workgroupBytes(config: MatrixConfig): number {
  return 16 * (arenaOf(config).length + noteCount(config) + 1) + 4 * hiddenWordCount(config);
}
