import type { MatrixUnits } from '@wgops/core/kernel';
import { GEMMS, holdsQueries, type PassConfig } from '../common/passes.js';
import { statBytes } from './loads.js';
import { allLanesHaveRows, lanesPerRow, type MatrixConfig, type MatrixTiling, matrixTile, smemLayout } from './smem.js';
import { dividesEvenly } from './warp-tiles.js';

/** What a device offers. */
export interface MatrixTarget extends MatrixUnits {
  readonly maxBytes: number;
  readonly maxThreads: number;
  readonly isSoftware: boolean;
}

/** What a tiling is chosen for. */
export interface TilingChoice {
  readonly config: PassConfig;
  readonly target: MatrixTarget;
  readonly hasFewRows: boolean;
}

type Row = [
  warps: number,
  warpsPerRow: 1 | 2,
  fragmentsM: number,
  blockN: number,
  schedule: MatrixTiling['schedule'],
  copies: 1 | 2,
];

/** A device class's tilings for a pass, in order of preference. */
type Table = (choice: TilingChoice) => Row[];

/**
 * As timed on an H200. Under Vulkan an SM has 48 KiB of shared memory, and two small workgroups hide each other's
 * stalls, so a loop is pipelined only where its second stage costs no occupancy.
 */
// biome-ignore format: a table
const onGpu: Table = ({ config: { pass, headSize, valueSize }, hasFewRows }) => {
  const width = headSize + valueSize;
  if (pass === 'forward') {
    if (hasFewRows) return [[4, 2, 1, 32, 'pipelined', 1], [2, 1, 1, 16, 'pipelined', 1]];
    if (width <= 256 && valueSize <= 128) return [[4, 1, 2, 16, 'pipelined', width <= 128 ? 2 : 1]];
    return [[8, 1, 1, 32, 'pipelined', 1], [8, 1, 1, 16, 'pipelined', 1], [4, 1, 1, 16, 'pipelined', 1]];
  }
  const [narrow, wide] = pass === 'dkv' ? ['pipelined', 'serial'] as const : ['serial', 'pipelined'] as const;
  if (width <= 256) return [[4, 2, 2, 16, width <= 128 ? narrow : wide, 2], [4, 1, 1, 16, 'serial', 1]];
  return [[8, 2, 1, 16, wide, 2], [4, 1, 1, 16, 'serial', 1]];
};

/** On a software driver the shortest shader is the best, since compiling is most of the time. */
// biome-ignore format: a table
const inSoftware: Table = ({ config: { pass, headSize } }) => {
  if (pass === 'forward') return [[16, 2, 1, 32, 'pipelined', 1], [8, 1, 1, 16, 'pipelined', 1]];
  const schedule = headSize <= 64 ? 'pipelined' : 'serial';
  return [[16, 2, 1, 16, schedule, 1], [8, 2, 1, 16, schedule, 1], [4, 1, 1, 16, 'serial', 1]];
};

/** `smem`, the statistics, `leastNorms`, `rowFactors` and `rescaleAfter`. */
export function sharedBytes(config: MatrixConfig): number {
  const rowWords = GEMMS[config.pass].outputs.length + Number(holdsQueries(config));
  const own = 4 * rowWords * matrixTile(config).blockM + (config.pass === 'forward' ? 16 : 0);
  return 16 * smemLayout(config).length + statBytes(config) + own;
}

export function canRun(config: MatrixConfig, { maxBytes, maxThreads }: MatrixTarget): boolean {
  const { blockM, blockN, threads } = matrixTile(config);
  return (
    // The forward's lanes carry rowMax and rowSum through the loop, so all of them must have rows.
    (config.pass !== 'forward' || allLanesHaveRows(config)) &&
    // A lane has one row, a warp's rows share one word of a mask, and a thread loads one lse or delta.
    blockM <= threads &&
    config.lanes <= 32 * lanesPerRow(config) &&
    2 * blockN <= threads &&
    dividesEvenly(config) &&
    sharedBytes(config) <= maxBytes &&
    threads <= maxThreads
  );
}

/** Whether there is a tiling of every pass and head size for these tensor cores. */
export function areUsable({ fragment, lanes }: MatrixUnits): boolean {
  return fragment <= lanes && lanes <= 64;
}

/** The best tiling that the device can run. A pair of warps does not always divide a head evenly, and memory may be short. */
export function matrixConfig(choice: TilingChoice): MatrixConfig {
  const { config, target } = choice;
  const { fragment, lanes, isSoftware } = target;
  const configOf = ([warps, warpsPerRow, fragmentsM, blockN, schedule, copies]: Row): MatrixConfig => {
    const tiling: MatrixTiling = { warps, warpsPerRow, fragmentsM, blockN, schedule, copies, unrolls: !isSoftware };
    return { ...config, ...tiling, fragment, lanes };
  };
  const schedule = config.pass === 'forward' ? 'pipelined' : 'serial';
  const smallest: Row = [Math.max(2, 32 / lanes), 1, Math.ceil(lanes / 2 / fragment), 16, schedule, 1];
  const preferred = (isSoftware ? inSoftware : onGpu)(choice).map(configOf);
  return preferred.find((candidate) => canRun(candidate, target)) ?? configOf(smallest);
}
