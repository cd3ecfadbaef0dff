import { type DType, type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { type Case, isFloat, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { maskAs, type SparseLayout, toDense } from '../src/index.js';
import { maskAsOperator } from '../src/mask-as/mask-as.js';
import { toDenseOperator } from '../src/to-dense/to-dense.js';
import {
  addRows,
  coalesced,
  expectedIndices,
  type HostPattern,
  LAYOUTS,
  maskOf,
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

interface PlaceCase extends Case {
  readonly layout: SparseLayout;
  readonly pattern: HostPattern;
  /** The lengths of the dense axes. */
  readonly dense?: Shape;
  /** Answers worked out by hand, in place of random inputs. */
  readonly vector?: { x: number[]; values: number[]; cotangent: number[]; dx: number[] };
}

const X = [1, 0, 3, 4, 5, 6];

// biome-ignore format: a table
const VECTORS: Omit<PlaceCase, 'dtype'>[] = [
  { name: 'repeats out of order', layout: 'coo', pattern: { shape: [2, 3], entries: [[1, 2], [0, 0], [1, 2]] },
    vector: { x: X, values: [6, 1, 6], cotangent: [10, 20, 30], dx: [20, 0, 0, 0, 0, 40] } },
  { name: 'a zero stays stored', layout: 'csr', pattern: { shape: [2, 3], entries: [[0, 0], [0, 1], [1, 2]] },
    vector: { x: X, values: [1, 0, 6], cotangent: [10, 20, 30], dx: [10, 20, 0, 0, 0, 30] } },
  { name: 'a whole row', layout: 'coo', pattern: { shape: [2], entries: [[1]] }, dense: [3],
    vector: { x: X, values: [4, 5, 6], cotangent: [10, 20, 30], dx: [0, 0, 0, 10, 20, 30] } },
  { name: 'batch items of unlike counts', layout: 'csr', pattern: { shape: [2, 2, 3], entries: [[0, 0, 2], [1, 1, 0], [1, 1, 1]] },
    vector: { x: range(12).map((at) => at + 1), values: [3, 10, 11], cotangent: [10, 20, 30], dx: [0, 0, 10, 0, 0, 0, 0, 0, 0, 20, 30, 0] } },
];

const BATCH = without(without(scattered([3, 6, 11], 91), 0, 1), 1, 5);

// biome-ignore format: a table
const TABLE: [name: string, layouts: readonly SparseLayout[], dtypes: readonly DType[], pattern: HostPattern, dense?: Shape][] = [
  ['a batch with an empty item',       LAYOUTS, DTYPES,          BATCH],
  ['several workgroups, coalesced',    LAYOUTS, ['f32', 'f16'],  coalesced(scattered([67, 129], 1301))],
  ['few entries in a large matrix',    LAYOUTS, ['f32', 'bf16'], withHub(scattered([301, 499], 77), 1, 498, 30)],
  ['a long row among empty ones',      ['csr'], ['f32'],         withHub(scattered([50, 40], 9), 0, 31, 1500)],
  ['4,096 entries at one place',       ['coo'], ['f16'],         scattered([1, 1], 4096)],
  ['no entries',                       LAYOUTS, ['f32'],         scattered([3, 4], 0)],
  ['no rows',                          LAYOUTS, ['f32'],         scattered([2, 0, 4], 0)],
  ['rank 5',                           ['coo'], ['f32'],         scattered([2, 3, 1, 5, 4], 70)],
  ['no sparse axis',                   ['coo'], ['f32'],         scattered([], 3)],
  ['dense axes of whole quads',        ['coo'], ['f32', 'f16'],  scattered([5, 7], 60), [2, 12]],
  ['a dense axis of whole words',      ['coo'], ['i32', 'bf16'], scattered([5, 7], 60), [6]],
  ['an odd dense axis',                ['coo'], ['f16'],         scattered([5, 7], 61), [3]],
  ['an empty dense axis',              ['coo'], ['f32'],         scattered([5, 7], 6), [0]],
];

const CASES: PlaceCase[] = TABLE.flatMap(([name, layouts, dtypes, pattern, dense]) =>
  layouts.flatMap((layout) =>
    dtypes.map((dtype) => ({ name: `${layout}, ${name}`, layout, dtype, pattern: storedAs(layout, pattern), dense })),
  ),
);

/** Random inputs for both directions, with the answers. */
function workOut({ dtype, pattern, dense = [], vector }: PlaceCase): Required<PlaceCase>['vector'] {
  if (vector) return vector;
  const [size, width] = [sizeOf(pattern.shape), sizeOf(dense)];
  const places = pattern.entries.map((entry) => placeOf(pattern.shape, entry));
  const x = randomValues(size * width, dtype, 1);
  // Ones show a sum that rounds after each term: in f16 it stops at 2,048.
  const cotangent = randomValues(places.length * width, dtype, 2).map((value) => (places.length === 4096 ? 1 : value));
  return { x, values: pickRows(x, places, width), cotangent, dx: addRows(dtype, cotangent, places, size, width) };
}

function prepareMaskAs(testCase: PlaceCase): Trial {
  const { dtype, layout, pattern, dense = [] } = testCase;
  const { x, values, cotangent, dx } = workOut(testCase);
  const [shape, valuesShape] = [
    [...pattern.shape, ...dense],
    [pattern.entries.length, ...dense],
  ];
  return {
    expected: {
      values: { values, shape: valuesShape, dtype },
      shape: { values: shape },
      ...expectedIndices(layout, pattern),
      ...(isFloat(dtype) && { dx: { values: dx, tolerance: sumTolerance(dtype), shape, dtype }, second: { values } }),
    },
    run: (context) => {
      const mask = maskOf(context, layout, pattern, dense);
      const input = context.tensor(x, shape, dtype);
      const { output, pullback } = vjp((own) => maskAs(own, mask), [input]);
      if (!isFloat(dtype)) return partsOf(output);
      // The gradient is linear in the cotangent, and its own gradient is maskAs again.
      const outer = vjp((own) => pullback(own)[0] as Tensor, [context.tensor(cotangent, valuesShape, dtype)]);
      return { ...partsOf(output), dx: outer.output, second: outer.pullback(input)[0] };
    },
  };
}

function prepareToDense(testCase: PlaceCase): Trial {
  const { dtype, layout, pattern, dense = [] } = testCase;
  const { x, values, cotangent, dx } = workOut(testCase);
  const shape = [...pattern.shape, ...dense];
  return {
    expected: {
      out: { values: dx, tolerance: sumTolerance(dtype), shape, dtype },
      ...(isFloat(dtype) && { dvalues: { values, dtype } }),
    },
    run: (context) => {
      const a = sparseTensor(
        layout,
        pattern,
        context.tensor(cotangent, [pattern.entries.length, ...dense], dtype),
        true,
      );
      const { output, pullback } = vjp((own) => toDense(own), [a]);
      return { out: output, dvalues: pullback(context.tensor(x, shape, dtype))[0]?.values };
    },
  };
}

export const maskAsSuite: Suite<PlaceCase> = {
  name: 'maskAs',
  operator: maskAsOperator,
  cases: [...VECTORS.map((row): PlaceCase => ({ ...row, dtype: 'f32' })), ...CASES],
  prepare: prepareMaskAs,
};

/** Its indices come as tensors, where those of `maskAsSuite` come as arrays. */
export const toDenseSuite: Suite<PlaceCase> = {
  name: 'toDense',
  operator: toDenseOperator,
  cases: CASES,
  prepare: prepareToDense,
};
