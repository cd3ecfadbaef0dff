import { type Shape, sumTo, vjp } from '@wgops/core';
import { sumToOperator } from '@wgops/core/kernel';
import {
  broadcastSources,
  type Case,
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

interface SumCase extends Case {
  readonly dtype: NumericDType;
  readonly shapes: readonly [from: Shape, to: Shape];
}

// biome-ignore format: a table
const SHAPES: Record<string, SumCase['shapes']> = {
  'rank 0':                      [[], []],
  'everything, in two passes':   [[40_001], []],
  'along odd rows':              [[7, 33], [7, 1]],
  'down odd columns':            [[1025, 3], [3]],
  'alternate axes':              [[3, 5, 7, 9], [5, 1, 9]],
  'nothing to sum':              [[3, 5], [3, 5]],
  'no terms':                    [[0, 3], [3]],
  'no sums':                     [[4, 0], [1, 0]],
};

/** These are large enough for 16-byte loads. */
// biome-ignore format: a table
const LARGE_SHAPES: Record<string, SumCase['shapes']> = {
  'everything, by vectors':      [[300, 136], []],
  'an odd number of long rows':  [[3, 17_000], [3, 1]],
  'many short rows':             [[4099, 8], [4099, 1]],
  'down long columns':           [[1500, 24], [24]],
  'down many short columns':     [[5, 7000], [7000]],
  'a batch of columns':          [[7, 601, 8], [7, 1, 8]],
  'all but the channels':        [[9, 5, 808], [5, 1]],
};

function casesOf(table: typeof SHAPES, dtypes: readonly NumericDType[]): SumCase[] {
  return dtypes.flatMap((dtype) => Object.entries(table).map(([name, shapes]) => ({ name, dtype, shapes })));
}

function prepare({ dtype, shapes: [from, to] }: SumCase): Trial {
  const [x, dOut] = [from, to].map((shape, seed) => randomValues(shape, dtype, seed));
  const exact = sumsOf(x, from, to);
  const values = isFloat(dtype) ? exact : exact.map((sum) => narrow(dtype, sum));
  return {
    expected: {
      out: { values, tolerance: SUM_TOLERANCE[dtype], shape: to, dtype },
      ...(isFloat(dtype) && { dx: { values: broadcastSources(to, from).map((at) => dOut[at]), shape: from, dtype } }),
    },
    run: (context) => {
      const { output, pullback } = vjp((input) => sumTo(input, to), [context.tensor(x, from, dtype)]);
      return { out: output, dx: pullback(context.tensor(dOut, to, dtype))[0] };
    },
  };
}

/** Its gradient is `broadcastTo`, which these cases therefore cover too. */
export const sumToSuite: Suite<SumCase> = {
  name: 'sumTo',
  operator: sumToOperator,
  cases: [
    ...casesOf(SHAPES, NUMERIC_DTYPES),
    ...casesOf(LARGE_SHAPES, ['bf16']),
    ...casesOf({ 'down long columns': LARGE_SHAPES['down long columns'] }, ['i32']),
  ],
  prepare,
};
