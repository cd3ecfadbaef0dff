import { type FloatDType, type Shape, vjp } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Case, normals, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { type MatmulOptions, type MatmulVariant, matmul } from '../src/index.js';
import { matmulOperator } from '../src/matmul/operator.js';
import { coordinatesOf, indexIn, toleranceOf } from './arrays.js';

interface MatmulCase extends Case {
  readonly dtype: FloatDType;
  readonly shapes: readonly [a: Shape, b: Shape, result: Shape];
  readonly options?: Pick<MatmulOptions, 'transposeA' | 'transposeB' | 'dtype'>;
  /** Changes the random operands and cotangent. */
  readonly alter?: (a: Float32Array, b: Float32Array, dOut: Float32Array) => void;
  /** By default, if the operands are altered. */
  readonly skipsGradients?: boolean;
  /** Whether no sum and no result of the altered operands needs rounding. */
  readonly isExact?: boolean;
}

/** The product and both gradients, in float64. */
function multiply({ shapes, options = {} }: MatmulCase, [a, b, dOut]: Float32Array[]): Float64Array[] {
  const aShape = shapes[0].length === 1 ? [1, ...shapes[0]] : shapes[0];
  const bShape = shapes[1].length === 1 ? [...shapes[1], 1] : shapes[1];
  const [rows, inner] = options.transposeA ? aShape.slice(-2).reverse() : aShape.slice(-2);
  const columns = bShape[bShape.length - (options.transposeB ? 2 : 1)];
  const batch = shapes[2].slice(0, Math.max(aShape.length, bShape.length) - 2);
  const [out, da, db] = [dOut, a, b].map(({ length }) => new Float64Array(length));
  for (const [item, coordinates] of coordinatesOf(batch).entries()) {
    const aStart = indexIn(aShape.slice(0, -2), coordinates) * rows * inner;
    const bStart = indexIn(bShape.slice(0, -2), coordinates) * inner * columns;
    for (let i = 0; i < rows; i++) {
      for (let j = 0; j < columns; j++) {
        const at = (item * rows + i) * columns + j;
        for (let k = 0; k < inner; k++) {
          const left = aStart + (options.transposeA ? k * rows + i : i * inner + k);
          const right = bStart + (options.transposeB ? j * inner + k : k * columns + j);
          out[at] += a[left] * b[right];
          da[left] += dOut[at] * b[right];
          db[right] += dOut[at] * a[left];
        }
      }
    }
  }
  return [out, da, db];
}

function prepare(testCase: MatmulCase): Trial {
  const { dtype, shapes, options, alter, isExact, skipsGradients = alter !== undefined } = testCase;
  const data = shapes.map((shape, seed) => normals(sizeOf(shape), seed, { dtype }));
  alter?.(data[0], data[1], data[2]);
  const [out, da, db] = multiply(testCase, data);
  const resultDType = options?.dtype ?? dtype;
  const terms = Math.max(...shapes.flat());
  const overflow = (value: number): number => (resultDType === 'f16' && Math.abs(value) >= 65520 ? value / 0 : value);
  const gradient = { dtype, tolerance: toleranceOf(dtype, terms) };
  return {
    expected: {
      out: {
        values: out.map(overflow),
        shape: shapes[2],
        dtype: resultDType,
        tolerance: isExact ? 0 : toleranceOf(resultDType, terms),
      },
      ...(!skipsGradients && {
        da: { values: da, shape: shapes[0], ...gradient },
        db: { values: db, shape: shapes[1], ...gradient },
      }),
    },
    run: (context, variant) => {
      const [a, b] = [0, 1].map((at) => context.tensor(data[at], shapes[at], dtype));
      const { output, pullback } = vjp(
        (x, y) => matmul(x, y, { ...options, variant: variant as MatmulVariant }),
        [a, b],
      );
      if (skipsGradients) return { out: output };
      const [da, db] = pullback(context.tensor(data[2], shapes[2], resultDType));
      return { out: output, da, db };
    },
  };
}

type Row = Omit<MatmulCase, 'name' | 'dtype'>;

// biome-ignore format: one line
const ODD: Record<string, Row> = { 'odd lengths': { shapes: [[3, 35, 37], [3, 37, 33], [3, 35, 33]] } };
const BOTH = { transposeA: true, transposeB: true };

// biome-ignore format: a table
const COMMON: Record<string, Row> = {
  'whole items, and tiles that overhang': { shapes: [[72, 40], [40, 136], [72, 136]] },
  'an empty inner axis':                  { shapes: [[8, 0], [0, 16], [8, 16]] },
  // The first row's last item would run into the NaN, and the last row's into whatever the buffer held before.
  'a NaN stays in its row':               { shapes: [[19, 5], [5, 3], [19, 3]], alter: (a) => a.fill(Number.NaN, 5, 6) },
  'an infinity stays in its column':      { shapes: [[8, 8], [8, 8], [8, 8]], alter: (_, b) => b.fill(1 / 0, 63) },
};

// biome-ignore format: a table
const THOROUGH: Record<string, Row> = {
  'a transposed':                  { shapes: [[40, 72], [40, 24], [72, 24]], options: { transposeA: true } },
  'a linear layer':                { shapes: [[2, 3, 20, 48], [80, 48], [2, 3, 20, 80]], options: { transposeB: true } },
  'both transposed':               { shapes: [[2, 40, 72], [2, 24, 40], [2, 72, 24]], options: BOTH },
  'both transposed, odd lengths':  { shapes: [[7, 65], [9, 7], [65, 9]], options: BOTH },
  'one left matrix for a batch':   { shapes: [[16, 24], [3, 24, 8], [3, 16, 8]] },
  'one right matrix, a transposed':{ shapes: [[3, 24, 16], [1, 24, 8], [3, 16, 8]], options: { transposeA: true } },
  'both batches stretched':        { shapes: [[2, 1, 8, 16], [3, 16, 8], [2, 3, 8, 8]] },
  'a vector on the left':          { shapes: [[37], [2, 37, 5], [2, 5]] },
  'a vector on the right':         { shapes: [[2, 5, 37], [37], [2, 5]] },
  'a split inner axis':            { shapes: [[2, 16, 2600], [2, 2600, 8], [2, 16, 8]] },
  'a split inner axis of odd length': { shapes: [[5, 1601], [1601, 5], [5, 5]] },
  'more rows of tiles than a band':{ shapes: [[712, 8], [8, 136], [712, 136]] },
  'large tiles':                   { shapes: [[66, 136, 40], [66, 40, 72], [66, 136, 72]] },
  'large tiles, both transposed':  { shapes: [[132, 40, 72], [132, 72, 40], [132, 72, 72]], options: BOTH },
  'large tiles, odd lengths':      { shapes: [[132, 65, 35], [132, 35, 69], [132, 65, 69]] },
  'no rows':                       { shapes: [[0, 8], [8, 16], [0, 16]] },
  'an empty batch':                { shapes: [[8, 8], [0, 8, 8], [0, 8, 8]] },
};

// biome-ignore format: a table
const F16: Record<string, Row> = {
  'an f32 result':         { shapes: [[24, 40], [40, 16], [24, 16]], options: { dtype: 'f32' } },
  'sums past 2048':        { shapes: [[8, 1000], [1000, 8], [8, 8]], alter: (a, b) => [a.fill(1), b.fill(5)] },
  'a result that overflows': { shapes: [[8, 8], [8, 8], [8, 8]], alter: (a, b) => [a.fill(300, 0, 8), b.fill(-300)] },
  'a tiny f32 cotangent, odd lengths': scaledCotangent(-25, [[2, 9, 37], [21, 37], [2, 9, 21]], { transposeB: true }),
  'a tiny f32 cotangent of one row':   scaledCotangent(-25, [[40], [40, 16], [16]]),
};

/** Small integers. Each row of `a` and each column of `b` has a power of two of its own, from 2⁻¹²⁰ to 2¹²⁰. */
function spreadOverRange(count: number, rows: number, inner: number, columns: number): Row {
  const scale = (x: Float32Array, powerAt: (at: number, sign: number) => number): void => {
    const signAt = (at: number): number => (-1) ** Math.floor((at * count) / x.length);
    x.set(x.map((value, at) => Math.round(value) * 2 ** powerAt(at, signAt(at))));
  };
  return {
    // biome-ignore format: one line
    shapes: [[count, rows, inner], [count, inner, columns], [count, rows, columns]],
    isExact: true,
    alter(a, b): void {
      scale(a, (at, sign) => sign * (120 - (Math.floor(at / inner) % 7) * 10));
      scale(b, (at, sign) => -sign * ((at % columns) % 13) * 10);
    },
  };
}

/** Sets each element of `x` whose index along an axis, of this length and stride, is `index`. */
function fillSlice(x: Float32Array, [length, stride]: [number, number], index: number, value: number): void {
  x.set(x.map((old, at) => (Math.floor(at / stride) % length === index ? value : old)));
}

/** One operand is 2^power at the last inner index, where the other is zero. So the results are of ordinary size. */
function prunedChannel(
  operand: 'a' | 'b',
  power: number,
  [count, rows, inner, columns]: Shape,
  options: Row['options'] = {},
): Row {
  const { transposeA, transposeB } = options;
  return {
    shapes: [
      transposeA ? [count, inner, rows] : [count, rows, inner],
      transposeB ? [count, columns, inner] : [count, inner, columns],
      [count, rows, columns],
    ],
    options,
    alter(a, b): void {
      fillSlice(a, [inner, transposeA ? rows : 1], inner - 1, operand === 'a' ? 2 ** power : 0);
      fillSlice(b, [inner, transposeB ? 1 : columns], inner - 1, operand === 'b' ? 2 ** power : 0);
    },
  };
}

// biome-ignore format: a table
const BF16: Record<string, Row> = {
  'lines of every size':              spreadOverRange(2, 72, 40, 16),
  'lines of every size, odd lengths': spreadOverRange(3, 35, 1101, 33),
  'lines of every size, large tiles': spreadOverRange(66, 136, 40, 72),
  'the largest bf16': {
    shapes: [[8, 8], [8, 8], [8, 8]], isExact: true, alter: (a, b) => [a.fill(255 * 2 ** 120), b.fill(1 / 8)],
  },
  'a value 2³¹ below its row\'s largest': {
    shapes: [[8, 8], [8, 8], [8, 8]], isExact: true, alter: (a, b) => [a.fill(0).set([2 ** 31, 255 / 128]), b.fill(1).fill(0, 0, 8)],
  },
  'an infinity beside small values': {
    shapes: [[8, 8], [8, 8], [8, 8]], isExact: true, alter: (a, b) => [a.fill(2 ** -100).fill(-1 / 0, 3, 4), b.fill(1)],
  },
  'an infinity times a value far below its row\'s largest': {
    shapes: [[8, 8], [8, 8], [8, 8]], isExact: true, alter: (a, b) => [a.fill(1).fill(2 ** 60, 0, 1), b.fill(1).fill(1 / 0, 63)],
  },
  'an outlier in a':                     prunedChannel('a', 42, [2, 24, 64, 40]),
  'an outlier in a, many tiles':         prunedChannel('a', 100, [66, 136, 16, 72]),
  'an outlier in b, split, odd lengths': prunedChannel('b', 42, [3, 19, 2201, 17]),
  'an outlier that costs a few bits':    prunedChannel('b', 34, [2, 24, 64, 40], { ...BOTH, dtype: 'f32' }),
};

/** An f32 result, whose cotangent is scaled by 2^power. The operands are scaled so that the gradients are not. */
function scaledCotangent(power: number, shapes: Row['shapes'], options?: Row['options']): Row {
  const scale = (x: Float32Array, by: number): void => x.set(x.map((value) => (Math.round(8 * value) / 8) * 2 ** by));
  const inverse = -12 * Math.sign(power);
  return {
    shapes,
    options: { ...options, dtype: 'f32' },
    skipsGradients: false,
    alter: (a, b, dOut) => [scale(a, inverse), scale(b, inverse), scale(dOut, power)],
  };
}

const WIDE = {
  shapes: [
    [24, 40],
    [40, 16],
    [24, 16],
  ],
  options: { dtype: 'f32' },
  skipsGradients: false,
} as const;

// biome-ignore format: a table
const F32_COTANGENTS: Record<string, Row> = {
  'a tiny f32 cotangent':              scaledCotangent(-25, WIDE.shapes),
  'a huge f32 cotangent':              scaledCotangent(20, WIDE.shapes),
  'an f32 cotangent just below a power of two': {
    ...WIDE, alter: (a, b, dOut) => [a.fill(1), b.fill(1), dOut.fill(4 - 2 ** -22)],
  },
  'an outlier in an f32 cotangent': {
    ...WIDE, alter: (a, b, dOut) => [a.fill(0, 0, 40), fillSlice(b, [16, 1], 0, 0), dOut.fill(2 ** 60, 0, 1)],
  },
  'an f32 cotangent whose terms cancel to the tenth bit': {
    ...WIDE, alter: (a, b, dOut) => [a.fill(1), b.fill(1), dOut.set(dOut.map((_, at) => ((at + (at >> 4)) % 2 ? 1 + 2 ** -10 : -1)))],
  },
};

const WEIGHT = { options: { transposeB: true }, skipsGradients: true };

// biome-ignore format: a table
const THIN: readonly MatmulCase[] = [
  { name: 'one row by a weight',   dtype: 'f16',  shapes: [[1, 520], [36, 520], [1, 36]], ...WEIGHT },
  { name: 'three rows, split',     dtype: 'bf16', shapes: [[3, 1100], [20, 1100], [3, 20]], ...WEIGHT },
  // The last block's rows past the end would repeat the infinity.
  { name: 'two rows, odd lengths', dtype: 'f32',  shapes: [[2, 2, 71], [2, 71, 67], [2, 2, 67]], alter: (_, b) => b.fill(1 / 0, -1) },
];

function casesOf(rows: Record<string, Row>, dtypes: readonly FloatDType[]): MatmulCase[] {
  return dtypes.flatMap((dtype) => Object.entries(rows).map(([name, row]) => ({ name, dtype, ...row })));
}

export const matmulSuite: Suite<MatmulCase> = {
  name: 'matmul',
  operator: matmulOperator,
  // f16 runs every tiling. The other dtypes differ from it only in their loads and stores, and bf16 in its scaling.
  cases: [
    ...casesOf(COMMON, FLOAT_DTYPES),
    ...casesOf(ODD, ['f32', 'f16']),
    ...casesOf({ ...THOROUGH, ...F16 }, ['f16']),
    ...casesOf(BF16, ['bf16']),
    ...casesOf(F32_COTANGENTS, ['f16', 'bf16']),
    ...THIN,
  ],
  prepare,
};
