// Formulas that fast math would change. The answers are JavaScript's, rounded to f32 after each step.
import { type Tensor, vjp } from '@wgops/core';
import { normals, type Results, type Trial } from '@wgops/testing';
import { add, defineElementwise, div, type Expression, equal, less, mul, neg, sub, where } from '../src/index.js';
import type { OwnCase } from './cases.js';

const { NaN: NAN, POSITIVE_INFINITY: INF } = Number;
const f = Math.fround;
/** Beside this, the last place of an f32 is worth 1. */
const ROUNDER = 1.5 * 2 ** 23;

type Twins = [(a: Expression, b: Expression) => Expression, (a: number, b: number) => number];

// biome-ignore format: a table
const FORMULAS: Readonly<Record<string, Twins>> = {
  'what a sum loses':     [(a, b) => sub(sub(add(a, b), a), b),              (a, b) => f(f(f(a + b) - a) - b)],
  'rounding':             [(a) => sub(add(a, ROUNDER), ROUNDER),             (a) => f(f(a + ROUNDER) - ROUNDER)],
  'a test for finite':    [(a) => where(equal(sub(a, a), 0), a, 7),          (a) => (Number.isFinite(a) ? a : 7)],
  'a plus its negative':  [(a) => add(a, neg(a)),                            (a) => a + -a],
  'commuted products':    [(a, b) => sub(mul(a, b), mul(b, a)),              (a, b) => f(a * b) - f(b * a)],
  'a over itself':        [(a) => where(less(div(a, a), 2), 1, 0),           (a) => Number(a / a < 2)],
  'no fma':               [(a, b) => add(mul(a, b), a),                      (a, b) => f(f(a * b) + a)],
  'no common factor':     [(a, b) => add(mul(a, b), mul(a, 3)),              (a, b) => f(f(a * b) + f(a * 3))],
  'no merged constants':  [(a) => mul(mul(a, 2 ** 100), 2 ** -100),          (a) => f(a * 2 ** 100) * 2 ** -100],
  'a choice is not min':  [(a, b) => where(less(a, b), a, b),                (a, b) => [b, a][Number(a < b)]],
};

const all = defineElementwise({
  name: 'asWritten',
  inputs: ['a', 'b'],
  formula: (a, b) => Object.values(FORMULAS).map(([formula]) => formula(a, b)),
});

function stepByStep(): Trial {
  const a = [NAN, INF, -INF, 0, 1, 1, 2 ** 70, ...normals(64, 0, { scale: 4 })];
  const b = [1, 1, NAN, 2, NAN, f(1e-8), 2 ** 70, ...normals(64, 1)];
  const answers = Object.entries(FORMULAS).map(([name, [, exact]]) => [
    name,
    { values: a.map((value, at) => exact(value, b[at])) },
  ]);
  return {
    expected: Object.fromEntries(answers),
    run(context): Results {
      const results = all(context.tensor(a, [a.length]), context.tensor(b, [b.length]));
      return Object.fromEntries(Object.keys(FORMULAS).map((name, at) => [name, results[at]]));
    },
  };
}

const roundsCotangent = defineElementwise({
  name: 'roundsCotangent',
  inputs: ['x'],
  formula: (x) => neg(x),
  gradient: (g) => [sub(add(g, ROUNDER), ROUNDER)],
});

function gradientRule(): Trial {
  return {
    expected: { dx: { values: [0, 2, -3] } },
    run(context): Results {
      const x = context.tensor([0.3, 1.7, -2.6], [3]);
      return { dx: vjp((x) => roundsCotangent(x), [x]).pullback(x)[0] };
    },
  };
}

/** Both operands are then read through the binding of the result. The longer tensor is loaded in vectors. */
function inPlace(): Trial {
  const tiled = (values: number[], length: number): number[] => Array.from({ length }, (_, at) => values[at % 3]);
  return {
    expected: { short: { values: [NAN, NAN, 0] }, long: { values: tiled([NAN, NAN, 0], 2 ** 15) } },
    run(context): Results {
      const [short, long] = [3, 2 ** 15].map((length): Tensor => {
        const x = context.tensor(tiled([NAN, INF, 3], length), [length]);
        return sub(x, x, { out: x });
      });
      return { short, long };
    },
  };
}

export const asWrittenCases: readonly OwnCase[] = [
  { group: 'as written', name: 'each step is rounded', dtype: 'f32', trial: stepByStep },
  { group: 'as written', name: 'a gradient rule', dtype: 'f32', trial: gradientRule },
  { group: 'as written', name: 'x − x in place', dtype: 'f32', trial: inPlace },
];
