// Elementwise operators, which are bound by memory when they are large and by the host when they are small.
import type { FloatDType } from '@wgops/core';
import { SUM_TOLERANCE } from '../tools/conformance/arrays.js';
import { type PairTimes, speedUp, timeBeside } from './beside.js';
import { memoryCeiling } from './ceiling.js';
import { errorCell, judge } from './check.js';
import { type Job, Workshop } from './elementwise-jobs.js';
import { figure, K, percent, print, type Row } from './report.js';
import type { Rig } from './timing.js';

const DTYPES: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const SMALL = [40, 96] as const;

interface Measured extends PairTimes {
  readonly job: Job;
  readonly error: string;
}

/** A target that PyTorch was not there for is not met. */
function reach(group: readonly Measured[], ratio: number): boolean {
  return group.every((each) => (speedUp(each) ?? 0) >= ratio);
}

function rowOf(measured: Measured, ceiling: number): Row {
  const { job, ours = Number.NaN, theirs, error } = measured;
  const rate = job.bytes / ours / 1e6;
  return {
    call: job.label,
    dtype: job.dtype,
    ms: figure(ours),
    'PyTorch, ms': figure(theirs),
    'of PyTorch': figure(speedUp(measured)),
    'GB/s': figure(rate),
    'of the ceiling': percent(rate / ceiling, 0),
    error,
  };
}

async function makeJobs(
  large: Workshop,
  small: Workshop,
): Promise<Record<'flat' | 'broadcast' | 'others' | 'small', Job[]>> {
  const { shape } = large;
  const [row, column] = [[shape[1]], [shape[0], 1]];
  const gather = async (pending: readonly Promise<Job | Job[]>[]): Promise<Job[]> =>
    (await Promise.all(pending)).flat();
  return {
    flat: await gather([
      ...DTYPES.map((dtype) => large.bothWays('lerp', ' by a number', dtype, [shape, shape, 0.3])),
      large.bothWays('lerp', ' by a tensor', 'bf16', [shape, shape, shape]),
    ]),
    broadcast: await gather(
      DTYPES.slice(0, 2).map((dtype) => large.bothWays('lerp', ' to a row by a column', dtype, [shape, row, column])),
    ),
    others: await gather([
      large.bothWays('silu', '', 'f16', [shape]).then(([forward]) => forward),
      large.bothWays('gelu', '', 'bf16', [shape]),
      large.bothWays('swiglu', '', 'bf16', [shape, shape]),
      large.rotary('bf16'),
      large.adamW(),
    ]),
    small: (await small.bothWays('lerp', ' by a number', 'f32', [SMALL, SMALL, 0.3])).slice(0, 1),
  };
}

/** Measures `lerp`, some activations, `rotary` and `adamW` beside PyTorch, and the cost of a small call. */
export async function benchElementwise(rig: Rig): Promise<void> {
  const { context, quick } = rig;
  const shape = quick ? ([64, K] as const) : ([16 * K, 4 * K] as const);
  const scope = context.createScope();
  try {
    const groups = await makeJobs(new Workshop(context, scope, shape), new Workshop(context, scope, SMALL));
    const jobs = Object.values(groups).flat();
    const times = await timeBeside(rig, 'elementwise', jobs);
    const ceiling = await memoryCeiling(rig);
    const errors = await Promise.all(
      jobs.map(async (job) =>
        errorCell(judge(`${job.label}, ${job.dtype}`, await job.error(), SUM_TOLERANCE[job.dtype])),
      ),
    );
    const measured = jobs.map((job, at): Measured => ({ job, error: errors[at], ...times[at] }));
    const [flat, broadcast, others, [small]] = Object.values(groups).map((group) =>
      measured.filter(({ job }) => group.includes(job)),
    );

    print(
      `Elementwise operators on ${shape.join(' × ')}. The ceiling, an f32 add, moves ${figure(ceiling)} GB/s`,
      [...flat, ...broadcast, ...others].map((each) => rowOf(each, ceiling)),
      quick
        ? {}
        : {
            'lerp at 0.95 of PyTorch or better in every dtype, forward and backward': reach(flat, 0.95),
            'lerp at 0.9 of PyTorch or better when broadcasting': reach(broadcast, 0.9),
          },
    );
    const [ours = Number.NaN, theirs] = [small.ours, small.theirs].map((ms) => ms && 1000 * ms);
    print(
      `The wall time of a small call, on ${SMALL.join(' × ')}, in a long run of them`,
      [{ call: small.job.label, µs: figure(ours), 'PyTorch, µs': figure(theirs), error: small.error }],
      quick ? {} : { 'a small operator costs at most 15 µs a call': ours <= 15 },
    );
  } finally {
    scope.dispose();
  }
}
