// Subgroup matrices are opaque: no element access, and no way from a result to an operand. So each step goes through
// workgroup memory twice: products are stored as f32, lanes weigh them there, and the weights come back as f16.
//
// Both live in one array of vec4u, `arena`, with the streamed rows, so that before and after the walk the owned rows
// can pass through the whole of it. Offsets and strides count its elements.
//
// Its size decides how many workgroups share a multiprocessor, so bands lie side by side and share one row's padding.
// No access of a step has a bank conflict. For fragments that takes an odd stride in f16, and twice an odd one in f32.
// Eight neighbouring lanes weigh four rows of an even band and four of an odd one, so odd bands start on the banks
// that those four rows leave free.
import type { MatrixUnits } from '@wgops/core/kernel';
import { type Operand, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from '../sweep/roles.js';

/** How a step's stages are laid between barriers. See `schedules.ts`. */
export type Schedule = 'serial' | 'paired';

export interface MatrixTiling {
  readonly subgroups: number;
  /** Subgroups that share their rows and divide the work on them. See `jobs.ts`. */
  readonly team: 1 | 2;
  /** Fragments of rows that each team owns: one, or an even number. */
  readonly bands: number;
  readonly step: number;
  readonly schedule: Schedule;
  /** Copies of the step in the loop. Two halve the loop's own cost, and take longer to compile. */
  readonly copies: 1 | 2;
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

/** A row for each owned row, in bands of one fragment's height. */
export interface Bands extends Region {
  /** From an even band to the next even one, and to the odd one between. */
  readonly toEven: number;
  readonly toOdd: number;
}

/** Steps of a streamed tensor, side by side. They take turns. */
export interface Ring extends Region {
  readonly buffers: number;
}

export interface Arena {
  readonly streams: ReadonlyMap<Operand, Ring>;
  /** One step for each product, or for each sum. */
  readonly products: Bands;
  readonly weights: Bands;
  readonly length: number;
}

export function matrixTile({ subgroups, team, bands, step, fragment, lanes }: MatrixConfig): Tile {
  return { rows: (subgroups / team) * bands * fragment, step, threads: subgroups * lanes };
}

/** Lanes that share a row when it is weighed. Each takes eight columns at least, and any lanes left over wait. */
export function lanesPerRow(config: MatrixConfig): number {
  const { rows, threads } = matrixTile(config);
  return Math.min(Math.ceil(threads / rows), config.step / 8);
}

/** Whether every lane has a row to weigh. */
export function allLanesWeigh(config: MatrixConfig): boolean {
  const { rows, threads } = matrixTile(config);
  return threads === rows * lanesPerRow(config);
}

/** Columns of a step that a lane weighs. They are neighbours in one row. */
export function laneColumns(config: MatrixConfig): number {
  return config.step / lanesPerRow(config);
}

/** Whether a streamed tensor feeds a product, and whether a sum. */
export function usesOf({ pass }: MatrixConfig, tensor: Operand): { product: boolean; sum: boolean } {
  const feeds = (jobs: readonly { streamed: Operand }[]): boolean => jobs.some(({ streamed }) => streamed === tensor);
  return { product: feeds(ROLES[pass].products), sum: feeds(ROLES[pass].sums) };
}

/** The least number from `least` on that leaves `remainder` when divided by `modulus`. */
function atLeast(least: number, remainder: number, modulus: number): number {
  return least + ((((remainder - least) % modulus) + modulus) % modulus);
}

function streamRings(config: MatrixConfig): Map<Operand, Ring> {
  let width = 0;
  const rings = streamedOf(ROLES[config.pass]).map((tensor) => {
    const { product, sum } = usesOf(config, tensor);
    // Where the sums run a step behind the products, a tensor that feeds both is needed for two steps.
    const buffers = product && sum && config.schedule === 'paired' ? 2 : 1;
    const start = width;
    width += (buffers * widthOf(config, tensor)) / 8;
    return { tensor, start, buffers };
  });
  return new Map(rings.map(({ tensor, ...ring }) => [tensor, { ...ring, stride: width + 1, density: 8 }]));
}

function productBands(start: number, pairs: number, width: number): Bands {
  return { start, density: 4, toEven: width, toOdd: pairs * width + 1, stride: 2 * pairs * width + 2 };
}

function weightBands(start: number, pairs: number, width: number): Bands {
  const [toEven, toOdd] = width % 8 === 4 ? [2 * width, width] : [width, atLeast(pairs * width, 4, 8)];
  return { start, density: 8, toEven, toOdd, stride: (pairs - 1) * toEven + toOdd + width + 1 };
}

/** Elements for each owned row that a transfer needs: 16 sums of each of two panels, and padding. */
const LEAST_ROOM = 9;

export function arenaOf(config: MatrixConfig): Arena {
  const { fragment, step } = config;
  const roles = ROLES[config.pass];
  const { rows } = matrixTile(config);
  const pairs = rows / fragment / 2;
  const streams = streamRings(config);
  const [{ stride }] = streams.values();
  const weights = weightBands(step * stride, pairs, (step * roles.sums.length) / 8);
  const products = productBands(weights.start + fragment * weights.stride, pairs, (step * roles.products.length) / 4);
  const length = Math.max(products.start + fragment * products.stride, rows * LEAST_ROOM);
  return { streams, products, weights, length };
}
