// The functions that give a new pattern.
import { type Context, type DType, type Shape, type Tensor, vjpAsync } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { type Case, isFloat, type Results, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { coalesceOperator } from '../src/coalesce/coalesce.js';
import { coalesce, type SparseLayout, type SparseTensor, toCoo, toCsr, transpose } from '../src/index.js';
import { maskAsOperator } from '../src/mask-as/mask-as.js';
import { transposeOperator } from '../src/transpose/transpose.js';
import {
  addRows,
  coalesced,
  compareEntries,
  expectedIndices,
  type HostPattern,
  LAYOUTS,
  partsOf,
  pickRows,
  placeOf,
  randomValues,
  range,
  scattered,
  sparseTensor,
  storedAs,
  sumTolerance,
  withHub,
  without,
} from './patterns.js';

/** What a function makes of a pattern: the new one, and the new entry that each old one goes to. */
interface Outcome {
  readonly layout: SparseLayout;
  readonly pattern: HostPattern;
  readonly targets: readonly number[];
}

interface RearrangeCase extends Case {
  readonly layout: SparseLayout;
  /** The layout of the input. */
  readonly from: SparseLayout;
  readonly pattern: HostPattern;
  readonly dense: Shape;
  readonly action: keyof typeof ACTIONS;
}

function merged(layout: SparseLayout, from: HostPattern): Outcome {
  const pattern = coalesced(from);
  const numbers = new Map(pattern.entries.map((entry, at) => [String(entry), at]));
  return { layout, pattern, targets: from.entries.map((entry) => numbers.get(String(entry)) as number) };
}

function transposed(layout: SparseLayout, { shape, entries }: HostPattern): Outcome {
  const swap = (items: readonly number[]): number[] => [...items.slice(0, -2), ...items.slice(-2).reverse()];
  const swapped = entries.map(swap);
  const stored = layout === 'coo' ? swapped : swapped.toSorted(compareEntries);
  const numbers = new Map(stored.map((entry, at) => [entry, at]));
  const targets = swapped.map((entry) => numbers.get(entry) as number);
  return { layout, pattern: { shape: swap(shape), entries: stored }, targets };
}

interface Action {
  run(a: SparseTensor): SparseTensor | Promise<SparseTensor>;
  outcome(layout: SparseLayout, pattern: HostPattern): Outcome;
}

const ACTIONS: Record<'coalesce' | 'toCsr' | 'toCoo' | 'transpose', Action> = {
  coalesce: { run: coalesce, outcome: merged },
  toCsr: { run: toCsr, outcome: (_, pattern) => merged('csr', pattern) },
  toCoo: { run: toCoo, outcome: (_, pattern) => ({ layout: 'coo', pattern, targets: range(pattern.entries.length) }) },
  transpose: { run: transpose, outcome: transposed },
};

/** The parts of `f(input)`, and the gradient for a cotangent of its values. */
async function differentiate<Input extends Tensor | SparseTensor>(
  context: Context,
  f: (input: Input) => SparseTensor | Promise<SparseTensor>,
  input: Input,
  cotangent: Tensor,
): Promise<Results> {
  const { output, pullback } = await vjpAsync(f, [input]);
  const scope = context.createScope();
  scope.add(pullback);
  const [gradient] = (await pullback(cotangent).finally(() => scope.dispose())) as (
    | Tensor
    | SparseTensor
    | undefined
  )[];
  return { ...partsOf(output), gradient: gradient && 'values' in gradient ? gradient.values : gradient };
}

function prepare({ dtype, from, pattern, dense, action }: RearrangeCase): Trial {
  const { run, outcome } = ACTIONS[action];
  const result = outcome(from, pattern);
  const [count, width] = [result.pattern.entries.length, sizeOf(dense)];
  const values = randomValues(pattern.entries.length * width, dtype, 1);
  const cotangent = randomValues(count * width, dtype, 2);
  const tolerance = count < pattern.entries.length ? sumTolerance(dtype) : 0;
  return {
    expected: {
      values: {
        values: addRows(dtype, values, result.targets, count, width),
        tolerance,
        shape: [count, ...dense],
        dtype,
      },
      shape: { values: [...result.pattern.shape, ...dense] },
      ...expectedIndices(result.layout, result.pattern),
      ...(isFloat(dtype) && { gradient: { values: pickRows(cotangent, result.targets, width), dtype } }),
    },
    run: (context) => {
      const a = sparseTensor(from, pattern, context.tensor(values, [pattern.entries.length, ...dense], dtype));
      return differentiate(context, (own) => run(own), a, context.tensor(cotangent, [count, ...dense], dtype));
    },
  };
}

type Row = [
  name: string,
  layouts: readonly SparseLayout[],
  dtypes: readonly DType[],
  pattern: HostPattern,
  dense?: Shape,
];

/** `layout` is the key of the suite's kernels, where that is not the input's layout. */
function casesOf(action: RearrangeCase['action'], table: readonly Row[], layout?: SparseLayout): RearrangeCase[] {
  return table.flatMap(([title, layouts, dtypes, pattern, dense = []]) =>
    layouts.flatMap((from) =>
      dtypes.map((dtype) => {
        const name = `${action} of ${from}, ${title}`;
        return { name, action, from, layout: layout ?? from, dtype, pattern: storedAs(from, pattern), dense };
      }),
    ),
  );
}

const BATCH = without(without(scattered([3, 6, 11], 91), 0, 1), 1, 5);
const LONG = 2 ** 31 - 1;
/** Its coordinates are few but far apart, so that places repeat and every digit of the sort matters. */
const VAST: HostPattern = {
  shape: [LONG, 3, 70000, LONG],
  entries: scattered([3, 3, 3, 3], 99).entries.map(([a, b, c, d]) => [a * 1e9, b, c * 34999, d * 1e9]),
};

// biome-ignore format: a table
const MATRICES: Row[] = [
  ['a long row and a long column', LAYOUTS, ['f32'], withHub(withHub(scattered([300, 411], 900), 0, 7, 2100), 1, 410, 2100)],
  ['a coalesced batch',            LAYOUTS, ['f32'], coalesced(BATCH)],
  ['no entries',                   LAYOUTS, ['f32'], scattered([2, 3, 4], 0)],
  ['no rows',                      LAYOUTS, ['f32'], scattered([0, 4], 0)],
];

// biome-ignore format: a table
const HYBRIDS: Row[] = [
  ['an odd dense axis',      ['coo'], ['f16'], scattered([5, 7], 61), [3]],
  ['more places than 2⁶⁴',   ['coo'], ['f32'], VAST],
];

export const coalesceSuite: Suite<RearrangeCase> = {
  name: 'coalesce',
  operator: coalesceOperator,
  cases: [
    ...casesOf('coalesce', [['a batch', LAYOUTS, DTYPES, BATCH], ...MATRICES, ...HYBRIDS]),
    ...casesOf('coalesce', [['no sparse axis', ['coo'], ['f32'], scattered([], 3)]]),
    ...casesOf('toCsr', [['a batch', LAYOUTS, ['f32'], BATCH], ...MATRICES]),
    ...casesOf('toCoo', [['a batch', LAYOUTS, ['f32'], BATCH], ...MATRICES]),
  ],
  prepare,
};

export const transposeSuite: Suite<RearrangeCase> = {
  name: 'sparseTranspose',
  operator: transposeOperator,
  cases: casesOf('transpose', [['a batch', LAYOUTS, DTYPES, BATCH], ...MATRICES, ...HYBRIDS], 'csr'),
  prepare,
};

interface FromDenseCase extends Case {
  readonly layout: SparseLayout;
  readonly pattern: HostPattern;
  readonly dense: Shape;
}

function prepareFromDense({ dtype, layout, pattern, dense }: FromDenseCase): Trial {
  const [size, count, width] = [sizeOf(pattern.shape), pattern.entries.length, sizeOf(dense)];
  const places = pattern.entries.map((entry) => placeOf(pattern.shape, entry));
  // Each slice has one element that is not zero. A NaN is not zero, and -0 is.
  const values = randomValues(count * width, dtype, 1).map((value, at) =>
    at % width === Math.floor(at / width) % width ? (at === 0 && isFloat(dtype) ? Number.NaN : value || 1) : 0,
  );
  const x = addRows(dtype, values, places, size, width).map((value) => (value === 0 && isFloat(dtype) ? -0 : value));
  const cotangent = randomValues(count * width, dtype, 2);
  const shape = [...pattern.shape, ...dense];
  return {
    expected: {
      values: { values, shape: [count, ...dense], dtype },
      shape: { values: shape },
      ...expectedIndices(layout, pattern),
      ...(isFloat(dtype) && { gradient: { values: addRows(dtype, cotangent, places, size, width), shape } }),
    },
    run: (context) => {
      const convert = (own: Tensor): Promise<SparseTensor> =>
        layout === 'csr' ? toCsr(own) : toCoo(own, { sparseAxes: pattern.shape.length });
      return differentiate(
        context,
        convert,
        context.tensor(x, shape, dtype),
        context.tensor(cotangent, [count, ...dense], dtype),
      );
    },
  };
}

// biome-ignore format: a table
const DENSE: Row[] = [
  ['a batch',        LAYOUTS, DTYPES,  BATCH],
  ['a large matrix', LAYOUTS, ['f32'], scattered([301, 499], 700)],
  ['all zero',       LAYOUTS, ['f32'], scattered([3, 4], 0)],
  ['empty',          LAYOUTS, ['f32'], scattered([2, 0, 4], 0)],
  ['rank 0',         ['coo'], ['f32'], scattered([], 1)],
  ['a dense axis',   ['coo'], ['f16'], scattered([5, 7], 20), [3]],
];

export const fromDenseSuite: Suite<FromDenseCase> = {
  name: 'toSparse',
  operator: maskAsOperator,
  cases: DENSE.flatMap(([name, layouts, dtypes, pattern, dense = []]) =>
    layouts.flatMap((layout) =>
      dtypes.map((dtype) => ({ name: `${layout}, ${name}`, layout, dtype, pattern: coalesced(pattern), dense })),
    ),
  ),
  prepare: prepareFromDense,
};
