import { tensorsOf } from '@wgops/core';
import { mul } from '@wgops/elementwise';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { batchesOf } from './batches.js';
import { RECIPE } from './config.js';
import twin from './fixture.json' with { type: 'json' };
import { LossScaler } from './loss-scaler.js';
import { lossOf } from './model.js';
import { sample } from './sample.js';
import { Trainer } from './trainer.js';
import { CONFIG, DOCUMENTS } from './twin-case.js';

const cpu = await contextForTests('cpu');
// As a page has it: the matrix variants have their own tests, and a software driver is slow to compile them.
const browser = await contextForTests('default-limits');

function start(context, changes = {}) {
  const config = { ...CONFIG, ...changes };
  const scope = context.createScope();
  onTestFinished(() => scope.dispose());
  const trainer = scope.run(() => new Trainer(context, config));
  const nextBatch = batchesOf(DOCUMENTS, config);
  async function finish() {
    const losses = [];
    for await (const loss of trainer.run(nextBatch)) losses.push(loss);
    return losses;
  }
  return { config, trainer, nextBatch, finish };
}

const bitsOf = (tree) => Promise.all(tensorsOf(tree).map((tensor) => tensor.readBits()));
const numberIn = async (tensor) => (await tensor.read())[0];
const offBy = (losses, expected) => Math.max(...expected.map((loss, at) => Math.abs(losses[at] / loss - 1)));

describe.each(['cpu', 'webgpu'])('on %s', (name) => {
  const context = name === 'cpu' ? cpu : browser;

  test("the first 20 losses, and that of the averaged weights, are PyTorch's within f32 rounding", async () => {
    const { trainer, finish } = start(context);
    const losses = await finish();
    const averageLoss = await numberIn(lossOf(trainer.average, batchesOf(DOCUMENTS, CONFIG)(), CONFIG));
    // A loss is a mean of 64 rounded terms, which leaves it within a unit or two; each step may add as much.
    expect(twin.losses).toHaveLength(20);
    expect(offBy([...losses, averageLoss], [...twin.losses, twin.averageLoss])).toBeLessThan(20 * 2 ** -23);
  });

  test('mixed precision follows f32 within f16 rounding', async () => {
    const { trainer, finish } = start(context, { dtype: 'f16' });
    expect(offBy(await finish(), twin.losses)).toBeLessThan(2 ** -10);
    expect(await numberIn(trainer.scaler.updates)).toBe(20);
  });
});

test('an overflow skips its step and halves the scale, until the model learns again', async () => {
  const { trainer, nextBatch, finish } = start(browser, { dtype: 'f16', steps: 40 });
  const { scale, updates } = trainer.scaler;
  mul(scale, 2 ** 26 / RECIPE.firstLossScale, { out: scale });
  const before = await bitsOf(trainer.weights);
  trainer.step(nextBatch()).dispose();
  expect(await bitsOf(trainer.weights)).toEqual(before);
  expect([await numberIn(scale), await numberIn(updates)]).toEqual([2 ** 25, 0]);

  const losses = await finish();
  expect(losses.at(-1)).toBeLessThan(losses[0] - 1);
  expect(await numberIn(scale)).toBe(2 ** (26 - (40 - (await numberIn(updates)))));
});

test('the scale doubles after a streak, which an overflow ends', async () => {
  const scaler = new LossScaler(cpu);
  const scaleAfter = async (count, gradient) => {
    for (let step = 0; step < count; step++) cpu.scope(() => void scaler.check([cpu.tensor([gradient], [1], 'f16')]));
    return (await numberIn(scaler.scale)) / RECIPE.firstLossScale;
  };
  const almost = RECIPE.growthInterval - 1;
  expect([await scaleAfter(almost, 1), await scaleAfter(1, 1)]).toEqual([1, 2]);
  expect([await scaleAfter(almost, 1), await scaleAfter(1, Number.NaN)]).toEqual([2, 1]);
  expect([await scaleAfter(almost, 1), await scaleAfter(1, 1)]).toEqual([1, 2]);
});

test.each(['f32', 'f16'])('two %s runs from one seed give the same bits, and another seed does not', async (dtype) => {
  const outcome = async (seed) => {
    const { trainer, config, finish } = start(browser, { dtype, seed, steps: 8 });
    const losses = await finish();
    const text = await sample(trainer.average, config, 'The', 5);
    return { losses, text, bits: await bitsOf([trainer.weights, trainer.average]) };
  };
  const first = await outcome(1);
  expect(await outcome(1)).toEqual(first);
  expect((await outcome(2)).losses[0]).not.toBe(first.losses[0]);
});

// The garbage collector may free what the other tests left on their context at any time.
const fresh = await contextForTests('default-limits');

test('over 1,000 steps with changing masks, memory is flat and no shader compiles', async () => {
  const compile = vi.spyOn(fresh.device, 'createShaderModule');
  const { trainer, nextBatch } = start(fresh, { dtype: 'f16', layers: 1, steps: 1000 });
  const masks = [];
  const watchedBatch = () => {
    const batch = nextBatch();
    masks.push(batch.lengths.join());
    return batch;
  };
  const steps = [];
  for await (const loss of trainer.run(watchedBatch)) {
    steps.push({ loss, shaders: compile.mock.calls.length, ...fresh.memory() });
  }
  const distinct = (from, measure) => new Set(steps.slice(from).map(measure)).size;

  expect(steps).toHaveLength(1000);
  expect(steps.at(-1).loss).toBeLessThan(1);
  expect(new Set(masks).size).toBeGreaterThan(500);
  expect(distinct(0, ({ shaders }) => shaders)).toBe(1);
  expect(distinct(0, ({ liveBytes, cachedBytes }) => liveBytes - cachedBytes)).toBe(1);
  // The context caches the tile lists of the last 64 masks.
  expect(distinct(100, ({ liveBytes }) => liveBytes)).toBe(1);
  expect(distinct(100, ({ reservedBytes }) => reservedBytes)).toBe(1);
  expect(steps.at(-1).reclaimedBytes).toBe(0);
});
