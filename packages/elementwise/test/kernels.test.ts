// What calls cost on WebGPU, and what they leave alone.
import { type Tensor, vjp } from '@wgops/core';
import { normals, valuesOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { adamW, add, allFinite, defineElementwise, lerp, mul, relu, rotary, sub } from '../src/index.js';
import { observe } from './support.js';

const context = await contextForTests('default-limits');
const random = (shape: number[], seed = 0) =>
  context.tensor(
    normals(
      shape.reduce((a, b) => a * b, 1),
      seed,
    ),
    shape,
  );

test("a user's operator is one kernel each way, and none of its names is in them", async () => {
  const name = 'secret */ fn';
  const gated = defineElementwise({
    name,
    inputs: ['secret a', 'secret b'],
    formula: (a, b) => mul(relu(add(a, 1)), b),
  });
  const [a, b] = [context.tensor([-2, 3], [2]), context.tensor([5, 7], [2])];
  let results: Tensor[] = [];
  const { dispatches, shaders } = await observe(context, () => {
    const { output, pullback } = vjp((x, y) => gated(x, y), [a, b]);
    results = [output, ...pullback(a)];
  });
  expect(await Promise.all(results.map(valuesOf))).toEqual(
    [
      [0, 28],
      [-0, 21],
      [-0, 12],
    ].map((row) => row.map((x) => expect.closeTo(x))),
  );
  expect([dispatches, shaders.length]).toEqual([2, 2]);
  expect(shaders.join()).not.toContain('secret');
});

test('a new number, length or step compiles nothing', async () => {
  const work = (length: number) => () => {
    const [x, m, v] = [random([length, 1, 8]), context.zeros([length, 1, 8]), context.zeros([length, 1, 8])];
    lerp(x, m, 1 / length);
    lerp(x, random([8]), length);
    rotary(x, context.zeros([length], 'i32'), { base: length });
    adamW(random([length, 1, 8]), x, { m, v }, { step: length, learningRate: 1 / length, onlyIf: allFinite([x]) });
  };
  expect((await observe(context, work(3))).shaders).not.toEqual([]);
  for (const length of [4, 77]) expect((await observe(context, work(length))).shaders).toEqual([]);
});

test('an update in place allocates and copies nothing', async () => {
  const [average, x, m, v] = [
    context.tensor([0, 8], [2]),
    context.tensor([4, 4], [2]),
    context.zeros([2]),
    context.zeros([2]),
  ];
  const [step, lossScale, copyTo] = [context.tensor([1], []), context.tensor([1], []), context.zeros([2], 'f16')];
  const [weight, onlyIf] = [context.tensor([1, 1], [2]), context.tensor([1], [], 'bool')];
  context.resetPeakMemory();
  const seen = await observe(context, () => {
    expect(lerp(average, x, 0.25, { out: average })).toBe(average);
    adamW(weight, x, { m, v }, { step, lossScale, onlyIf, copyTo, learningRate: 0.5, weightDecay: 0 });
  });
  expect(seen).toMatchObject({ dispatches: 2, copies: 0 });
  expect(context.memory().peakBytes).toBe(context.memory().liveBytes);
  expect([await valuesOf(average), await valuesOf(copyTo)]).toEqual([
    [1, 7],
    [0.5, 0.5],
  ]);
});

test('a bad leaf at the end of a tree leaves the weights before it as they were', async () => {
  const ones = () => [context.tensor([1], [1]), context.tensor([1], [1])];
  const weights = ones();
  const gradients = [weights[1], context.zeros([2])];
  const { dispatches } = await observe(context, () => {
    const clip = { norm: weights[0], max: 1 };
    expect(() => adamW(weights, gradients, { m: ones(), v: ones() }, { step: 1, clip })).toThrow(/gradients\[1\]/);
  });
  expect([dispatches, await valuesOf(weights[0])]).toEqual([0, [1]]);
});

test('a tree takes a launch for as many weights as the device binds, and passes over its integers', async () => {
  const treeOf = (make) => ({
    ids: context.zeros([3], 'i32'),
    layers: Array.from({ length: 30 }, (_, at) => make([at + 1])),
  });
  const [weights, m, v] = [0, 1, 2].map(() => treeOf((shape) => context.zeros(shape)));
  const gradients = { layers: treeOf(random).layers };
  const { dispatches } = await observe(context, () =>
    adamW(weights, gradients, { m, v }, { step: 1, learningRate: 1 }),
  );
  expect(dispatches).toBe(15);
  const signs = (await valuesOf(gradients.layers[29])).map((g) => expect.closeTo(-Math.sign(g)));
  expect(await valuesOf(weights.layers[29])).toEqual(signs);
});

test('a list of frequencies is read again after it has changed', async () => {
  const [x, positions, frequencies] = [context.tensor([1, 0], [1, 1, 2]), context.tensor([1], [1], 'i32'), [0]];
  expect(await valuesOf(rotary(x, positions, { frequencies }))).toEqual([1, 0]);
  frequencies[0] = Math.PI / 2;
  expect(await valuesOf(rotary(x, positions, { frequencies }))).toEqual([expect.closeTo(0), 1]);
});

test('one tensor may be several operands and the result', async () => {
  const x = context.tensor([2, 3], [2]);
  expect(await valuesOf(mul(x, x, { out: x }))).toEqual([4, 9]);
});

test("wide stores stop at the end of a tensor in someone else's buffer", async () => {
  const size = 2 ** 15 + 3;
  const whole = context.tensor(new Float32Array(size + 5).fill(1), [size + 5]);
  const front = context.wrap(whole.buffer, [size]);
  sub(front, 3, { out: front });
  expect((await valuesOf(whole)).slice(size - 5)).toEqual([-2, -2, -2, -2, -2, 1, 1, 1, 1, 1]);
});

test('the gradient of a broadcast operand needs no memory of the full size, and repeats bit for bit', async () => {
  const [x, row] = [random([2000, 64]), random([64], 1)];
  const { pullback } = vjp((scale) => mul(x, scale), [row]);
  context.resetPeakMemory();
  const before = context.memory().liveBytes;
  const [[first], [second]] = [pullback(x), pullback(x)];
  expect(context.memory().peakBytes - before).toBeLessThan(x.byteLength / 16);
  expect(await first.readBits()).toEqual(await second.readBits());
});

test('the largest tensor that the default limits allow takes more than 65,535 workgroups', async () => {
  const [rows, columns] = [2 ** 14, 2 ** 12];
  const halves = (length: number) => Uint16Array.from({ length }, (_, at) => 0x1000 + at);
  const [column, row] = [context.tensorFromBits(halves(rows), [rows, 1], 'f16'), context.zeros([columns], 'f16')];
  // The f32 weight halves the elements that a thread takes.
  const result = lerp(column, row, context.zeros([columns]));
  const bits = await result.readBits();
  expect(halves(rows).map((_, at) => bits[at * columns + ((at * 37) % columns)])).toEqual(halves(rows));
  expect(bits.at(-1)).toBe(0x1000 + rows - 1);
});
