import './node.js';
import * as tf from '@tensorflow/tfjs-core';
import { type Context, createContext } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { normals, relativeError } from '@wgops/testing';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { TOLERANCE } from './check.js';
import { activityOf, passedChecks } from './testing.js';
import { attention } from './tfjs-attention.js';
import { buildModel, referenceAttention, WIDTH } from './tfjs-model.js';

const DOCUMENTS = [100, 20, 40];
const mask = masks.causalDocument(DOCUMENTS);
const LENGTH = mask.keyLength;
const SHAPE = [2, LENGTH, 2, 16];

let passed: string[];
let ctx: Context;
beforeAll(async () => {
  passed = await passedChecks(() => import('./tfjs.js'));
});
beforeEach(async () => {
  ctx = await createContext({ device: tf.backend().device });
});
afterEach(async () => {
  await ctx.sync();
  ctx.dispose();
});

const random = (seed, shape = SHAPE) => tf.tensor(normals(tf.util.sizeFromShape(shape), seed), shape);
const ours = (q, k, v) => attention(ctx, q, k, v, { mask });
const theirs = (q, k, v) => referenceAttention(q, k, v, DOCUMENTS);

/** The result of `f` and its gradients, under a random cotangent. */
function differentiate(f, inputs) {
  const { value, grads } = tf.valueAndGrads(f)(inputs, random(9));
  return [value, ...grads];
}

async function expectClose(actual, expected) {
  for (const [at, x] of expected.entries()) {
    expect(actual[at].shape).toEqual(x.shape);
    expect(relativeError(await actual[at].data(), await x.data())).toBeLessThan(TOLERANCE);
  }
}

test('the example trains as its twin does', () => {
  expect(passed).toHaveLength(4);
});

test('the result and the gradients are those of tfjs, from tensors that are still on the host', async () => {
  const inputs = [1, 2, 3].map((seed) => random(seed));
  await expectClose(differentiate(ours, inputs), differentiate(theirs, inputs));
});

test.each([1, 15, 1000])('work stays in order when tfjs submits every %i kernels', async (batchSize) => {
  // The inputs come from kernels that tfjs has yet to submit. Their buffers, and those of the copies, are then freed
  // and filled with NaN at once. The second layer takes one tensor three times.
  const stack = (attend) => (x) => {
    const first = tf.tidy(() => attend(tf.mul(x, 0.5), tf.mul(x, -1), tf.mul(x, 2)));
    tf.tidy(() => void Array.from({ length: 12 }, () => tf.fill(SHAPE, Number.NaN)));
    return attend(first, first, first);
  };
  const expected = [1, 2].flatMap((seed) => differentiate(stack(theirs), [random(seed)]));
  tf.env().set('WEBGPU_DEFERRED_SUBMIT_BATCH_SIZE', batchSize);
  const actual = [1, 2].flatMap((seed) => differentiate(stack(ours), [random(seed)]));
  tf.env().set('WEBGPU_DEFERRED_SUBMIT_BATCH_SIZE', 15);
  await expectClose(actual, expected);
});

test('no data passes through the host, forward or backward, inside a model', async () => {
  const net = buildModel(LENGTH, ours);
  const [x, cotangent] = [1, 2].map((seed) => random(seed, [2, LENGTH, WIDTH]));
  const step = async () => {
    const gradient = tf.grad((x) => net.apply(x))(x, cotangent);
    await ctx.sync();
    return gradient;
  };
  // The first step uploads the data, the weights and the mask. That and a read show that the watch sees both ways.
  expect((await activityOf(step)).transfers).toBeGreaterThanOrEqual(6);
  let gradient: tf.Tensor;
  const { transfers } = await activityOf(async () => {
    gradient = await step();
  });
  expect(transfers).toBe(0);
  expect((await activityOf(() => gradient.data())).transfers).toBe(1);
  const twin = buildModel(LENGTH, theirs);
  await expectClose([gradient], [tf.grad((x) => twin.apply(x))(x, cotangent)]);
});

test('the memory of both libraries is flat over 30 steps of training', async () => {
  const short = masks.causalDocument([20, 20]);
  const net = buildModel(40, (q, k, v) => attention(ctx, q, k, v, { mask: short }));
  net.compile({ optimizer: tf.train.sgd(1), loss: 'meanSquaredError' });
  const x = random(1, [2, 40, WIDTH]);
  async function train(steps) {
    let loss: number;
    for (let step = 0; step < steps; step++) loss = await net.trainOnBatch(x, x);
    return { loss, memory: { tfjs: tf.memory(), wgops: ctx.memory() } };
  }
  const early = await train(2);
  const late = await train(30);
  expect(late.memory).toEqual(early.memory);
  expect(late.memory.wgops.liveBytes).toBe(late.memory.wgops.cachedBytes);
  expect(late.loss).toBeLessThan(early.loss);
});

test('a second order is an error, not a wrong answer', () => {
  const slope = tf.grad((x) => ours(x, x, x));
  const curvature = tf.grad((x) => tf.mul(x, slope(x, random(2))));
  expect(() => curvature(random(1))).toThrow(/no second-order gradient/);
});

test('a refused call leaves nothing behind, and tfjs outlives the context', async () => {
  const [x, short, ids] = [random(1), random(2, [2, 7, 2, 16]), tf.zeros(SHAPE, 'int32')];
  const { numTensors } = tf.memory();
  expect(() => ours(x, x, short)).toThrow(wgopsError('INVALID_SHAPE', /^flashmaskForward: the shape of v/));
  expect(() => ours(x, x, ids)).toThrow(/float32 tensors, got int32/);
  expect([tf.memory().numTensors, ctx.memory().liveBytes]).toEqual([numTensors, 0]);

  const brief = await createContext({ device: ctx.device });
  const out = attention(brief, x, x, x, { mask });
  brief.dispose();
  await expectClose([out], [theirs(x, x, x)]);
});
