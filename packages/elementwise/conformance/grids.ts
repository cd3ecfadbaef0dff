// Operators of several operands, on every combination of some awkward values.
import { type FloatDType, type Tensor, vjp } from '@wgops/core';
import { type Expected, normals, type Results, roundTo, type Trial } from '@wgops/testing';
import * as ops from '../src/index.js';
import { type AnyFunction, type OwnCase, type Point, parse, pointwise, ULP } from './cases.js';
import fixtures from './fixtures.json' with { type: 'json' };

type Name = keyof typeof fixtures.grids;

const OPERATORS = { ...ops };
const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

function combinations(axes: readonly (readonly number[])[]): number[][] {
  return axes.reduce<number[][]>((rows, axis) => rows.flatMap((row) => axis.map((value) => [...row, value])), [[]]);
}

function columnsOf(rows: readonly (readonly number[])[]): number[][] {
  return rows[0].map((_, at) => rows.map((row) => row[at]));
}

function likePyTorch(name: Name): Trial {
  const fixture = fixtures.grids[name];
  const rows = combinations(fixture.axes.map(parse));
  const [values, ...partials] = [fixture.values, ...fixture.partials].map(parse);
  const cotangent = normals(rows.length, 2);
  // An exponent of up to 30 is inside `swiglu` and `pow`.
  const tolerance = (/swiglu|pow/.test(name) ? 70 : 6) * ULP;
  const points = rows.flatMap((row, index): Point[] => {
    const point = { index, at: `${row}`, tolerance };
    const slopes = partials.map((partial, at) => ({
      ...point,
      tensor: `d${at}`,
      value: partial[index] * cotangent[index],
    }));
    return [
      { ...point, tensor: 'out', value: values[index], slack: 2 ** -120 },
      ...slopes.map((slope) => ({ ...slope, slack: 2 ** -120 })),
    ];
  });
  return pointwise(points, (context) => {
    const inputs: Tensor[] = columnsOf(rows).map((column) => context.tensor(column, [rows.length]));
    const { output, pullback } = vjp((...operands) => (OPERATORS[name] as AnyFunction)(...operands), inputs);
    const gradients = pullback(context.tensor(cotangent, [rows.length]));
    return { out: output, ...Object.fromEntries(gradients.map((gradient, at) => [`d${at}`, gradient])) };
  });
}

/** Each row is the operands and then the result, which may be off by `units` in its last place. */
function listed(f: unknown, units: (row: readonly number[]) => number, rows: readonly (readonly number[])[]): Trial {
  const points = rows.map((row, index): Point => {
    return { tensor: 'out', index, at: `${row.slice(0, -1)}`, value: row[row.length - 1], tolerance: units(row) * ULP };
  });
  return pointwise(points, (context) => {
    const operands = columnsOf(rows).slice(0, -1);
    return { out: (f as AnyFunction)(...operands.map((column) => context.tensor(column, [rows.length]))) };
  });
}

function withResults(f: (...operands: number[]) => number, rows: readonly (readonly number[])[]): number[][] {
  return rows.map((row) => row.map(Math.fround)).map((row) => [...row, f(...row)]);
}

const POWERS = withResults(Math.pow, [
  ...combinations([
    [1e-6, 0.37, 0.999999, 1.000001, 1.4, 2, 10, 12345.6],
    [-6.1, -1, -1 / 3, 1e-9, 0.5, 1.7, 5.99],
  ]),
  ...[
    [1.0000001, 1e8],
    [0.9999999, 1e8],
    [-1.01, 1001],
    [-1, 3e38],
    [2, 127.5],
    [2, 128],
    [2, -200],
    [3e38, 0.99],
  ],
  ...[
    [1e-40, 0.5],
    [10, 3e38],
    [10, -3e38],
    [-1e30, 3],
    [-0, -3],
  ],
]);

const WHOLE_POWERS = withResults(
  Math.pow,
  combinations([
    [-3, -2, 0, 1, 1.5, 3],
    [0, 1, 2, 3, 7, 12, 15],
  ]),
);
const QUOTIENTS = withResults(
  (a, b) => a / b,
  [
    [3e38, 2e38],
    [1e30, -3e38],
    [1e-30, 2e-38],
    [3e38, 0.5],
    [1, 3],
  ],
);
const SUBNORMALS = [[2 ** -149], [3e-42], [1.1e-38]];

const RELATIONS: Readonly<Record<string, (a: number, b: number) => boolean>> = {
  equal: (a, b) => a === b,
  notEqual: (a, b) => a !== b,
  less: (a, b) => a < b,
  lessEqual: (a, b) => a <= b,
  greater: (a, b) => a > b,
  greaterEqual: (a, b) => a >= b,
};

const VALUES = {
  f32: [-INF, -1, -0, 0, 1, 1 + ULP, INF, NAN],
  i32: [-(2 ** 31), -7, 0, 2 ** 24, 2 ** 24 + 1, 2 ** 31 - 1],
  u32: [0, 7, 2 ** 31, 2 ** 32 - 2, 2 ** 32 - 1],
};

/** Several operators as one, which spares the compiling of a shader for each. */
const relate = ops.defineElementwise({
  name: 'relate',
  inputs: ['a', 'b'],
  dtypes: ['f32', 'i32', 'u32'],
  formula: (a, b) => Object.keys(RELATIONS).map((name) => OPERATORS[name as 'less'](a, b)),
});

function comparisons(dtype: keyof typeof VALUES): Trial {
  const rows = combinations([VALUES[dtype], VALUES[dtype]]);
  const names = Object.keys(RELATIONS);
  const answer = (name: string): Expected => ({
    values: rows.map(([a, b]) => Number(RELATIONS[name](a, b))),
    dtype: 'bool',
  });
  return {
    expected: Object.fromEntries(names.map((name) => [name, answer(name)])),
    run(context): Results {
      const [a, b] = columnsOf(rows).map((column) => context.tensor(column, [rows.length], dtype));
      return Object.fromEntries(relate(a, b).map((result, at) => [names[at], result]));
    },
  };
}

const calculate = ops.defineElementwise({
  name: 'calculate',
  inputs: ['a', 'b', 'number'],
  dtypes: ['i32', 'u32'],
  formula: (a, b, number) => [
    ops.sub(ops.add(a, number), b),
    ops.mul(a, b),
    ops.neg(a),
    ops.abs(a),
    ops.clamp(a, 5, b),
    ops.where(ops.less(a, b), number, 3),
  ],
});

function integers(dtype: 'i32' | 'u32'): Trial {
  const rows = combinations([VALUES[dtype], VALUES[dtype]]);
  const number = VALUES[dtype].at(-1) as number;
  const wrap = (value: bigint): number =>
    Number(dtype === 'i32' ? BigInt.asIntN(32, value) : BigInt.asUintN(32, value));
  const answers = rows.map(([a, b]) => [
    wrap(BigInt(a + number - b)),
    wrap(BigInt(a) * BigInt(b)),
    wrap(BigInt(-a)),
    wrap(BigInt(Math.abs(a))),
    Math.min(Math.max(a, 5), b),
    a < b ? number : 3,
  ]);
  return {
    expected: Object.fromEntries(columnsOf(answers).map((values, at) => [at, { values, dtype }])),
    run(context): Results {
      const [a, b] = columnsOf(rows).map((column) => context.tensor(column, [rows.length], dtype));
      return Object.fromEntries(calculate(a, b, number).entries());
    },
  };
}

function choosing(dtype: FloatDType): Trial {
  return {
    expected: {
      out: { values: [1, 20, NAN, 10, 20, 30], shape: [2, 3], dtype },
      da: { values: [1, 0, 3], shape: [3], dtype },
      db: { values: [0, 2, 0, 4, 5, 6], shape: [2, 3], dtype },
      filled: { values: [1, -INF, NAN, -INF, -INF, -INF], dtype },
      // The number is rounded to the tensor's dtype first.
      matches: { values: [1, 0, 0], dtype: 'bool' },
    },
    run(context): Results {
      const condition = context.tensor([1, 0, 1, 0, 0, 0], [2, 3], 'bool');
      const a = context.tensor([1, NAN, NAN], [3], dtype);
      const b = context.tensor([NAN, 20, INF, 10, 20, 30], [2, 3], dtype);
      const { output, pullback } = vjp((x, y) => ops.where(condition, x, y), [a, b]);
      const [da, db] = pullback(context.tensor([1, 2, 3, 4, 5, 6], [2, 3], dtype));
      const matches = ops.equal(context.tensor([roundTo(dtype, 0.1), 0.11, NAN], [3], dtype), 0.1);
      return { out: output, da, db, filled: ops.where(condition, a, -INF), matches };
    },
  };
}

const f32 = (name: string, trial: () => Trial): OwnCase => ({ group: 'operators', name, dtype: 'f32', trial });

export const gridCases: readonly OwnCase[] = [
  ...(Object.keys(fixtures.grids) as Name[]).map((name) => f32(`${name} at the edges`, () => likePyTorch(name))),
  f32('pow of large and tiny operands', () =>
    listed(ops.pow, (row) => 8 + 2 * Math.min(Math.abs(Math.log(Math.abs(row[2]))), 90), POWERS),
  ),
  f32('small whole powers are exact', () => listed(ops.pow, () => 0, WHOLE_POWERS)),
  f32('div of large and tiny operands', () => listed(ops.div, () => 3, QUOTIENTS)),
  f32('log of subnormals', () => listed(ops.log, () => 4, withResults(Math.log, SUBNORMALS))),
  f32('sqrt of subnormals', () => listed(ops.sqrt, () => 4, withResults(Math.sqrt, SUBNORMALS))),
  f32('rsqrt of subnormals', () =>
    listed(
      ops.rsqrt,
      () => 4,
      withResults((x) => x ** -0.5, SUBNORMALS),
    ),
  ),
  ...(['f32', 'i32', 'u32'] as const).map((dtype) => ({ ...f32('comparisons', () => comparisons(dtype)), dtype })),
  ...(['i32', 'u32'] as const).map((dtype) => ({ ...f32('arithmetic that wraps', () => integers(dtype)), dtype })),
  ...(['f32', 'f16', 'bf16'] as const).map((dtype) => ({ ...f32('where', () => choosing(dtype)), dtype })),
];
