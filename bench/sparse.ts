// maskAs, and the products and softmax on an even pattern and on one with a full row.
import { type Context, type FloatDType, type Tensor, vjp } from '@wgops/core';
import { maskAs, maskedMatmul, matmul, type SparseTensor, softmax } from '@wgops/sparse';
import { type Pair, type PairTimes, timeBeside } from './beside.js';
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
interface Job<Result = unknown> extends Pair {
  readonly call: string;
  readonly pattern: string;
  ours(): Result;
  error(result: Result): Promise<number>;
}

const job = <Result>(definition: Job<Result>): Job => definition;

function nameOf({ size, perRow, fullRow }: PatternSpec): string {
  return `${size}², ${perRow} a row${fullRow ? ', one row full' : ''}`;
}

function maskJobs(matrix: Matrix, x: Floats, mask: SparseTensor<FloatDType>): Job[] {
  const { size, perRow, fullRow } = matrix;
  const [pattern, spec] = [
    `${nameOf(matrix)}, ${mask.layout.toUpperCase()}`,
    { size, perRow, fullRow, layout: mask.layout },
  ];
  const { pullback } = vjp((own) => maskAs(own, mask), [x]);
  return [
    job({
      call: 'maskAs',
      pattern,
      ours: () => maskAs(x, mask),
      theirs: { ...spec, call: 'maskAs' },
      error: (y) => maskAsError(matrix, x, y),
    }),
    job({
      call: 'its gradient',
      pattern,
      ours: () => pullback(mask)[0],
      theirs: { ...spec, call: 'toDense' },
      error: (dx) => denseError(matrix, dx),
    }),
  ];
}

function productJobs(matrix: Matrix, a: SparseTensor<FloatDType>, b: Floats, c: Floats): Job[] {
  const { size, perRow, fullRow } = matrix;
  const pattern = nameOf(matrix);
  const theirs = (call: string, layout: string = 'csr'): object => ({
    size,
    perRow,
    fullRow,
    layout,
    call,
    width: WIDTH,
  });
  const { pullback } = vjp((own) => matmul(a, own), [b]);
  return [
    job({
      call: 'matmul',
      pattern,
      ours: () => matmul(a, b),
      theirs: theirs('matmul'),
      error: (y) => matmulError(matrix, b, y, false),
    }),
    job({
      call: 'its dense gradient',
      pattern,
      ours: () => pullback(c)[0],
      theirs: theirs('transposedMatmul'),
      error: (db) => matmulError(matrix, c, db, true),
    }),
    job({
      call: 'maskedMatmul',
      pattern,
      ours: () => maskedMatmul(c, b, a, { transposeB: true }),
      theirs: theirs('maskedMatmul'),
      error: (y) => maskedMatmulError(matrix, c, b, y),
    }),
    // PyTorch has it only for COO.
    job({
      call: 'softmax',
      pattern,
      ours: () => softmax(a),
      theirs: theirs('softmax', 'coo'),
      error: (y) => softmaxError(matrix, y),
    }),
  ];
}

/** The most that one call adds to the live memory, scratch included. */
function bytesAllocated(context: Context, work: () => unknown): number {
  const before = context.memory().liveBytes;
  context.resetPeakMemory();
  context.scope(() => void work());
  return context.memory().peakBytes - before;
}

const speedOf = ({ ours, theirs }: PairTimes): number | undefined => ours && theirs && theirs / ours;

async function rowOf(context: Context, { call, pattern, ours, error }: Job, times: PairTimes): Promise<Row> {
  const scope = context.createScope();
  const accuracy = judge(`${call}, ${pattern}`, await error(scope.run(ours)).finally(() => scope.dispose()), TOLERANCE);
  return {
    call,
    pattern,
    ms: figure(times.ours),
    'PyTorch, ms': figure(times.theirs),
    'times as fast': figure(speedOf(times)),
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
    const masking = scope.run(() => [asCoo, asCsr].flatMap((as) => maskJobs(pruned, x, as(context, pruned))));
    const products: Job[] = [];
    for (const matrix of [pruned, ...graphs]) {
      const [b, c] = [await draw([matrix.size, WIDTH], 1), await draw([matrix.size, WIDTH], 2)];
      products.push(...scope.run(() => productJobs(matrix, asCsr(context, matrix), b, c)));
    }
    const jobs = [...masking, ...products];
    const times = await timeBeside(rig, 'sparse', jobs);
    const rows: Row[] = [];
    for (const [at, one] of jobs.entries()) rows.push(await rowOf(context, one, times[at]));

    const [coo, csr] = [speedOf(times[0]), speedOf(times[2])];
    const targets: Targets = {
      ...(coo && { 'maskAs matches PyTorch on COO': coo >= 1 }),
      ...(csr && { 'maskAs is 10 times as fast as PyTorch on CSR': csr >= 10 }),
      'maskAs allocates only its values': [0, 2].every(
        (at) => bytesAllocated(context, jobs[at].ours) === pruned.values.byteLength,
      ),
    };
    print(`maskAs in f32, with ${pruned.values.length} entries`, rows.slice(0, masking.length), quick ? {} : targets);
    // The last two patterns differ only in that row, which adds a sixteenth to the entries.
    const calls = products.length / 3;
    const slowdowns = times.slice(-calls).map(({ ours = 0 }, at) => ours / (times.at(at - 2 * calls)?.ours ?? 0));
    const isEven = { 'a full row makes no call take 1.5 times as long': Math.max(...slowdowns) < 1.5 };
    print(`CSR in f32, with dense rows of ${WIDTH}`, rows.slice(masking.length), quick ? {} : isEven);
  } finally {
    scope.dispose();
  }
}
