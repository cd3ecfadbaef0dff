// Matrix products beside PyTorch's.
import type { FloatDType, Tensor } from '@wgops/core';
import { matmul, transpose } from '@wgops/linalg';
import { toleranceOf } from '../packages/linalg/conformance/arrays.js';
import { relativeError } from '../tools/conformance/compare.js';
import { integers } from '../tools/conformance/random.js';
import { speedUp, timeBeside } from './beside.js';
import { errorCell, judge } from './check.js';
import { randomTensor, readVectors } from './data.js';
import { figure, print } from './report.js';
import type { Rig } from './timing.js';

interface Job {
  readonly dtype: FloatDType;
  readonly rows: number;
  readonly columns: number;
  readonly inner: number;
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
}

const TARGET = 0.4;
const SAMPLES = 6;
const CUBE: Job = { dtype: 'f16', rows: 4096, columns: 4096, inner: 4096 };

// biome-ignore format: a table
const JOBS: Readonly<Record<string, Job>> = {
  'square':               CUBE,
  'b transposed':         { ...CUBE, transposeB: true },
  'a transposed':         { ...CUBE, transposeA: true },
  'a layer':              { dtype: 'f16', rows: 16384, columns: 3072, inner: 768, transposeB: true },
  "a weight's gradient":  { dtype: 'f16', rows: 768, columns: 768, inner: 16384, transposeA: true },
  'rows of 4,090':        { dtype: 'f16', rows: 4090, columns: 4090, inner: 4090 },
  'one row':              { dtype: 'f16', rows: 1, columns: 16384, inner: 4096, transposeB: true },
  'f32':                  { ...CUBE, dtype: 'f32' },
  'bf16':                 { ...CUBE, dtype: 'bf16' },
};

function shrink(job: Job): Job {
  const [rows, columns, inner] = [job.rows, job.columns, job.inner].map((length) => length % 64 || 64);
  return { ...job, rows, columns, inner };
}

function operandsOf({ context }: Rig, job: Job): Promise<Tensor<FloatDType>[]> {
  const { dtype, rows, columns, inner } = job;
  const a = randomTensor(context, job.transposeA ? [inner, rows] : [rows, inner], dtype, 0);
  const b = randomTensor(context, job.transposeB ? [columns, inner] : [inner, columns], dtype, 1);
  return Promise.all([a, b]);
}

/** The relative error against float64 where some rows of the result cross some columns. It frees `out`. */
async function errorOf(job: Job, [a, b]: Tensor<FloatDType>[], out: Tensor<FloatDType>): Promise<number> {
  const [rows, columns] = [job.rows, job.columns].map((length, seed) => [
    ...integers(SAMPLES - 1, seed, 0, length - 1),
    length - 1,
  ]);
  const scope = a.context.createScope();
  try {
    scope.add(out);
    const [left, right] = scope.run(() => [job.transposeA ? transpose(a) : a, job.transposeB ? b : transpose(b)]);
    const [lefts, rights, results] = await Promise.all([
      readVectors(left, rows, job.inner),
      readVectors(right, columns, job.inner),
      readVectors(out, rows, job.columns),
    ]);
    const dot = (i: number, j: number): number =>
      lefts
        .subarray(i * job.inner, (i + 1) * job.inner)
        .reduce((sum, value, k) => sum + value * rights[j * job.inner + k], 0);
    const actual = rows.flatMap((_, i) => columns.map((column) => results[i * job.columns + column]));
    return relativeError(
      actual,
      rows.flatMap((_, i) => columns.map((_, j) => dot(i, j))),
    );
  } finally {
    scope.dispose();
  }
}

/** Measures products of several shapes and dtypes. */
export async function benchMatmul(rig: Rig): Promise<void> {
  const names = Object.keys(JOBS);
  const jobs = Object.values(JOBS).map((job) => (rig.quick ? shrink(job) : job));
  const scope = rig.context.createScope();
  try {
    const operands = scope.add(await Promise.all(jobs.map((job) => operandsOf(rig, job))));
    const pairs = jobs.map((job, at) => {
      const [a, b] = operands[at];
      const { transposeA, transposeB } = job;
      return { ours: () => matmul(a, b, { transposeA, transposeB }), theirs: job };
    });
    const times = await timeBeside(rig, 'matmul', pairs);
    const errors = await Promise.all(jobs.map((job, at) => errorOf(job, operands[at], pairs[at].ours())));
    const verdicts = jobs.map(({ dtype, inner }, at) => judge(names[at], errors[at], toleranceOf(dtype, inner)));
    const ratios = times.map(speedUp);
    const rows = jobs.map(({ dtype, rows, columns, inner }, at) => {
      const rate = (ms?: number): string => figure(ms && (2 * rows * columns * inner) / ms / 1e9);
      return {
        case: names[at],
        dtype,
        'rows × inner × columns': `${rows} × ${inner} × ${columns}`,
        wgops: rate(times[at].ours),
        PyTorch: rate(times[at].theirs),
        ratio: figure(ratios[at]),
        error: errorCell(verdicts[at]),
      };
    });
    const isJudged = !rig.quick && ratios[0] !== undefined;
    const target = { [`4096³ in f16 at ${TARGET} of PyTorch`]: verdicts[0].passed && (ratios[0] ?? 0) >= TARGET };
    print('matmul, TFLOP/s', rows, isJudged ? target : {});
  } finally {
    scope.dispose();
  }
}
