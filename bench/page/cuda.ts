// CUDA's rows beside others of the same run: our WebGPU back end, and the peers.
import { escaped, figure, table, whole } from './format.js';
import type { Line, Sheet } from './sheet.js';

/** The figures that are times of the work itself. */
const TIMES = ['call', 'step'];

export const overWebGpu = (line: Line, name = 'call'): number => line.figure(name) / line.figure(name, 'cuda');
export const overPeers = (line: Line, name = 'call'): number => line.best(name) / line.figure(name, 'cuda');

/** For each of the twelve masks, a side's time at 8K over that of one of CUDA's other rows. */
export const overCudaRows = (sheet: Sheet, section: string, side: string): number[] =>
  sheet.all(`${section}/`, 12, (line) => sheet.line(`attention/8K/d128/${line.leaf}`).total(side) / line.total('cuda'));

export function cudaTable(sheet: Sheet): string {
  const rows = sheet
    .lines('(norm|indexing|sparse|elementwise|matmul|train)')
    .flatMap((line) =>
      TIMES.filter((name) => Number.isFinite(line.figure(name, 'cuda'))).map((name) => [
        `${escaped(line.name)}${name === 'call' ? '' : `, ${name}`}`,
        figure(1000 * line.figure(name, 'cuda')),
        line.cell('wgops', figure, 1000 * line.figure(name)),
        figure(1000 * line.best(name)),
        figure(overWebGpu(line, name)),
        figure(overPeers(line, name)),
      ]),
    );
  return table(['row', 'CUDA, µs', 'WebGPU, µs', 'fastest peer, µs', 'ratio to WebGPU', 'ratio to the peer'], rows);
}

export function firstStepTable(sheet: Sheet): string {
  const rows = sheet
    .lines('first-step')
    .flatMap((line) =>
      Object.entries({ cold: 'empty', warm: 'filled by an earlier process' }).map(([cache, label]) => [
        label,
        ...['Step', 'Compiled', 'Cached'].map((name) =>
          line.cell('cuda', whole, line.figure(`${cache}${name}`, 'cuda')),
        ),
      ]),
    );
  return table(['disk cache', 'first training step, ms', 'kernels compiled', 'loaded from disk'], rows);
}
