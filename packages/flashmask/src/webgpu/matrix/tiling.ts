import type { MatrixUnits } from '@wgops/core/kernel';
import type { SweepConfig } from '../sweep/roles.js';
import { type MatrixConfig, type MatrixTiling, matrixTile, rowsPerPair, workgroupBytes } from './arena.js';
import { dividesEvenly } from './jobs.js';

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

type Row = [subgroups: number, team: 1 | 2, bands: number, step: number];

/**
 * In order of preference, as timed on an H200. A team does not always divide a head evenly, and a device may have
 * less workgroup memory, so each list ends in plainer tilings.
 */
// biome-ignore format: a table
function preferred({ config: { pass, headSize, valueSize }, target: { isSoftware }, hasFewRows }: TilingChoice): Row[] {
  const width = headSize + valueSize;
  // On a software driver the shortest shader is the best, since compiling is most of the time.
  if (pass === 'forward') {
    if (isSoftware) return [[16, 2, 1, 32], [8, 1, 1, 16]];
    if (hasFewRows) return [[width <= 256 ? 1 : 4, 1, 1, 16]];
    if (width <= 128) return [[4, 2, 2, 32], [4, 1, 1, 32]];
    if (width <= 256) return [[8, 2, 2, 32], [8, 1, 1, 32], [8, 1, 1, 16]];
    return [[8, 1, 1, 16], [4, 1, 1, 16]];
  }
  if (isSoftware) return [[16, 2, 1, 16], [8, 2, 1, 16], [4, 1, 1, 16]];
  return [width <= 256 ? [4, 2, 2, 16] : [8, 2, 1, 16], [4, 1, 1, 16]];
}

/** The best tiling that the device can run. */
export function matrixConfig(choice: TilingChoice): MatrixConfig {
  const { config, target } = choice;
  const { fragment, lanes, isSoftware } = target;
  const configOf = ([subgroups, team, bands, step]: Row): MatrixConfig => {
    const tiling: MatrixTiling = { subgroups, team, bands, step, unrolls: !isSoftware };
    return { ...config, ...tiling, fragment, lanes };
  };
  const fits = (candidate: MatrixConfig): boolean =>
    // The forward's lanes carry state from step to step, so all of them must have rows.
    Number.isInteger(rowsPerPair(candidate) * (config.pass === 'forward' ? 1 : candidate.team)) &&
    dividesEvenly(candidate) &&
    workgroupBytes(candidate) <= target.maxBytes &&
    matrixTile(candidate).threads <= target.maxThreads;
  const smallest: Row = [2, 1, Math.ceil(lanes / 2 / fragment), 16];
  return preferred(choice).map(configOf).find(fits) ?? configOf(smallest);
}
