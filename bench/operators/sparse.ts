// maskAs, and the products and softmax on an even pattern and on one with a full row.
import { type FloatDType, type Tensor, vjp } from '@wgops/core';
import { maskAs, maskedMatmul, matmul, type SparseLayout, type SparseTensor, softmax } from '@wgops/sparse';
import { randomTensor } from '../data.js';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { lazy } from '../harness/lazy.js';
import { type Call, ourCall, theirCall } from './operator.js';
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

type Floats = Tensor<FloatDType>;

/** The length of the dense operands' rows. */
const WIDTH = 128;
/** For sums of up to 2¹⁸ terms in f32, judged on a few elements. */
const TOLERANCE = 1e-5;

/** A matrix on the host and on the device, and two dense operands with as many rows. */
interface Operands {
  readonly matrix: Matrix;
  readonly a: SparseTensor<FloatDType>;
  readonly x: Floats;
  readonly y: Floats;
}

/** Types `error` by what `run` gives. */
function checked<Result>(run: () => Result, error: (result: Result) => Promise<number>): Checked {
  return { run, error };
}

interface Checked {
  run(): unknown;
  error(result: unknown): Promise<number>;
}

/** `peers/sparse.py` knows the calls by the same names. */
const CALLS = {
  maskAs: ({ matrix, a, x }) =>
    checked(
      () => maskAs(x, a),
      (result) => maskAsError(matrix, x, result),
    ),
  maskAsGradient({ matrix, a, x }): Checked {
    const { pullback } = vjp((own) => maskAs(own, a), [x]);
    return checked(
      () => pullback(a.values)[0],
      (dx) => denseError(matrix, dx),
    );
  },
  matmul: ({ matrix, a, x }) =>
    checked(
      () => matmul(a, x),
      (result) => matmulError(matrix, x, result, false),
    ),
  matmulGradient({ matrix, a, x, y }): Checked {
    const { pullback } = vjp((own) => matmul(a, own), [x]);
    return checked(
      () => pullback(y)[0],
      (dx) => matmulError(matrix, y, dx, true),
    );
  },
  maskedMatmul: ({ matrix, a, x, y }) =>
    checked(
      () => maskedMatmul(y, x, a, { transposeB: true }),
      (result) => maskedMatmulError(matrix, y, x, result),
    ),
  softmax: ({ matrix, a }) =>
    checked(
      () => softmax(a),
      (result) => softmaxError(matrix, result),
    ),
} satisfies Record<string, (operands: Operands) => Checked>;

type Name = keyof typeof CALLS;

async function open({ context, scope }: Bench, name: Name, matrix: Matrix, layout: SparseLayout): Promise<Call> {
  const shape = [matrix.size, name.startsWith('maskAs') ? matrix.size : WIDTH];
  const [x, y] = scope.add(await Promise.all([0, 1].map((seed) => randomTensor(context, shape, 'f32', seed))));
  const a = scope.run(() => (layout === 'coo' ? asCoo(context, matrix) : asCsr(context, matrix)));
  const { run, error } = scope.run(() => CALLS[name]({ matrix, a, x, y }));
  // What a pattern works out once is outside the timing, and outside the memory that a call takes.
  const result = scope.run(run);
  const before = context.memory().liveBytes;
  context.resetPeakMemory();
  context.scope(() => void run());
  const figures = { allocated: context.memory().peakBytes - before, values: a.values.byteLength };
  return { run, error: () => error(result), figures };
}

/** In f32. */
export function sparseCases(quick: boolean): Case[] {
  const graph = { size: quick ? 300 : 2 ** 18, perRow: 16 };
  const patterns: Record<string, PatternSpec> = {
    pruned: { size: quick ? 200 : 8192, perRow: quick ? 2 : 82, fullRow: false },
    graph: { ...graph, fullRow: false },
    'full-row': { ...graph, fullRow: true },
  };
  return Object.entries(patterns).flatMap(([kind, spec]) => {
    const matrix = lazy(() => drawMatrix(spec));
    const caseOf = (name: Name, layout: SparseLayout = 'csr'): Case => ({
      name: `sparse/${kind}/${name}/${layout}`,
      facts: () => ({
        call: name.replace('Gradient', ''),
        pass: name.endsWith('Gradient') ? 'backward' : 'forward',
        pattern: `${layout.toUpperCase()}, ${spec.size}², ${spec.perRow} a row${spec.fullRow ? ', one row full' : ''}`,
      }),
      sides: {
        wgops: ourCall((bench) => open(bench, name, matrix(), layout), TOLERANCE),
        pytorch: theirCall('sparse', 'f32', { ...spec, call: name, layout, width: WIDTH }),
      },
    });
    const products = [caseOf('matmul'), caseOf('maskedMatmul'), caseOf('softmax')];
    if (kind !== 'pruned') return products;
    return [
      caseOf('maskAs', 'coo'),
      caseOf('maskAs'),
      caseOf('maskAsGradient', 'coo'),
      caseOf('matmulGradient'),
      ...products,
    ];
  });
}
