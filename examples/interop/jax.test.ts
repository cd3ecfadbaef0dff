import './node.js';
import { getWebGPUDevice, nn, numpy as np, tree, vjp } from '@jax-js/jax';
import { type Context, createContext } from '@wgops/core';
import { normals, relativeError } from '@wgops/testing';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { TOLERANCE } from './check.js';
import { attentionVjp } from './jax-attention.js';
import { activityOf, passedChecks } from './testing.js';

// Two query heads share one key head. A smaller `lse` would be made from zeros on the host.
const [B, S, D] = [2, 40, 16];
const SHAPES = [2, 1, 1, 2].map((heads) => [B, S, heads, D]);

let passed: string[];
let ctx: Context;
beforeAll(async () => {
  passed = await passedChecks(() => import('./jax.js'));
});
beforeEach(async () => {
  ctx = await createContext({ device: getWebGPUDevice() });
});
afterEach(async () => {
  await ctx.sync();
  ctx.dispose();
});

/** q, k, v and the cotangent. */
function operands(dtype = 'f32') {
  return SHAPES.map((shape, seed) => np.array(normals(B * S * shape[2] * D, seed, { dtype })).reshape(shape));
}

const ours = (qkv) => attentionVjp(ctx, qkv, { causal: true });
const theirs = (qkv) => vjp((q, k, v) => nn.dotProductAttention(q, k, v, { isCausal: true }), qkv);

/** The result and the three gradients. `between` runs after each half. */
function differentiate(attend, [q, k, v, dOut], between = () => {}) {
  const [out, pullback] = attend([q, k, v]);
  between();
  const gradients = pullback(dOut);
  pullback.dispose();
  between();
  return [out, ...gradients];
}

async function expectAsTheirs(actual, inputs = operands(), tolerance = TOLERANCE) {
  for (const [at, expected] of differentiate(theirs, inputs).entries()) {
    expect(actual[at].shape).toEqual(expected.shape);
    expect(relativeError(await actual[at].data(), await expected.data())).toBeLessThan(tolerance);
  }
}

test("the example's loss and gradients are those of jax-js", () => {
  expect(passed).toHaveLength(4);
});

test('the result and the gradients are those of jax-js, and the pullback can run again', async () => {
  const [q, k, v, dOut] = operands();
  const [out, pullback] = ours([q, k, v]);
  const [first, second] = [pullback(dOut.ref), pullback(dOut)];
  pullback.dispose();
  expect([q, k, v, dOut, out].map((x) => x.refCount)).toEqual([0, 0, 0, 0, 1]);
  await expectAsTheirs([out.ref, ...first]);
  await expectAsTheirs([out, ...second]);
});

test('arrays may be lazy, strided or offset', async () => {
  const [q, k, v, dOut] = operands();
  const views = [
    q.neg().neg(),
    np.flip(np.array(await np.flip(k, 1).data()).reshape(SHAPES[1]), 1),
    np.stack([v.ref.neg(), v]).slice(1),
    dOut,
  ];
  await expectAsTheirs(differentiate(ours, views));
});

test('work stays in order when jax-js reuses the freed buffers at once', async () => {
  // An upload takes a buffer from the pool and writes to the queue there and then.
  const spoilPool = () => {
    const sizes = [B * S * 2 * D, B * S * D, B * S * 2].flatMap((size) => Array(64).fill(size));
    tree.dispose(sizes.map((size) => np.array(new Float32Array(size).fill(Number.NaN))));
  };
  await expectAsTheirs(differentiate(ours, operands(), spoilPool));

  const [out, pullback] = ours(operands().slice(0, 3));
  pullback.dispose();
  spoilPool();
  await expectAsTheirs([out, ...differentiate(ours, operands()).slice(1)]);
});

test('over 100 steps no data passes through the host, and neither library makes a buffer', async () => {
  const inputs = operands();
  async function run(steps) {
    for (let step = 0; step < steps; step++) tree.dispose(differentiate(ours, tree.ref(inputs)));
    await ctx.sync();
  }
  await run(1);
  const memory = ctx.memory();
  // The pool of jax-js holds at most 64 buffers of a size, so one that leaked at each step would empty it.
  expect(await activityOf(() => run(100))).toEqual({ transfers: 0, buffersMade: 0 });
  expect(ctx.memory()).toEqual(memory);
  expect((await activityOf(() => inputs[0].data())).transfers).toBe(1);
});

test('float16 arrays are used as they are', async () => {
  const halves = operands('f16').map((x) => x.astype(np.float16));
  const results = differentiate(ours, halves);
  expect(results.map((x) => x.dtype)).toEqual(Array(4).fill(np.float16));
  const widened = results.map((x) => x.astype(np.float32));
  await expectAsTheirs(widened, operands('f16'), 2e-3);
});

test('a bad call is refused, and jax-js outlives the context', async () => {
  const [q, k] = operands();
  expect(() => ours([q.ref, k.ref, q.ref])).toThrow(wgopsError('INVALID_SHAPE', /^flashmaskForward: the shape of v/));
  expect(() => ours([q.astype(np.int32), k.ref, k])).toThrow(/float32 or float16 arrays, got int32/);

  const brief = await createContext({ device: ctx.device });
  const results = differentiate((qkv) => attentionVjp(brief, qkv, { causal: true }), operands());
  brief.dispose();
  await expectAsTheirs(results);
});
