// maskAs, and the products and softmax on an even pattern and on one with a full row.
import { type Context, type FloatDType, type Tensor, vjp } from '@wgops/core';
import { maskAs, maskedMatmul, matmul, type SparseLayout, type SparseTensor, softmax } from '@wgops/sparse';
import { type Pair, type PairTimes, speedUp, timeBeside } from './beside.js';
import { errorCell, judge } from './check.js';
import { randomTensor } from './data.js';
import { figure, print, type Row, type Targets } from './report.js';
import {
  asCoo,
  asCsr,
  denseError,
  drawMatrix,
  type Matrix,
  maskAsError,
  maskedMatmulError,
  matmulError,
  type PatternSpec,
  softmaxError,
} from './sparse-patterns.js';
import type { Rig } from './timing.js';

type Floats = Tensor<FloatDType>;

/** The length of the dense operands' rows. */
const WIDTH = 128;
/** For sums of up to 2¹⁸ terms in f32, judged on a few elements. */
const TOLERANCE = 1e-5;

/** One line of a table. */
interface Job extends Pair {
  readonly call: string;
  readonly pattern: string;
  ours(): unknown;
  error(result: unknown): Promise<number>;
}

/** `peers/sparse.py` knows the call by the same name. */
function job<Result>(
  call: string,
  { size, perRow, fullRow }: PatternSpec,
  layout: SparseLayout,
  ours: () => Result,
  error: (result: Result) => Promise<number>,
): Job {
  const pattern = `${layout.toUpperCase()}, ${size}², ${perRow} a row${fullRow ? ', one row full' : ''}`;
  return { call, pattern, ours, error, theirs: { call, layout, size, perRow, fullRow, width: WIDTH } };
}

/** The first two are `maskAs` on COO and on CSR. The layouts share the gradient's kernel. */
function maskJobs(matrix: Matrix, x: Floats): Job[] {
  const masks = [asCoo(x.context, matrix), asCsr(x.context, matrix)];
  const { pullback } = vjp((own) => maskAs(own, masks[0]), [x]);
  const forward = (mask: SparseTensor): Job =>
    job(
      'maskAs',
      matrix,
      mask.layout,
      () => maskAs(x, mask),
      (y) => maskAsError(matrix, x, y),
    );
  return [
    ...masks.map(forward),
    job(
      'gradient of maskAs',
      matrix,
      'coo',
      () => pullback(masks[0].values)[0],
      (dx) => denseError(matrix, dx),
    ),
  ];
}

function productJobs(matrix: Matrix, b: Floats, c: Floats, withGradient: boolean): Job[] {
  const a: SparseTensor<FloatDType> = asCsr(b.context, matrix);
  const sample = (): SparseTensor<FloatDType> => maskedMatmul(c, b, a, { transposeB: true });
  const jobs = [
    job(
      'matmul',
      matrix,
      'csr',
      () => matmul(a, b),
      (y) => matmulError(matrix, b, y, false),
    ),
    job('maskedMatmul', matrix, 'csr', sample, (y) => maskedMatmulError(matrix, c, b, y)),
    job(
      'softmax',
      matrix,
      'csr',
      () => softmax(a),
      (y) => softmaxError(matrix, y),
    ),
  ];
  if (!withGradient) return jobs;
  const { pullback } = vjp((own) => matmul(a, own), [b]);
  return [
    ...jobs,
    job(
      'dense gradient of matmul',
      matrix,
      'csr',
      () => pullback(c)[0],
      (db) => matmulError(matrix, c, db, true),
    ),
  ];
}

/** The most that one call adds to the live memory, scratch included. */
function bytesAllocated(context: Context, work: () => unknown): number {
  const before = context.memory().liveBytes;
  context.resetPeakMemory();
  context.scope(() => void work());
  return context.memory().peakBytes - before;
}

async function rowOf(context: Context, { call, pattern, ours, error }: Job, times: PairTimes): Promise<Row> {
  const scope = context.createScope();
  const accuracy = judge(`${call}, ${pattern}`, await error(scope.run(ours)).finally(() => scope.dispose()), TOLERANCE);
  return {
    call,
    pattern,
    ms: figure(times.ours),
    'PyTorch, ms': figure(times.theirs),
    'times as fast': figure(speedUp(times)),
    'bytes allocated': `${bytesAllocated(context, ours)}`,
    error: errorCell(accuracy),
  };
}

/** Measures the sparse operators in f32 beside PyTorch's. What a pattern works out once is outside the timings. */
export async function benchSparse(rig: Rig): Promise<void> {
  const { context, quick } = rig;
  const pruned = drawMatrix({ size: quick ? 200 : 8192, perRow: quick ? 2 : 82, fullRow: false });
  const graphs = [false, true].map((fullRow) => drawMatrix({ size: quick ? 300 : 2 ** 18, perRow: 16, fullRow }));
  const scope = context.createScope();
  try {
    const draw = async (shape: number[], seed: number): Promise<Floats> =>
      scope.add(await randomTensor(context, shape, 'f32', seed));
    const x = await draw([pruned.size, pruned.size], 0);
    const masking = scope.run(() => maskJobs(pruned, x));
    const products: Job[] = [];
    for (const matrix of [pruned, ...graphs]) {
      const [b, c] = [await draw([matrix.size, WIDTH], 1), await draw([matrix.size, WIDTH], 2)];
      products.push(...scope.run(() => productJobs(matrix, b, c, matrix === pruned)));
    }
    const jobs = [...masking, ...products];
    const times = await timeBeside(rig, 'sparse', jobs);
    const rows: Row[] = [];
    for (const [at, one] of jobs.entries()) rows.push(await rowOf(context, one, times[at]));

    const [coo, csr] = times.map(speedUp);
    const targets: Targets = {
      ...(coo && { 'maskAs matches PyTorch on COO': coo >= 1 }),
      ...(csr && { 'maskAs is 10 times as fast as PyTorch on CSR': csr >= 10 }),
      'maskAs allocates only its values': [0, 1].every(
        (at) => bytesAllocated(context, jobs[at].ours) === pruned.values.byteLength,
      ),
    };
    print(`maskAs in f32, with ${pruned.values.length} entries`, rows.slice(0, masking.length), quick ? {} : targets);
    // The last two patterns differ only in that row, which adds a sixteenth to the entries.
    const [even, uneven] = [times.slice(-6, -3), times.slice(-3)].map((three) => three.map(({ ours = 0 }) => ours));
    const isEven = { 'a full row makes no call take 1.5 times as long': uneven.every((ms, at) => ms < 1.5 * even[at]) };
    print(
      `Products and softmax in f32, with dense rows of ${WIDTH}. PyTorch's softmax is on COO, its only layout`,
      rows.slice(masking.length),
      quick ? {} : isEven,
    );
  } finally {
    scope.dispose();
  }
}
