import { type Operand, type Result, ROLES, type SweepConfig, type Tile, widthOf } from '../sweep/roles.js';
import type { Patch } from './arithmetic.js';

/** A tile, and how its threads share it. They are at least as many as its rows, and in the backward as its rows' quads. */
export interface PortableTiling extends Tile {
  /** The rows in a thread's patch of the owned tensors, and of the sums. */
  readonly productRows: number;
  readonly sumRows: number;
}

export type PortableConfig = SweepConfig & PortableTiling;

type Row = [threads: number, rows: number, step: number, productRows: number, sumRows: number];

/**
 * By the widest head that each is for, as timed on an H200. None gives a thread more than 128 registers of patches,
 * or needs more than WebGPU's default 16 KiB of workgroup memory.
 */
// biome-ignore format: a table
const TILINGS: readonly Readonly<{ width: number } & Record<'forward' | 'dq' | 'dkv', Row>>[] = [
  { width: 16,  forward: [64, 64, 4, 1, 2],  dq: [64, 32, 4, 1, 2],  dkv: [64, 32, 4, 1, 2] },
  { width: 32,  forward: [64, 64, 8, 2, 4],  dq: [64, 32, 8, 2, 4],  dkv: [64, 32, 8, 2, 4] },
  { width: 64,  forward: [64, 64, 8, 2, 8],  dq: [64, 32, 8, 2, 4],  dkv: [64, 32, 4, 2, 8] },
  { width: 128, forward: [128, 64, 4, 2, 8], dq: [128, 32, 4, 2, 8], dkv: [128, 32, 4, 2, 8] },
  { width: 256, forward: [128, 32, 4, 2, 8], dq: [128, 16, 4, 2, 8], dkv: [128, 16, 4, 2, 8] },
];

export function portableTiling({ pass, headSize, valueSize }: SweepConfig): PortableTiling {
  const tilings = TILINGS.find(({ width }) => width >= Math.max(headSize, valueSize)) as (typeof TILINGS)[number];
  const [threads, rows, step, productRows, sumRows] = tilings[pass === 'forward' || pass === 'dq' ? pass : 'dkv'];
  return { threads, rows, step, productRows, sumRows };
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
