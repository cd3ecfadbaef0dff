// Random formulas on random shapes, against the same formulas in float64 and their finite differences.
import { sumTo, type Tensor, vjp } from '@wgops/core';
import { broadcastSources, normals, relativeError, sizeOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UNARY } from '../conformance/unary.js';
import * as ops from '../src/index.js';

type Floats = Tensor<'f32'>;

const contexts = { cpu: await contextForTests('cpu'), 'default-limits': await contextForTests('default-limits') };

/** The same function of three inputs, with operators and in float64. */
interface Twins {
  readonly text: string;
  build(xs: ops.Expression[]): ops.Expression;
  exact(xs: number[]): number;
}

const silu = UNARY.silu.exact;
const lifted = (x: ops.Expression) => ops.add(1, ops.sigmoid(x));
const liftedExact = (x: number) => 1 + UNARY.sigmoid.exact(x);

/** Smooth everywhere, so that a finite difference is never taken across a kink. */
// biome-ignore format: a table
const SMOOTH: Record<string, [(...xs: ops.Expression[]) => ops.Expression, (...xs: number[]) => number]> = {
  add:      [(a, b) => ops.add(a, b),                   (a, b) => a + b],
  sub:      [(a, b) => ops.sub(a, b),                   (a, b) => a - b],
  mul:      [(a, b) => ops.mul(a, b),                   (a, b) => a * b],
  div:      [(a, b) => ops.div(a, lifted(b)),           (a, b) => a / liftedExact(b)],
  pow:      [(a, b) => ops.pow(lifted(a), ops.tanh(b)), (a, b) => liftedExact(a) ** Math.tanh(b)],
  lerp:     [(a, b, w) => ops.lerp(a, b, w),            (a, b, w) => a + w * (b - a)],
  swiglu:   [(a, b) => ops.swiglu(a, b),                (a, b) => silu(a) * b],
  log:      [(x) => ops.log(lifted(x)),                 (x) => Math.log(liftedExact(x))],
  rsqrt:    [(x) => ops.rsqrt(lifted(x)),               (x) => liftedExact(x) ** -0.5],
  gelu:     [(x) => ops.gelu(x),                        UNARY.gelu.exact],
  softplus: [(x) => ops.softplus(x),                    UNARY.softplus.exact],
};

function formulas(depth: number): fc.Arbitrary<Twins> {
  if (depth === 0) return fc.nat(2).map((at) => ({ text: `x${at}`, build: (xs) => xs[at], exact: (xs) => xs[at] }));
  const operands = fc.array(formulas(depth - 1), { minLength: 3, maxLength: 3 });
  return fc.tuple(fc.constantFrom(...Object.keys(SMOOTH)), operands).map(([name, all]) => {
    const [build, exact] = SMOOTH[name];
    const parts = all.slice(0, build.length);
    return {
      text: `${name}(${parts.map(({ text }) => text)})`,
      build: (xs) => build(...parts.map((part) => part.build(xs))),
      exact: (xs) => exact(...parts.map((part) => part.exact(xs))),
    };
  });
}

/** Three shapes, and last the one that they broadcast to. */
const geometries = fc
  .array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 7 })), { maxLength: 4 })
  .map((axes) => [1, 2, 4, 7].map((bit) => axes.map(([length, users]) => (users & bit ? length : 1))));

test.each([
  ['cpu', 100],
  ['default-limits', 2],
] as const)('values, gradients and Hessian-vector products on %s', async (target, numRuns) => {
  const context = contexts[target];
  const property = fc.asyncProperty(formulas(2), geometries, fc.nat(), async (formula, shapes, seed) => {
    const draw = (offset: number) => shapes.map((shape, at) => [...normals(sizeOf(shape), seed + offset + at)]);
    const [data, directions] = [draw(0), draw(4)];
    const sources = shapes.map((shape) => broadcastSources(shape, shapes[3]));
    const results = (xs: number[][]) =>
      data[3].map((_, at) => formula.exact([0, 1, 2].map((input) => xs[input][sources[input][at]])));
    const loss = (xs: number[][]) => results(xs).reduce((sum, result, at) => sum + result * data[3][at], 0);
    const h = 1e-4;
    const gradientAt = (xs: number[][]) =>
      xs
        .slice(0, 3)
        .flatMap((x, input) =>
          x.map(
            (value, at) =>
              (loss(xs.with(input, x.with(at, value + h))) - loss(xs.with(input, x.with(at, value - h)))) / (2 * h),
          ),
        );
    const [ahead, behind] = [h, -h].map((by) =>
      gradientAt(data.map((x, input) => x.map((value, at) => value + by * directions[input][at]))),
    );

    const f = ops.defineElementwise({ name: 'f', inputs: ['a', 'b', 'c'], formula: (...xs) => formula.build(xs) });
    const [a, b, c, g] = data.map((values, at) => context.tensor(values, shapes[at]));
    const lossOf = (...xs: Floats[]) => sumTo(ops.mul(f(xs[0], xs[1], xs[2]), g), []);
    const { output, pullback } = vjp((...xs) => vjp(lossOf, xs).pullback(context.tensor([1], [])), [a, b, c]);
    const products = pullback(output.map((_, at) => context.tensor(directions[at], shapes[at])));
    const flat = async (tensors: Floats[]) => (await Promise.all(tensors.map((x) => x.read()))).flatMap((x) => [...x]);

    // A second difference with this step is good to about 1e-7, and a few dozen f32 operations to about 1e-6.
    const floor = Math.sqrt(g.size);
    expect(relativeError(await f(a, b, c).read(), results(data), floor), formula.text).toBeLessThan(1e-5);
    expect(relativeError(await flat(output), gradientAt(data), floor), formula.text).toBeLessThan(1e-5);
    const exact = ahead.map((value, at) => (value - behind[at]) / (2 * h));
    expect(relativeError(await flat(products), exact, floor), formula.text).toBeLessThan(1e-5);
  });
  await fc.assert(property, { seed: 9, numRuns });
});
