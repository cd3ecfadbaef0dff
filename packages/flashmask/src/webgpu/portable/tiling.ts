import { ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from '../sweep/roles.js';

/** WebGPU's default limit on workgroup memory, which the portable variant keeps to on every device. */
const WORKGROUP_BYTES = 16384;

export interface PortableTiling {
  readonly threads: number;
  /** Threads that share a row, and rows that they share. */
  readonly team: number;
  readonly teamRows: number;
  readonly step: number;
}

export function portableTile({ threads, team, teamRows, step }: PortableTiling): Tile {
  return { threads, step, rows: (threads / team) * teamRows };
}

/** Quads in one thread's slice of a row. */
export function sliceQuads({ team }: PortableTiling, width: number): number {
  return Math.ceil(width / 4 / team);
}

function workgroupBytes(config: SweepConfig, tiling: PortableTiling): number {
  const roles = ROLES[config.pass];
  const rowQuads = streamedOf(roles).reduce(
    (sum, tensor) => sum + tiling.team * sliceQuads(tiling, widthOf(config, tensor)),
    0,
  );
  return 16 * tiling.step * rowQuads + 4 * tiling.step * roles.products.length * tiling.teamRows * tiling.threads;
}

/** The smallest team in which a thread's slice of a row is at most `columns` wide. */
function teamFor({ headSize, valueSize }: SweepConfig, columns: number): number {
  return 2 ** Math.max(0, Math.ceil(Math.log2(Math.max(headSize, valueSize) / columns)));
}

/** Slices are as wide as leaves about 128 registers for a thread's operands and sums. */
export function portableTiling(config: SweepConfig, hasFewRows: boolean): PortableTiling {
  const team = teamFor(config, hasFewRows ? 8 : config.pass === 'forward' ? 32 : 16);
  const shape = hasFewRows
    ? { team, teamRows: 1, threads: Math.max(32, 4 * team) }
    : { team, teamRows: 2, threads: Math.min(128, 32 * team) };
  const long = { ...shape, step: 8 };
  return config.pass === 'forward' && workgroupBytes(config, long) <= WORKGROUP_BYTES ? long : { ...shape, step: 4 };
}
