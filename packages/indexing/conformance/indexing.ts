// Get, put and accumulate with their gradients, against loops over the offsets that a geometry selects.
import { type DType, type Shape, type Tensor, vjp } from '@wgops/core';
import { isFloat, sizeOf } from '@wgops/core/internal';
import type { Expected, Suite, Trial } from '@wgops/testing';
import { indexAddOperator } from '../src/accumulate/operator.js';
import { indexGetOperator } from '../src/get/operator.js';
import { indexPutOperator } from '../src/put/operator.js';
import { type Calls, callsOf, type IndexingCase } from './expression.js';
import { broadcastOffsets, GEOMETRIES, type Geometry, offsetsBy } from './geometries.js';
import { numpyCases } from './numpy.js';
import { randomValues } from './ordering-inputs.js';

/** A tree-shaped sum in f32, then one rounding of half a unit in the last place. */
const TOLERANCE = { f32: 1e-6, f16: 2 ** -11 + 1e-6, bf16: 2 ** -8 + 1e-6 };

const ADDITION: Partial<Record<DType, (a: number, b: number) => number>> = {
  i32: (a, b) => (a + b) | 0,
  u32: (a, b) => (a + b) >>> 0,
  bool: (a, b) => a | b,
};

/** `base`, with each of `terms` added at its offset. Terms that cancel are judged by their own size. */
function sums(dtype: DType, shape: Shape, offsets: number[], terms: number[], base?: number[]): Expected {
  const add = ADDITION[dtype] ?? ((a, b) => a + b);
  const values = base?.slice() ?? new Array(sizeOf(shape)).fill(0);
  for (const [at, offset] of offsets.entries()) values[offset] = add(values[offset], terms[at]);
  const floor = Math.sqrt(terms.reduce((squares, term) => squares + term ** 2, 0));
  return { values, shape, dtype, ...(isFloat(dtype) && { tolerance: TOLERANCE[dtype], floor }) };
}

function getTrial(dtype: DType, geometry: Geometry): Trial {
  const { source, shape } = geometry;
  const offsets = offsetsBy(source, shape, geometry.at);
  const [x, dOut] = [randomValues(source, dtype, 0), randomValues(shape, dtype, 1)];
  return {
    expected: {
      out: { values: offsets.map((offset) => x[offset]), shape, dtype },
      ...(isFloat(dtype) && { dx: sums(dtype, source, offsets, dOut) }),
    },
    run: (context) => {
      const { output, pullback } = vjp(callsOf(context, geometry).get, [context.tensor(x, source, dtype)]);
      return { out: output, dx: pullback(context.tensor(dOut, shape, dtype))[0] };
    },
  };
}

function writeTrial(kind: 'put' | 'add', dtype: DType, geometry: Geometry): Trial {
  const { source, shape, valuesShape = shape } = geometry;
  const offsets = offsetsBy(source, shape, geometry.at);
  const [x, values, dOut] = [source, valuesShape, source].map((own, seed) => randomValues(own, dtype, seed));
  const fromValues = broadcastOffsets(valuesShape, [...valuesShape.slice(0, -shape.length), ...shape]);
  const terms = fromValues.map((at) => values[at]);
  const lastAt = new Map(kind === 'put' ? offsets.map((offset, element) => [offset, element]) : []);
  const reached = offsets.map((offset, element) => ((lastAt.get(offset) ?? element) === element ? dOut[offset] : 0));
  const put = x.map((old, offset) => (lastAt.has(offset) ? terms[lastAt.get(offset) as number] : old));
  const out = kind === 'put' ? { values: put, shape: source, dtype } : sums(dtype, source, offsets, terms, x);
  return {
    expected: {
      out,
      ...(isFloat(dtype) && {
        dx: { values: dOut.map((own, offset) => (lastAt.has(offset) ? 0 : own)), shape: source, dtype },
        dValues: sums(dtype, valuesShape, fromValues, reached),
      }),
    },
    run: (context) => {
      const write = callsOf(context, geometry)[kind] as Calls['add'];
      const inputs: [Tensor, Tensor] = [context.tensor(x, source, dtype), context.tensor(values, valuesShape, dtype)];
      const { output, pullback } = vjp(write, inputs);
      const [dx, dValues] = pullback(context.tensor(dOut, source, dtype));
      return { out: output, dx, dValues };
    },
  };
}

function casesOf(
  trialOf: (dtype: DType, geometry: Geometry) => Trial,
  applies: (geometry: Geometry) => boolean,
): IndexingCase[] {
  return Object.entries(GEOMETRIES)
    .filter(([, geometry]) => applies(geometry))
    .flatMap(([name, geometry]) =>
      (geometry.dtypes ?? ['f32' as const]).map((dtype) => ({ name, dtype, trial: () => trialOf(dtype, geometry) })),
    );
}

const prepare = (testCase: IndexingCase): Trial => testCase.trial();

const getCases = casesOf(getTrial, () => true);
const putCases = casesOf(
  (...all) => writeTrial('put', ...all),
  ({ along }) => along === undefined,
);
const addCases = casesOf(
  (...all) => writeTrial('add', ...all),
  ({ skipsAdd }) => !skipsAdd,
);

export const indexingSuites: readonly Suite<IndexingCase>[] = [
  { name: 'indexGet', operator: indexGetOperator, cases: [...getCases, ...numpyCases], prepare },
  { name: 'indexPut', operator: indexPutOperator, cases: putCases, prepare },
  { name: 'indexAdd', operator: indexAddOperator, cases: addCases, prepare },
];
