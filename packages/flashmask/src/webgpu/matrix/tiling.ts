import type { MatrixUnits } from '@wgops/core/kernel';
import { ownsQueries, ROLES, type SweepConfig } from '../sweep/roles.js';
import {
  allLanesWeigh,
  arenaOf,
  lanesPerRow,
  type MatrixConfig,
  type MatrixTiling,
  matrixTile,
  type Schedule,
} from './arena.js';
import { dividesEvenly } from './jobs.js';
import { noteBytes } from './notes.js';

/** What a device offers. */
export interface MatrixTarget extends MatrixUnits {
  readonly maxBytes: number;
  readonly maxThreads: number;
  readonly isSoftware: boolean;
}

/** What a tiling is chosen for. */
export interface TilingChoice {
  readonly config: SweepConfig;
  readonly target: MatrixTarget;
  readonly hasFewRows: boolean;
}

type Row = [subgroups: number, team: 1 | 2, bands: number, step: number, schedule: Schedule, copies: 1 | 2];

/** A device class's tilings for a pass, in order of preference. */
type Table = (choice: TilingChoice) => Row[];

/**
 * As timed on an H200. Its multiprocessors each run workgroups up to a total of 48 KiB, and two small ones fill each
 * other's waits, so the paired schedule is used only where its second buffer costs no workgroup.
 */
// biome-ignore format: a table
const onGpu: Table = ({ config: { pass, headSize, valueSize }, hasFewRows }) => {
  const width = headSize + valueSize;
  if (pass === 'forward') {
    if (hasFewRows) return [[4, 2, 1, 32, 'paired', 1], [2, 1, 1, 16, 'paired', 1]];
    if (width <= 256 && valueSize <= 128) return [[4, 1, 2, 16, 'paired', width <= 128 ? 2 : 1]];
    return [[8, 1, 1, 32, 'paired', 1], [8, 1, 1, 16, 'paired', 1], [4, 1, 1, 16, 'paired', 1]];
  }
  const [narrow, wide] = pass === 'dkv' ? ['paired', 'serial'] as const : ['serial', 'paired'] as const;
  if (width <= 256) return [[4, 2, 2, 16, width <= 128 ? narrow : wide, 2], [4, 1, 1, 16, 'serial', 1]];
  return [[8, 2, 1, 16, wide, 2], [4, 1, 1, 16, 'serial', 1]];
};

/** On a software driver the shortest shader is the best, since compiling is most of the time. */
// biome-ignore format: a table
const inSoftware: Table = ({ config: { pass, headSize } }) => {
  if (pass === 'forward') return [[16, 2, 1, 32, 'paired', 1], [8, 1, 1, 16, 'paired', 1]];
  const schedule = headSize <= 64 ? 'paired' : 'serial';
  return [[16, 2, 1, 16, schedule, 1], [8, 2, 1, 16, schedule, 1], [4, 1, 1, 16, 'serial', 1]];
};

/** The arena, the notes, each row's least sizes and for queries its factor, and the forward's flag that calls for a rescale. */
export function workgroupBytes(config: MatrixConfig): number {
  const rowWords = ROLES[config.pass].sums.length + Number(ownsQueries(config));
  const own = 4 * rowWords * matrixTile(config).rows + (config.pass === 'forward' ? 16 : 0);
  return 16 * arenaOf(config).length + noteBytes(config) + own;
}

export function canRun(config: MatrixConfig, { maxBytes, maxThreads }: MatrixTarget): boolean {
  const { rows, step, threads } = matrixTile(config);
  return (
    // The forward's lanes carry state from step to step, so all of them must have rows.
    (config.pass !== 'forward' || allLanesWeigh(config)) &&
    // A lane weighs one row, a subgroup's rows share one word of a mask, and a thread brings one lse or delta.
    rows <= threads &&
    config.lanes <= 32 * lanesPerRow(config) &&
    2 * step <= threads &&
    dividesEvenly(config) &&
    workgroupBytes(config) <= maxBytes &&
    threads <= maxThreads
  );
}

/** Whether there is a tiling of every pass and head size for these units. */
export function areUsable({ fragment, lanes }: MatrixUnits): boolean {
  return fragment <= lanes && lanes <= 64;
}

/** The best tiling that the device can run. A team does not always divide a head evenly, and memory may be short. */
export function matrixConfig(choice: TilingChoice): MatrixConfig {
  const { config, target } = choice;
  const { fragment, lanes, isSoftware } = target;
  const configOf = ([subgroups, team, bands, step, schedule, copies]: Row): MatrixConfig => {
    const tiling: MatrixTiling = { subgroups, team, bands, step, schedule, copies, unrolls: !isSoftware };
    return { ...config, ...tiling, fragment, lanes };
  };
  const schedule = config.pass === 'forward' ? 'paired' : 'serial';
  const smallest: Row = [Math.max(2, 32 / lanes), 1, Math.ceil(lanes / 2 / fragment), 16, schedule, 1];
  const preferred = (isSoftware ? inSoftware : onGpu)(choice).map(configOf);
  return preferred.find((candidate) => canRun(candidate, target)) ?? configOf(smallest);
}
