import { type Operand, type Result, ROLES, type SweepConfig, type Tile, widthOf } from '../sweep/roles.js';
import type { Patch } from './arithmetic.js';

export interface PortableTiling {
  readonly threads: number;
  readonly rows: number;
  /** The rows in a thread's patch of the owned tensors, and of the sums. */
  readonly productRows: number;
  readonly sumRows: number;
}

export type PortableConfig = SweepConfig & PortableTiling;

/** Four rows stream past in a step. Their partial products alone take up to half of the workgroup memory. */
export const STEP = 4;

type Row = [threads: number, rows: number, productRows: number, sumRows: number];

/**
 * By the widest head that each is for, as timed on an H200. None leaves a thread more than 128 registers of patches,
 * or needs more than WebGPU's default 16 KiB of workgroup memory.
 */
// biome-ignore format: a table
const TILINGS: readonly Readonly<{ width: number } & Record<'forward' | 'dq' | 'dkv', Row>>[] = [
  { width: 16,  forward: [128, 128, 1, 2], dq: [128, 64, 1, 2], dkv: [128, 64, 1, 2] },
  { width: 32,  forward: [128, 128, 2, 4], dq: [128, 128, 2, 4], dkv: [128, 128, 2, 4] },
  { width: 64,  forward: [128, 128, 4, 4], dq: [128, 64, 4, 4], dkv: [128, 64, 4, 4] },
  { width: 128, forward: [128, 64, 4, 4],  dq: [128, 32, 4, 4], dkv: [128, 32, 2, 4] },
  { width: 256, forward: [128, 32, 2, 4],  dq: [128, 16, 2, 4], dkv: [128, 16, 2, 4] },
];

export function portableTiling({ pass, headSize, valueSize }: SweepConfig): PortableTiling {
  const tilings = TILINGS.find(({ width }) => width >= Math.max(headSize, valueSize)) as (typeof TILINGS)[number];
  const [threads, rows, productRows, sumRows] = tilings[pass === 'forward' || pass === 'dq' ? pass : 'dkv'];
  return { threads, rows, productRows, sumRows };
}

export function portableTile({ threads, rows }: PortableTiling): Tile {
  return { threads, rows, step: STEP };
}

/**
 * How a stage shares its tensors out. Each tensor has an equal *crew* of the threads. In a crew, each *team* has some
 * rows, which lie `teams` apart, and each of its *members* some quads of them, which lie `members` apart.
 */
export interface Grid extends Patch {
  readonly name: 'product' | 'sum';
  readonly crews: number;
  readonly teams: number;
  readonly members: number;
}

function gridOf(
  config: PortableConfig,
  name: Grid['name'],
  tensors: readonly (Operand | Result)[],
  rows: number,
): Grid {
  const [crews, teams] = [tensors.length, config.rows / rows];
  const members = config.threads / crews / teams;
  const width = Math.max(...tensors.map((tensor) => widthOf(config, tensor)));
  return { name, crews, teams, members, rows, quads: Math.ceil(width / 4 / members) };
}

export function productGrid(config: PortableConfig): Grid {
  return gridOf(
    config,
    'product',
    ROLES[config.pass].products.map(({ owned }) => owned),
    config.productRows,
  );
}

export function sumGrid(config: PortableConfig): Grid {
  return gridOf(
    config,
    'sum',
    ROLES[config.pass].sums.map(({ result }) => result),
    config.sumRows,
  );
}
