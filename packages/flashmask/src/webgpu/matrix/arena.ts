// Subgroup matrices are opaque: no element access, and no way from a result to an operand. So each step goes through
// workgroup memory twice: products are stored as f32, lanes weigh them there, and the weights come back as f16.
//
// All workgroup memory is one array of vec4u, `arena`, so that before and after the walk the owned rows can pass
// through the whole of it. Offsets and strides count its elements. The strides keep every access free of bank
// conflicts: an odd one for rows of f16, and twice an odd one for rows of f32.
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
  /** Whether one step's sums are taken together with the next one's products, which halves the barriers. */
  readonly overlaps: boolean;
}

export type MatrixConfig = SweepConfig & MatrixTiling & MatrixUnits;

/** Rows in the arena. */
export interface Region {
  readonly start: number;
  readonly stride: number;
  /** Values in one element of the arena: 8 of f16, or 4 of f32. */
  readonly density: 4 | 8;
}

/** The rows of one step of a streamed tensor. A second buffer, if there is one, follows the first. */
export interface StreamRegion extends Region {
  readonly buffers: number;
}

export interface Arena {
  readonly streams: ReadonlyMap<Operand, StreamRegion>;
  /** A row for each owned row, with one step for each product, or for each sum, side by side. */
  readonly products: Region;
  readonly weights: Region;
  readonly notes: number;
  readonly length: number;
}

export function matrixTile({ subgroups, team, bands, step, fragment, lanes }: MatrixConfig): Tile {
  return { rows: (subgroups / team) * bands * fragment, step, threads: subgroups * lanes };
}

/** Rows that each lane weighs. Two lanes share a row, and take eight columns in turn. */
export function laneRows(config: MatrixConfig): number {
  const { rows, threads } = matrixTile(config);
  return (2 * rows) / threads;
}

/** A region for rows of `columns` values, a multiple of 16. */
export function regionAt(start: number, columns: number, density: 4 | 8): Region {
  return { start, density, stride: (columns + 8) / density };
}

/** Notes in a step. */
export function noteCount(config: MatrixConfig): number {
  return (config.step / 4) * noteWords(config);
}

export function arenaOf(config: MatrixConfig): Arena {
  const roles = ROLES[config.pass];
  const { rows, step } = matrixTile(config);
  let length = 0;
  const take = (count: number, columns: number, density: 4 | 8): Region => {
    const region = regionAt(length, columns, density);
    length += count * region.stride;
    return region;
  };
  const streams = streamedOf(roles).map((tensor): [Operand, StreamRegion] => {
    // When steps overlap, a tensor that feeds both a product and a sum is needed for two steps at once.
    const uses = [...roles.products, ...roles.sums].filter(({ streamed }) => streamed === tensor);
    const buffers = config.overlaps ? uses.length : 1;
    return [tensor, { ...take(buffers * step, widthOf(config, tensor), 8), buffers }];
  });
  const products = take(rows, step * roles.products.length, 4);
  const weights = take(rows, step * roles.sums.length, 8);
  return { streams: new Map(streams), products, weights, notes: length, length: length + noteCount(config) };
}

/** The arena, and the flag that calls for a rescale. */
export function workgroupBytes(config: MatrixConfig): number {
  return 16 * (arenaOf(config).length + 1);
}
