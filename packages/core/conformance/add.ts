import { add, type Shape, vjp } from '@wgops/core';
import { addOperator } from '@wgops/core/kernel';
import {
  broadcastSources,
  type Case,
  type Expected,
  isFloat,
  NUMERIC_DTYPES,
  type NumericDType,
  narrow,
  randomValues,
  SUM_TOLERANCE,
  type Suite,
  sumsOf,
  type Trial,
} from '@wgops/testing';

interface AddCase extends Case {
  readonly dtype: NumericDType;
  readonly shapes: readonly [a: Shape, b: Shape, result: Shape];
}

// biome-ignore format: a table
const SHAPES: Record<string, AddCase['shapes']> = {
  'rank 0':                     [[], [], []],
  'an odd length':              [[1027], [1027], [1027]],
  'a scalar and a matrix':      [[], [5, 7], [5, 7]],
  'odd rows and a column':      [[9, 3], [9, 1], [9, 3]],
  'both stretched, in rank 5':  [[2, 1, 3, 1, 5], [3, 1, 7, 1], [2, 3, 3, 7, 5]],
  'empty':                      [[0, 3], [3], [0, 3]],
};

function prepare({ dtype, shapes: [aShape, bShape, shape] }: AddCase): Trial {
  const [a, b, dOut] = [aShape, bShape, shape].map((own, seed) => randomValues(own, dtype, seed));
  const fromB = broadcastSources(bShape, shape);
  const sums = broadcastSources(aShape, shape).map((fromA, at) => narrow(dtype, a[fromA] + b[fromB[at]]));
  const gradient = (own: Shape): Expected => ({
    values: sumsOf(dOut, shape, own),
    tolerance: SUM_TOLERANCE[dtype],
    shape: own,
    dtype,
  });
  return {
    expected: {
      out: { values: sums, shape, dtype },
      ...(isFloat(dtype) && { da: gradient(aShape), db: gradient(bShape) }),
    },
    run: (context) => {
      const inputs = [context.tensor(a, aShape, dtype), context.tensor(b, bShape, dtype)] as const;
      const { output, pullback } = vjp((x, y) => add(x, y), inputs);
      const [da, db] = pullback(context.tensor(dOut, shape, dtype));
      return { out: output, da, db };
    },
  };
}

export const addSuite: Suite<AddCase> = {
  name: 'add',
  operator: addOperator,
  cases: NUMERIC_DTYPES.flatMap((dtype) => Object.entries(SHAPES).map(([name, shapes]) => ({ name, dtype, shapes }))),
  prepare,
};
