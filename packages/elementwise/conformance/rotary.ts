import { type FloatDType, type Shape, vjp } from '@wgops/core';
import {
  type Case,
  type Expected,
  integers,
  normals,
  type Results,
  SUM_TOLERANCE,
  type Suite,
  sizeOf,
  type Trial,
} from '@wgops/testing';
import { rotary } from '../src/index.js';
import { rotaryOperator } from '../src/kernel.js';

interface RotaryCase extends Case {
  readonly dtype: FloatDType;
  readonly shape: Shape;
  readonly positions: Shape;
  /** Positions are drawn from minus this to this. */
  readonly reach: number;
  readonly interleaved: boolean;
  readonly base?: number;
}

/** `x · cos + rotateHalf(x) · sin`, as the models' own code has it, in float64. */
export function rotated(
  x: ArrayLike<number>,
  positionOf: (row: number) => number,
  size: number,
  interleaved: boolean,
  base: number,
): number[] {
  return Array.from(x, (value, at) => {
    const place = at % size;
    const [pair, isSecond] = interleaved ? [place >> 1, place % 2 === 1] : [place % (size / 2), place >= size / 2];
    const apart = interleaved ? 1 : size / 2;
    const angle = positionOf(Math.floor(at / size)) / base ** ((2 * pair) / size);
    return value * Math.cos(angle) + (isSecond ? x[at - apart] : -x[at + apart]) * Math.sin(angle);
  });
}

function prepare({ dtype, shape, positions: own, reach, interleaved, base }: RotaryCase): Trial {
  const [x, dOut] = [0, 1].map((seed) => normals(sizeOf(shape), seed, { dtype }));
  const positions = integers(sizeOf(own), 2, -reach, reach);
  const [heads, size] = shape.slice(-2);
  const answer = (values: Float32Array, sign: number): Expected => ({
    values: rotated(
      values,
      (row) => sign * positions[Math.floor(row / heads) % positions.length],
      size,
      interleaved,
      base ?? 1e4,
    ),
    tolerance: SUM_TOLERANCE[dtype],
    shape,
    dtype,
  });
  return {
    expected: { out: answer(x, 1), dx: answer(dOut, -1), overwritten: answer(x, 1) },
    run(context): Results {
      const [input, at] = [context.tensor(x, shape, dtype), context.tensor(positions, own, 'i32')];
      const { output, pullback } = vjp((each) => rotary(each, at, { base, interleaved }), [input]);
      const [dx] = pullback(context.tensor(dOut, shape, dtype));
      return { out: output, dx, overwritten: rotary(input, at, { base, interleaved, out: input }) };
    },
  };
}

// biome-ignore format: a table
const SHAPES: readonly (Omit<RotaryCase, 'dtype' | 'interleaved'> & { dtypes: readonly FloatDType[] })[] = [
  { name: 'a position for each token', shape: [2, 9, 5, 64],  positions: [2, 9],  reach: 2e5,         dtypes: ['f32', 'f16', 'bf16'] },
  { name: 'the largest positions',     shape: [3, 40, 1, 24], positions: [1, 40], reach: 2 ** 31 - 1, dtypes: ['f32'], base: 5e5 },
  { name: 'odd halves of a head',      shape: [7, 3, 6],      positions: [7],     reach: 1e6,         dtypes: ['f32', 'f16'] },
  { name: 'empty',                     shape: [2, 0, 3, 8],   positions: [0],     reach: 1,           dtypes: ['f32'] },
];

export const rotarySuite: Suite<RotaryCase> = {
  name: 'rotary',
  operator: rotaryOperator,
  cases: SHAPES.flatMap(({ name, dtypes, ...rest }) =>
    dtypes.flatMap((dtype) =>
      // Packing f16 is slow to compile on a software driver, and has nothing to do with the pairing.
      (dtype === 'f16' ? [false] : [false, true]).map((interleaved) => ({
        name: `${name}, ${interleaved ? 'interleaved' : 'split'}`,
        dtype,
        interleaved,
        ...rest,
      })),
    ),
  ),
  prepare,
};
