import { type FloatDType, type Shape, type Tensor, vjp } from '@wgops/core';
import {
  broadcastSources,
  type Expected,
  normals,
  type Results,
  SUM_TOLERANCE,
  sizeOf,
  sumsOf,
  type Trial,
} from '@wgops/testing';
import { lerp } from '../src/index.js';
import type { AnyFunction, OwnCase } from './cases.js';

/** A number for the weight stands for itself. */
type Shapes = readonly [start: Shape, end: Shape, weight: Shape | number, result: Shape];

// The large ones take 16-byte loads, in each of the ways that an operand can be broadcast.
// biome-ignore format: a table
const GEOMETRIES: readonly (readonly [name: string, shapes: Shapes, dtypes: readonly FloatDType[], weight?: 'f32'])[] = [
  ['rank 0',                              [[], [], [], []],                                   ['f32', 'bf16']],
  ['empty',                               [[0, 3], [3], 0.3, [0, 3]],                         ['f32', 'f16']],
  ['the weight alone enlarges odd rows',  [[3], [3], [5, 1], [5, 3]],                         ['f16']],
  ['all stretched, in rank 5',            [[2, 1, 3, 1, 5], [3, 1, 7, 1], [3, 1, 5], [2, 3, 3, 7, 5]], ['f32']],
  ['large and odd, by a number',          [[32_771], [32_771], 0.3, [32_771]],                ['f32', 'f16']],
  ['large, with a row and a column',      [[129, 264], [264], [129, 1], [129, 264]],          ['f32', 'bf16']],
  ['large, with odd rows',                [[1001, 33], [33], [], [1001, 33]],                 ['bf16']],
  ['large, with an f32 weight',           [[9, 4100], [9, 4100], [4100], [9, 4100]],          ['bf16'], 'f32'],
];

function geometry([aShape, bShape, wShape, shape]: Shapes, dtype: FloatDType, wDType: FloatDType): Trial {
  const shapes = [aShape, bShape, typeof wShape === 'number' ? [] : wShape, shape];
  const dtypes = [dtype, dtype, wDType, dtype];
  const data = shapes.map((own, at) => [...normals(sizeOf(own), at, { dtype: dtypes[at] })]);
  if (typeof wShape === 'number') data[2] = [wShape];
  const [a, b, w, g] = shapes.map((own, at) => broadcastSources(own, shape).map((source) => data[at][source]));
  const answer = (at: number, terms: number[]): Expected => ({
    values: sumsOf(terms, shape, shapes[at]),
    tolerance: SUM_TOLERANCE[dtypes[at]],
    // Random terms cancel, but their rounding errors add up to this share of their norm.
    floor: Math.sqrt(terms.reduce((squares, term) => squares + term * term, 0)),
    shape: shapes[at],
    dtype: dtypes[at],
  });
  const out = answer(
    3,
    a.map((start, at) => start + w[at] * (b[at] - start)),
  );
  const overwrites = sizeOf(aShape) === sizeOf(shape);
  return {
    expected: {
      out,
      da: answer(
        0,
        g.map((each, at) => each * (1 - w[at])),
      ),
      db: answer(
        1,
        g.map((each, at) => each * w[at]),
      ),
      ...(typeof wShape !== 'number' && {
        dw: answer(
          2,
          g.map((each, at) => each * (b[at] - a[at])),
        ),
      }),
      ...(overwrites && { overwritten: out }),
    },
    run(context): Results {
      const [start, end, weight, dOut]: Tensor[] = shapes.map((own, at) => context.tensor(data[at], own, dtypes[at]));
      const mix = (x: Tensor, y: Tensor, z: Tensor, out?: Tensor): Tensor =>
        (lerp as AnyFunction)(x, y, typeof wShape === 'number' ? wShape : z, { out });
      const { output, pullback } = vjp((x, y, z) => mix(x, y, z), [start, end, weight]);
      const [da, db, dw] = pullback(dOut);
      if (overwrites) mix(start, end, weight, start);
      return { out: output, da, db, dw, overwritten: start };
    },
  };
}

/** Ends of such different sizes that `start + (end − start)` is not `end`. */
function exactEnds(dtype: FloatDType): Trial {
  const [size, shape] = [32_771, [32_771]];
  const [large, small] = [normals(size, 1, { dtype, scale: 1e4 }), normals(size, 2, { dtype, scale: 1e-3 })];
  const [a, b] = [0, 1].map((side) => large.map((value, at) => (at % 2 === side ? value : small[at])));
  const weights = a.map((_, at) => (at >> 1) % 2);
  return {
    expected: {
      atZero: { values: a },
      atOne: { values: b },
      atEither: { values: weights.map((weight, at) => (weight ? b[at] : a[at])) },
    },
    run(context): Results {
      const [start, end, weight] = [a, b, weights].map((values) => context.tensor(values, shape, dtype));
      return { atZero: lerp(start, end, 0), atOne: lerp(start, end, 1), atEither: lerp(start, end, weight) };
    },
  };
}

function known(dtype: FloatDType, start: number, end: number, weight: number, result: number): OwnCase {
  const run: Trial['run'] = (context) => ({
    out: lerp(context.tensor([start], [], dtype), context.tensor([end], [], dtype), weight),
  });
  const expected = { out: { values: [result], shape: [], dtype } };
  return { name: `lerp(${start}, ${end}, ${weight})`, dtype, trial: () => ({ expected, run }) };
}

function workedExample(): Trial {
  return {
    expected: {
      out: { values: [2, 2.75, 3.25, 4], shape: [2, 2] },
      da: { values: [3, 4.5], shape: [2] },
      db: { values: [0.75, 1.75], shape: [2, 1] },
      dw: { values: [69], shape: [] },
    },
    run(context): Results {
      const inputs = [
        context.tensor([1, 2], [2]),
        context.tensor([5, 10], [2, 1]),
        context.tensor([0.25], []),
      ] as const;
      const { output, pullback } = vjp((a, b, w) => lerp(a, b, w), inputs);
      const [da, db, dw] = pullback(context.tensor([1, 2, 3, 4], [2, 2]));
      return { out: output, da, db, dw };
    },
  };
}

const cases: readonly OwnCase[] = [
  known('f32', 1e8, 1, 1, 1),
  known('f32', 1, 3, -1, -1),
  known('f32', 1, 3, 5, 11),
  known('f16', -60_000, 60_000, 0.25, -30_000),
  // As a bf16 this weight would be 1.
  known('bf16', -1024, 0, 1 - 2 ** -10, -1),
  { name: 'a worked example', dtype: 'f32', trial: workedExample },
  ...(['f32', 'bf16'] as const).map((dtype) => ({ name: 'exact at both ends', dtype, trial: () => exactEnds(dtype) })),
  ...GEOMETRIES.flatMap(([name, shapes, dtypes, weight]) =>
    dtypes.map((dtype) => ({ name, dtype, trial: () => geometry(shapes, dtype, weight ?? dtype) })),
  ),
];

export const lerpCases: readonly OwnCase[] = cases.map((each) => ({ ...each, group: 'lerp' }));
