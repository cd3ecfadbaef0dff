import { grad, sumTo, type Tensor, vjp } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import {
  add,
  defineElementwise,
  type Expression,
  exp,
  gelu,
  greater,
  lerp,
  mul,
  neg,
  pow,
  softplus,
  sub,
  where,
} from '../src/index.js';

const cpu = await contextForTests('cpu');

describe.each([cpu, await contextForTests('default-limits')])('on $backend', (context) => {
  const vector = (...values: number[]) => context.tensor(values, [values.length]);

  test('several results come together, may overwrite the inputs, and have gradients', async () => {
    const both = defineElementwise({
      name: 'both',
      inputs: ['a', 'b'],
      formula: (a, b) => [mul(a, b), sub(a, b), greater(a, b)],
    });
    const [a, b] = [vector(2, 5), vector(3, 4)];
    const { pullback } = vjp((x, y) => both(x, y), [a, b]);
    expect(await Promise.all(pullback([vector(1, 10), vector(100, 1000), undefined]).map(valuesOf))).toEqual([
      [103, 1040],
      [-98, -950],
    ]);
    expect(await Promise.all(pullback([undefined, vector(1, 2), undefined]).map(valuesOf))).toEqual([
      [1, 2],
      [-1, -2],
    ]);
    const results = both(a, b, { out: [b, a, context.zeros([2], 'bool')] });
    expect(await Promise.all([b, a, results[2]].map(valuesOf))).toEqual([
      [6, 20],
      [-1, 1],
      [0, 1],
    ]);
  });

  test('a formula of more tensors than a shader can bind works, in place and backwards too', async () => {
    const dot = (xs: Expression[]) =>
      xs
        .slice(0, 5)
        .map((x, at) => mul(x, xs[at + 5]))
        .reduce((sum, term) => add(sum, term));
    const wide = defineElementwise({
      name: 'wide',
      inputs: ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'],
      formula: (...xs) => [neg(xs[9]), dot(xs)],
    }) as (...operands: unknown[]) => Tensor[];
    const xs = Array.from({ length: 10 }, (_, at) => vector(at + 1, 1));
    const gradients = vjp((...each) => wide(...each)[1], xs).pullback(vector(2, 3));
    expect(await Promise.all(gradients.map(valuesOf))).toEqual(xs.map((_, at) => [2 * (((at + 5) % 10) + 1), 3]));
    wide(...xs, { out: [xs[0], xs[1]] });
    expect([await valuesOf(xs[0]), await valuesOf(xs[1])]).toEqual([
      [-10, -1],
      [130, 5],
    ]);
  });

  test("a rule of one's own replaces the derivative, inside other formulas too", async () => {
    const step = defineElementwise({
      name: 'step',
      inputs: ['x', 'edge'],
      formula: (x, edge) => where(greater(x, edge), 1, 0),
      gradient: (g, x) => [mul(g, x), undefined],
    });
    const scaled = defineElementwise({
      name: 'scaled',
      inputs: ['x', 'edge'],
      formula: (x, edge) => mul(3, step(x, edge)),
    });
    const { output, pullback } = vjp((x, edge) => scaled(x, edge), [vector(-1, 2), vector(1, 1)]);
    expect(await Promise.all([output, ...pullback(vector(1, 10))].map(valuesOf))).toEqual([
      [0, 3],
      [-3, 60],
      [0, 0],
    ]);
  });

  test('a product with a constant 0 keeps a NaN', async () => {
    const erase = defineElementwise({ name: 'erase', inputs: ['x'], formula: (x) => mul(x, 0) });
    expect(await valuesOf(erase(vector(NaN, Infinity, 3)))).toEqual([NaN, NaN, 0]);
  });

  test('constants may be infinite, and a result need not read every input', async () => {
    const floor = defineElementwise({
      name: 'floor',
      inputs: ['x', 'unused'],
      formula: (x) => where(greater(x, 0), x, -Infinity),
    });
    const result = floor(vector(-1, 1e21), context.zeros([2, 1]));
    expect(await valuesOf(result)).toEqual([-Infinity, Math.fround(1e21), -Infinity, Math.fround(1e21)]);
  });
});

const vector = (...values: number[]) => cpu.tensor(values, [values.length]);

const chain = (depth: number) => (x: Expression) => {
  let sum = x;
  for (let step = 0; step < depth; step++) sum = add(sum, x);
  return sum;
};

test('a formula may be 5,000 steps deep, and its gradients deeper', async () => {
  const f = defineElementwise({ name: 'f', inputs: ['x'], formula: (x) => mul(x, chain(4999)(x)) });
  const slope = grad((x: Tensor<'f32'>) => sumTo(f(x), []));
  const results = [f(vector(3)), slope(vector(3)), grad((x: Tensor<'f32'>) => sumTo(slope(x), []))(vector(3))];
  expect(await Promise.all(results.map(valuesOf))).toEqual([[45_000], [30_000], [10_000]]);
});

test('a deeper formula or gradient rule is refused', () => {
  const f = defineElementwise({ name: 'f', inputs: ['x'], formula: chain(20_000) });
  expect(() => f(vector(1))).toThrow(wgopsError('TOO_LARGE', /^f: formula must be at most 5000 steps deep, got 20000/));
  const g = defineElementwise({ name: 'g', inputs: ['x'], formula: chain(1), gradient: (g) => [chain(20_000)(g)] });
  expect(() => vjp((x) => g(x), [vector(1)])).toThrow(wgopsError('TOO_LARGE', /^g: gradient must be at most 5000/));
});

test('operators may be defined through one another 500 deep, and no deeper', async () => {
  const nested = (levels: number) => {
    let outer = neg;
    for (let level = 1; level < levels; level++) {
      const inner = outer;
      outer = defineElementwise({ name: 'f', inputs: ['x'], formula: (x) => inner(x) });
    }
    return outer;
  };
  expect(() => nested(20_000)(vector(1))).toThrow(wgopsError('TOO_LARGE', /at most 500 deep/));
  expect(await valuesOf(nested(500)(vector(1)))).toEqual([-1]);
});

test('a number may be any operand, and with no tensor to give a dtype it is f32', async () => {
  const x = cpu.tensor([1, 2], [2], 'f16');
  const results = [add(10, x), sub(10, x), pow(2, x), lerp(10, 20, x), where(cpu.tensor([1, 0], [2], 'bool'), 2, 0.5)];
  expect(results.map(({ dtype }) => dtype)).toEqual(['f16', 'f16', 'f16', 'f16', 'f32']);
  expect(await Promise.all(results.map(valuesOf))).toEqual([
    [11, 12],
    [9, 8],
    [2, 4],
    [20, 30],
    [2, 0.5],
  ]);
});

test('a number keeps f32 precision on its way to a comparison', async () => {
  const exceeds = defineElementwise({
    name: 'exceeds',
    inputs: ['x', 's'],
    formula: (x, s) => greater(mul(x, s), 1000),
  });
  expect(await valuesOf(exceeds(cpu.tensor([0.001, 1], [2], 'f16'), 1e5))).toEqual([0, 1]);
});

test("a NaN reaches the second derivative of gelu's approximation", async () => {
  const slope = grad((x: Tensor<'f32'>) => sumTo(gelu(x, { approximate: 'tanh' }), []));
  expect(await valuesOf(grad((x: Tensor<'f32'>) => sumTo(slope(x), []))(vector(NaN)))).toEqual([NaN]);
});

test('gelu and softplus keep their options inside a formula', async () => {
  const f = defineElementwise({
    name: 'f',
    inputs: ['x'],
    formula: (x) => softplus(gelu(x, { approximate: 'tanh' }), { beta: 3 }),
  });
  const x = vector(-1, 0.5);
  expect(await f(x).read()).toEqual(await softplus(gelu(x, { approximate: 'tanh' }), { beta: 3 }).read());
});

test('the tenth derivative of a power is finite at 0', async () => {
  let f = (x: Tensor<'f32'>): Tensor<'f32'> => pow(x, 3);
  const orders: number[][] = [];
  for (let order = 1; order <= 10; order++) {
    const lower = f;
    f = grad((x: Tensor<'f32'>) => sumTo(lower(x), []));
    if (order <= 5 || order === 10) orders.push(await valuesOf(f(vector(0, 2))));
  }
  expect(orders).toEqual(
    [
      [0, 12],
      [0, 12],
      [6, 6],
      [0, 0],
      [0, 0],
      [0, 0],
    ].map((row) => row.map((x) => expect.closeTo(x))),
  );
});

test('a call saves only what the wanted gradients read', async () => {
  const [start, end, weight, g] = [vector(1), vector(3), vector(0.25), vector(8)];
  const byNumber = vjp((a, b) => lerp(a, b, 0.25), [start, end]).pullback;
  const byConstant = vjp((a, b) => lerp(a, b, weight), [start, end]).pullback;
  const byVariable = vjp((w) => lerp(start, end, w), [weight]).pullback;
  lerp(start, end, 0.5, { out: start });
  for (const pullback of [byNumber, byConstant])
    expect(await Promise.all(pullback(g).map(valuesOf))).toEqual([[6], [2]]);
  expect(() => byVariable(g)).toThrow(wgopsError('OVERWRITTEN', /^lerp: /));
});

test('outside a scope, a gradient leaves nothing behind', () => {
  const [x, y] = [vector(1, 2), cpu.tensor([3], [])];
  const before = cpu.memory().liveBytes;
  const { output, pullback } = vjp((a, b) => sub(exp(mul(a, b)), a), [x, y]);
  for (const each of [output, ...pullback(x), pullback]) each.dispose();
  expect(cpu.memory().liveBytes).toBe(before);
});
