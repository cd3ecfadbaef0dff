import { type DType, type FloatDType, type Shape, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import { transposeOperator } from '@wgops/core/kernel';
import { type Case, integers, normals, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { transpose } from '../src/index.js';
import { coordinatesOf, indexIn } from './arrays.js';

interface TransposeCase extends Case {
  readonly shape: Shape;
  readonly axes: readonly number[];
}

// biome-ignore format: a table
const ROWS: Record<string, [shape: Shape, axes: number[]]> = {
  'tiles that overhang':       [[70, 134], [1, 0]],
  'tiles, with axes between':  [[2, 10, 3, 12], [0, 3, 2, 1]],
  'odd lengths':               [[33, 35], [1, 0]],
  'a short side':              [[5, 3], [1, 0]],
  'heads, in wide runs':       [[2, 5, 3, 16], [0, 2, 1, 3]],
  'runs of six':               [[5, 3, 6], [1, 0, 2]],
  'runs of three':             [[5, 3, 3], [1, 0, 2]],
  'only unit axes move':       [[1, 8, 1], [2, 1, 0]],
  'rank 0':                    [[], []],
  'empty':                     [[0, 3], [1, 0]],
};

function valuesFor(size: number, dtype: DType): ArrayLike<number> {
  if (isFloat(dtype)) return normals(size, 0, { dtype: dtype as FloatDType });
  return integers(size, 0, dtype === 'i32' ? -(2 ** 31) : 0, dtype === 'bool' ? 1 : 2 ** 31 - 1);
}

function prepare({ dtype, shape, axes }: TransposeCase): Trial {
  const x = Array.from(valuesFor(sizeOf(shape), dtype));
  const turned = axes.map((axis) => shape[axis]);
  const sourceOf = (coordinates: number[]): number[] => shape.map((_, axis) => coordinates[axes.indexOf(axis)]);
  const out = coordinatesOf(turned).map((coordinates) => x[indexIn(shape, sourceOf(coordinates))]);
  return {
    expected: {
      out: { values: out, shape: turned, dtype },
      ...(isFloat(dtype) && { dx: { values: x, shape, dtype } }),
    },
    run: (context) => {
      const { output, pullback } = vjp((y) => transpose(y, { axes }), [context.tensor(x, shape, dtype)]);
      return { out: output, dx: pullback(context.tensor(out, turned, dtype))[0] };
    },
  };
}

export const transposeSuite: Suite<TransposeCase> = {
  name: 'transpose',
  operator: transposeOperator,
  cases: DTYPES.flatMap((dtype) => Object.entries(ROWS).map(([name, [shape, axes]]) => ({ name, dtype, shape, axes }))),
  prepare,
};
