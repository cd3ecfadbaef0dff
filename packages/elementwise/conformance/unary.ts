import { grad, sumTo, type Tensor, vjp } from '@wgops/core';
import { type Expected, normals, type Results, type Trial } from '@wgops/testing';
import * as ops from '../src/index.js';
import { type OwnCase, type Point, parse, pointwise, ULP } from './cases.js';
import fixtures from './fixtures.json' with { type: 'json' };

type Floats = Tensor<'f32'>;
type Name = keyof typeof fixtures.unary;

interface UnaryFunction {
  run(x: Floats): Floats;
  /** In float64. */
  exact(x: number): number;
  /** The size of the exponent that it takes. The result's relative error is that exponent's absolute one. */
  exponent?(x: number): number;
}

const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));
const softplus = (x: number): number => Math.log1p(Math.exp(x));
const tanhGate = (x: number): number => 2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3);

/** By its power series near 0, and by Laplace's continued fraction in the tails. */
function normalCdf(x: number): number {
  const density = Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI);
  let fraction = Math.abs(x) < 3 ? 0 : Math.abs(x);
  for (let k = 60; k > 0; k--) {
    fraction = Math.abs(x) < 3 ? 1 + (fraction * x * x) / (2 * k + 1) : Math.abs(x) + k / fraction;
  }
  if (Math.abs(x) < 3) return 0.5 + density * x * fraction;
  return x < 0 ? density / fraction : 1 - density / fraction;
}

export const UNARY: Readonly<Record<Name, UnaryFunction>> = {
  neg: { run: (x) => ops.neg(x), exact: (x) => -x },
  abs: { run: (x) => ops.abs(x), exact: Math.abs },
  exp: { run: (x) => ops.exp(x), exact: Math.exp, exponent: (x) => x },
  log: { run: (x) => ops.log(x), exact: Math.log },
  sqrt: { run: (x) => ops.sqrt(x), exact: Math.sqrt },
  rsqrt: { run: (x) => ops.rsqrt(x), exact: (x) => 1 / Math.sqrt(x) },
  sin: { run: (x) => ops.sin(x), exact: Math.sin },
  cos: { run: (x) => ops.cos(x), exact: Math.cos },
  tanh: { run: (x) => ops.tanh(x), exact: Math.tanh, exponent: (x) => 2 * x },
  sigmoid: { run: (x) => ops.sigmoid(x), exact: sigmoid, exponent: (x) => x },
  relu: { run: (x) => ops.relu(x), exact: (x) => Math.max(x, 0) },
  silu: { run: (x) => ops.silu(x), exact: (x) => x * sigmoid(x), exponent: (x) => x },
  gelu: { run: (x) => ops.gelu(x), exact: (x) => x * normalCdf(x), exponent: (x) => (x * x) / 2 },
  'gelu by tanh': {
    run: (x) => ops.gelu(x, { approximate: 'tanh' }),
    exact: (x) => x * sigmoid(tanhGate(x)),
    exponent: tanhGate,
  },
  softplus: { run: (x) => ops.softplus(x), exact: (x) => (x > 20 ? x : softplus(x)), exponent: (x) => x },
  'softplus with options': {
    run: (x) => ops.softplus(x, { beta: 2, threshold: 1.25 }),
    exact: (x) => (2 * x > 1.25 ? x : softplus(2 * x) / 2),
    exponent: (x) => 2 * x,
  },
};

/** WGSL allows `exp(e)` an error of 3 + 2|e| units and a quotient 2.5, and a few roundings come on top. */
function toleranceAt({ exponent }: UnaryFunction, x: number): number {
  return (8 + 2 * Math.min(Math.abs(exponent?.(x) || 0), 90)) * ULP;
}

/** A gate that is subnormal may be taken for zero, and `x`, which multiplies it, is then below 100. */
const UNDERFLOW = 100 * 2 ** -126;

/** Values and first derivatives at zero, NaN, the infinities, and from the tiniest arguments to the largest. */
function atEdges(name: Name): Trial {
  const f = UNARY[name];
  const xs = parse(fixtures.points).map(Math.fround);
  const [values, slopes] = [fixtures.unary[name].values, fixtures.unary[name].partials[0]].map(parse);
  const cotangent = normals(xs.length, 1).map((g) => g / 8);
  const points = xs.flatMap((x, index): Point[] => {
    // In the tails PyTorch's own float64 cancels, as in 1 − tanh². `densely` judges the values there.
    const slack = f.exponent && name !== 'exp' && Math.abs(x) > 2 ? 1e-14 : UNDERFLOW;
    const point = { index, at: `${x}`, tolerance: toleranceAt(f, x), slack };
    // A slope is a product of two such factors. That of a gate at an infinity is ∞ · 0, and is not defined here.
    const slope = { ...point, tensor: 'dx', value: slopes[index] * cotangent[index], tolerance: 2 * point.tolerance };
    const isGate = /silu|gelu/.test(name);
    const overflows = Number.isFinite(slopes[index]) && !Number.isFinite(Math.fround(slopes[index]));
    return [
      { ...point, tensor: 'out', value: isGate && x === Number.POSITIVE_INFINITY ? x : values[index] },
      ...(overflows || (isGate && Math.abs(x) === Number.POSITIVE_INFINITY) ? [] : [slope]),
    ];
  });
  return pointwise(points, (context) => {
    const { output, pullback } = vjp(f.run, [context.tensor(xs, [xs.length])]);
    return { out: output, dx: pullback(context.tensor(cotangent, [xs.length]))[0] };
  });
}

/** Every exponent of f32, the range where activations bend, and where `log`, `sin` and `cos` all but vanish. */
function denseArguments(): Float32Array {
  const magnitudes = [
    ...Array.from({ length: 500 }, (_, at) => 2 ** (-126 + at * 0.5079)),
    ...Array.from({ length: 500 }, (_, at) => 90 * (at / 499.3) ** 2),
    ...Array.from({ length: 46 }, (_, at) => 1 + (at % 2 ? 1 : -1) * 2 ** -(1 + (at >> 1))),
    ...Array.from({ length: 40 }, (_, at) => (3 ** at * Math.PI) / (1 + (at % 2))),
    // The f32 that is nearest to a multiple of π / 2.
    16_367_173 * 2 ** 72,
  ];
  return Float32Array.from(magnitudes.flatMap((x) => [x, -x]));
}

function densely(name: Name): Trial {
  const f = UNARY[name];
  const xs = denseArguments();
  const points = Array.from(xs, (x, index): Point => {
    return { tensor: 'out', index, at: `${x}`, value: f.exact(x), tolerance: toleranceAt(f, x), slack: UNDERFLOW };
  });
  return pointwise(points, (context) => ({ out: f.run(context.tensor(xs, [xs.length])) }));
}

function higherOrders(name: Name): Trial {
  const xs = parse(fixtures.smoothPoints);
  // Outside its domain a function's higher derivatives are whatever each library's formula gives.
  const count = /log|sqrt/.test(name) ? xs.findIndex((x) => x < 0) : xs.length;
  const answer = (text: string): Expected => ({ values: parse(text).slice(0, count), tolerance: 32 * ULP });
  const derivative = (f: UnaryFunction['run']): UnaryFunction['run'] => grad((x: Floats) => sumTo(f(x), []));
  return {
    expected: { second: answer(fixtures.unary[name].second), third: answer(fixtures.unary[name].third) },
    run(context): Results {
      const x = context.tensor(xs.slice(0, count), [count]);
      const second = derivative(derivative(UNARY[name].run));
      return { second: second(x), third: derivative(second)(x) };
    },
  };
}

export const unaryCases: readonly OwnCase[] = (Object.keys(UNARY) as Name[]).flatMap((name): OwnCase[] => [
  { group: 'functions', name: `${name} at the edges`, dtype: 'f32', trial: () => atEdges(name) },
  { group: 'functions', name: `${name} over all of f32`, dtype: 'f32', trial: () => densely(name) },
  {
    group: 'higher orders',
    name,
    dtype: 'f32',
    // The derivation is the same for every back end, and each order is another shader to compile.
    backends: name === 'gelu' ? undefined : ['cpu'],
    trial: () => higherOrders(name),
  },
]);
