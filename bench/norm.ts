// Norms, softmax and cross-entropy, which are all bound by memory.
import { ARITHMETIC, ROUNDING } from '../packages/norm/conformance/reference.js';
import { speedUp, timeBeside } from './beside.js';
import { memoryCeiling } from './ceiling.js';
import { errorCell, judge } from './check.js';
import { type Bench, crossEntropyJob, type Job, rowJobs, spectralJobs } from './norm-jobs.js';
import { figure, K, M, percent, print, type Row } from './report.js';
import type { Rig } from './timing.js';

const BOTH = { backward: true };

async function makeJobs(bench: Bench, quick: boolean): Promise<Record<'norms' | 'spectral' | 'others', Job[]>> {
  const scaled = (length: number): number => (quick ? Math.max(2, length / K) : length);
  const tokens = [scaled(16 * K), 4 * K];
  const gather = async (pending: readonly Promise<Job | Job[]>[]): Promise<Job[]> =>
    (await Promise.all(pending)).flat();
  return {
    norms: await gather([
      rowJobs(bench, 'rmsNorm', 'f16', tokens, BOTH),
      rowJobs(bench, 'layerNorm', 'f16', tokens, BOTH),
    ]),
    spectral: await gather([
      spectralJobs(bench, [scaled(4 * K), 4 * K], BOTH),
      spectralJobs(bench, [scaled(256 * K), 64]),
      spectralJobs(bench, [64, scaled(256 * K)]),
    ]),
    others: await gather([
      rowJobs(bench, 'layerNorm', 'f16', [scaled(4 * M), 16]),
      rowJobs(bench, 'rmsNorm', 'f16', quick ? [2, 32 * K] : [64, M]),
      rowJobs(bench, 'rmsNorm', 'f16', tokens, { residual: true }),
      rowJobs(bench, 'groupNorm', 'f16', [scaled(512), 128, 32, 32]),
      rowJobs(bench, 'softmax', 'bf16', tokens),
      crossEntropyJob(bench, 'bf16', [scaled(4 * K), 32000]),
    ]),
  };
}

/** Measures the norms, softmax and cross-entropy beside PyTorch, and as a share of the memory's bandwidth. */
export async function benchNorm(rig: Rig): Promise<void> {
  const { context, quick } = rig;
  const scope = context.createScope();
  try {
    const groups = await makeJobs({ context, scope }, quick);
    const jobs = Object.values(groups).flat();
    const errors = await Promise.all(jobs.map((job) => job.error()));
    const ceiling = await memoryCeiling(rig);
    const times = await timeBeside(rig, 'norm', jobs);
    const rows = jobs.map(({ call, pass, dtype, shape, bytes }, at): Row => {
      const { ours = Number.NaN, theirs } = times[at];
      // Some answers are made from a rounded result, and sampled sums may partly cancel.
      const accuracy = judge(`${call}, ${pass}, ${dtype}`, errors[at], 3 * ROUNDING[dtype] + 2 * ARITHMETIC);
      return {
        call,
        pass,
        dtype,
        shape: shape.join(' × '),
        ms: figure(ours),
        'PyTorch, ms': figure(theirs),
        'of PyTorch': figure(speedUp(times[at])),
        'GB/s': figure(bytes / ours / 1e6),
        'of the ceiling': percent(bytes / ours / 1e6 / ceiling, 0),
        error: errorCell(accuracy),
      };
    });
    const reach = (group: readonly Job[], ratio: number): boolean =>
      group.every((job) => (speedUp(times[jobs.indexOf(job)]) ?? 0) >= ratio);
    const targets = {
      'layer and RMS norm at least as fast as PyTorch, forward and backward': reach(groups.norms, 1),
      'spectral norm of a square weight twice as fast, with and without its backward': reach(
        groups.spectral.slice(0, 2),
        2,
      ),
    };
    const title = `Norms. GB/s counts the passes that an ideal kernel makes. The ceiling, an f32 add, moves ${figure(ceiling)} GB/s`;
    print(title, rows, quick ? {} : targets);
  } finally {
    scope.dispose();
  }
}
