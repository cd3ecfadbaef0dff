import { type FloatDType, type Shape, vjp } from '@wgops/core';
import {
  type Expected,
  integers,
  normals,
  type Results,
  SUM_TOLERANCE,
  type Suite,
  sizeOf,
  type Trial,
} from '@wgops/testing';
import { type RotaryOptions, rotary } from '../src/index.js';
import { rotaryOperator } from '../src/kernel.js';
import { type OwnCase, parse } from './cases.js';
import yarn from './yarn.json' with { type: 'json' };

interface Problem {
  readonly dtype: FloatDType;
  readonly shape: Shape;
  readonly positions: Shape;
  /** Positions are drawn from minus this to this, or with tables from 0. */
  readonly reach: number;
  readonly options: Omit<RotaryOptions, 'cos' | 'sin'>;
  /** The dtype of tables, which hold any numbers. */
  readonly tables?: FloatDType;
}

/** `x · cos + rotateHalf(x) · sin` on the first `width` of each head, as the models' own code has it, in float64. */
function turned(
  x: ArrayLike<number>,
  size: number,
  { width = size, interleaved }: RotaryOptions,
  cosSinOf: (row: number, pair: number) => number[],
): number[] {
  return Array.from(x, (value, at) => {
    const place = at % size;
    if (place >= width) return value;
    const [pair, isSecond] = interleaved ? [place >> 1, place % 2 === 1] : [place % (width / 2), place >= width / 2];
    const apart = interleaved ? 1 : width / 2;
    const [cos, sin] = cosSinOf(Math.floor(at / size), pair);
    return value * cos + (isSecond ? x[at - apart] : -x[at + apart]) * sin;
  });
}

const cosSin = (angle: number): number[] => [Math.cos(angle), Math.sin(angle)];

/** The same for whole heads and a `base`. */
export function rotated(
  x: ArrayLike<number>,
  positionOf: (row: number) => number,
  size: number,
  interleaved: boolean,
  base: number,
): number[] {
  return turned(x, size, { interleaved }, (row, pair) => cosSin(positionOf(row) / base ** ((2 * pair) / size)));
}

function likeFloat64({ dtype, shape, positions: own, reach, options, tables }: Problem): Trial {
  const [x, dOut] = [0, 1].map((seed) => normals(sizeOf(shape), seed, { dtype }));
  const positions = integers(sizeOf(own), 2, tables ? 0 : -reach, reach);
  const [heads, size] = shape.slice(-2);
  const { base = 1e4, frequencies, width = size, scale = 1 } = options;
  const tableShape = [reach + 1, width / 2];
  const entries = tables ? [3, 4].map((seed) => normals(sizeOf(tableShape), seed, { dtype: tables })) : [];
  const answer = (values: Float32Array, sign: number): Expected => ({
    values: turned(values, size, options, (row, pair) => {
      const position = positions[Math.floor(row / heads) % positions.length];
      const [cos, sin] = tables
        ? entries.map((table) => table[(position * width) / 2 + pair])
        : cosSin(frequencies ? position * frequencies[pair] : position / base ** ((2 * pair) / width));
      return [scale * cos, sign * scale * sin];
    }),
    tolerance: SUM_TOLERANCE[dtype],
    shape,
    dtype,
  });
  return {
    expected: { out: answer(x, 1), dx: answer(dOut, -1), overwritten: answer(x, 1) },
    run(context): Results {
      const [input, at] = [context.tensor(x, shape, dtype), context.tensor(positions, own, 'i32')];
      const [cos, sin] = entries.map((table) => context.tensor(table, tableShape, tables));
      const { output, pullback } = vjp((each) => rotary(each, at, { ...options, cos, sin }), [input]);
      const [dx] = pullback(context.tensor(dOut, shape, dtype));
      return { out: output, dx, overwritten: rotary(input, at, { ...options, cos, sin, out: input }) };
    },
  };
}

/** The call that make-yarn.py makes. */
function likeTransformers(): Trial {
  return {
    expected: { out: { values: parse(yarn.out), tolerance: SUM_TOLERANCE.f32 } },
    run(context): Results {
      const x = context.tensor(
        Array.from({ length: 96 }, (_, at) => Math.sin(at)),
        [3, 2, 16],
      );
      const options = { frequencies: parse(yarn.frequencies), scale: yarn.scale, width: 8 };
      return { out: rotary(x, context.tensor([0, 5, 17], [3], 'i32'), options) };
    },
  };
}

function outsideTables(): Trial {
  return {
    expected: { faulted: { values: [1, 1, 0] } },
    async run(context): Promise<Results> {
      const [x, table] = [context.zeros([1, 1, 8]), context.zeros([5, 4])];
      const reads = [-1, 5, 4].map((position) =>
        rotary(x, context.tensor([position], [1], 'i32'), { cos: table, sin: table })
          .read()
          .then(
            () => 0,
            ({ code, message }) => Number(code === 'INDEX_OUT_OF_RANGE' && message.endsWith(`got ${position}`)),
          ),
      );
      const faulted = await Promise.all(reads);
      await context.sync().catch(() => {});
      return { faulted };
    },
  };
}

const LISTED = { frequencies: [1, 0.3, -0.01, 1e-7, 0, 0.7, 2e-3, 0.125], width: 16, scale: 1.25 };

// biome-ignore format: a table
const PROBLEMS: readonly (Omit<Problem, 'dtype'> & { name: string; dtypes: readonly FloatDType[] })[] = [
  { name: 'a position for each token', shape: [2, 9, 5, 64],  positions: [2, 9],  reach: 2e5,         dtypes: ['f32', 'f16', 'bf16'], options: {} },
  { name: 'the largest positions',     shape: [3, 40, 1, 24], positions: [1, 40], reach: 2 ** 31 - 1, dtypes: ['f32'],         options: { base: 5e5 } },
  { name: 'odd halves of a head',      shape: [7, 3, 6],      positions: [7],     reach: 1e6,         dtypes: ['f32', 'f16'],  options: {} },
  { name: 'empty',                     shape: [2, 0, 3, 8],   positions: [0],     reach: 1,           dtypes: ['f32'],         options: {} },
  { name: 'listed frequencies',        shape: [19, 5, 40],    positions: [19],    reach: 2 ** 31 - 1, dtypes: ['f32', 'bf16'], options: LISTED },
  { name: 'an odd part of a head',     shape: [7, 3, 16],     positions: [7],     reach: 1e6,         dtypes: ['f32'],         options: { width: 6, scale: 0.5 } },
  { name: 'no width',                  shape: [2, 3, 8],      positions: [2],     reach: 9,           dtypes: ['f32'],         options: { width: 0 } },
  { name: 'tables',                    shape: [2, 9, 5, 32],  positions: [2, 9],  reach: 12,          dtypes: ['f32'],         options: { width: 24, scale: 2 }, tables: 'f32' },
  { name: 'tables of odd rows',        shape: [7, 3, 8],      positions: [7],     reach: 4,           dtypes: ['f16'],         options: { width: 6 }, tables: 'bf16' },
];

export const rotarySuite: Suite<OwnCase> = {
  name: 'rotary',
  operator: rotaryOperator,
  cases: [
    ...PROBLEMS.flatMap(({ name, dtypes, options, ...rest }) =>
      dtypes.flatMap((dtype) =>
        // Packing f16 is slow to compile on a software driver, and has nothing to do with the pairing.
        (dtype === 'f16' ? [false] : [false, true]).map((interleaved) => ({
          name: `${name}, ${interleaved ? 'interleaved' : 'split'}`,
          dtype,
          trial: () => likeFloat64({ dtype, options: { ...options, interleaved }, ...rest }),
        })),
      ),
    ),
    { name: "transformers' YaRN on half of a head", dtype: 'f32', trial: likeTransformers },
    { name: 'a position outside the tables', dtype: 'f32', trial: outsideTables },
  ],
  prepare: ({ trial }) => trial(),
};
