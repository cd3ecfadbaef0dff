// Subgroup matrices are opaque: no element access, and no way from a result to an operand. So each step goes
// through workgroup memory twice. Products are stored as f32 in `products`, lanes weigh them there, and the weights
// return as f16 through `weights`. Each subgroup has its own rows of both arrays, and two lanes share each row.
//
// The padding keeps every access free of bank conflicts: rows of `products` are 8 words more than a multiple of 16
// apart, and rows of f16 an odd multiple of 16 bytes.
import type { MatrixUnits } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, type Result, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from '../sweep/roles.js';

export interface MatrixTiling {
  readonly subgroups: number;
  /** Fragments of rows that each subgroup owns. */
  readonly bands: number;
  readonly step: number;
  /** Whether one step's sums are taken together with the next one's products, which halves the barriers. */
  readonly overlaps: boolean;
}

export type MatrixConfig = SweepConfig & MatrixTiling & MatrixUnits;

export function matrixTile({ subgroups, bands, step, fragment, lanes }: MatrixConfig): Tile {
  return { rows: subgroups * bands * fragment, step, threads: subgroups * lanes };
}

/** Rows that each lane weighs. */
export function laneRows({ bands, fragment, lanes }: MatrixConfig): number {
  return (2 * bands * fragment) / lanes;
}

/** Fragments across one row of a tensor. */
export function fragmentsAcross(config: MatrixConfig, tensor: Operand | Result): number {
  return Math.ceil(widthOf(config, tensor) / config.fragment);
}

/** An array with a row for each owned row, whose elements are quads. */
export interface RowArray {
  readonly name: 'products' | 'weights';
  /** Values in a row: one step for each product or sum, side by side. */
  readonly columns: number;
  readonly stride: number;
}

export function rowArray(config: MatrixConfig, name: RowArray['name']): RowArray {
  const { products, sums } = ROLES[config.pass];
  const columns = config.step * (name === 'products' ? products : sums).length;
  return { name, columns, stride: columns / 4 + 2 };
}

/** From one streamed row to the next, in `vec4u`. */
export function streamStride(config: MatrixConfig, tensor: Operand): number {
  return ((fragmentsAcross(config, tensor) * config.fragment) / 8) | 1;
}

/** When steps overlap, a tensor that feeds both a product and a sum is needed for two steps at once. */
export function streamBuffers({ pass, overlaps }: MatrixConfig, tensor: Operand): number {
  const { products, sums } = ROLES[pass];
  return overlaps ? [...products, ...sums].filter(({ streamed }) => streamed === tensor).length : 1;
}

/** Notes in a step. */
export function noteCount(config: MatrixConfig): number {
  return (config.step / 4) * noteWords(config);
}

export function workgroupBytes(config: MatrixConfig): number {
  const streamed = streamedOf(ROLES[config.pass]).map(
    (tensor) => streamBuffers(config, tensor) * config.step * streamStride(config, tensor),
  );
  const perRow = 16 * rowArray(config, 'products').stride + 8 * rowArray(config, 'weights').stride;
  return matrixTile(config).rows * perRow + 16 * (streamed[0] + streamed[1] + noteCount(config) + 1);
}
