import { add, createContext, sumTo, valueAndGradAsync, vjpAsync } from '@wgops/core';
import { planBalance } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { heldBytes } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { backwardOperator, forwardOperator } from '../src/kernel.js';
import { contextParallelAttention, runInProcess, toBalanced } from '../src/parallel/index.js';
import { planOperator } from '../src/plan/operator.js';
import { metered, runInScopes } from './ranks.js';
import { problemsWith, RANKS, SCENARIOS, solveOnOneDevice, solveOnRank } from './scenarios.js';

const cpu = await contextForTests('cpu');
const webgpu = await contextForTests('webgpu');
afterEach(() => expect([cpu, webgpu].map(heldBytes)).toEqual([0, 0]));

describe.each([cpu, webgpu])('four ranks on $backend', (ctx) => {
  const solve = (scenario) => runInProcess(RANKS, (communicator) => solveOnRank(ctx, scenario, communicator));

  test.each(SCENARIOS)('equal one device, and move the planned bytes: $name', async (scenario) => {
    expect(problemsWith(scenario, await solve(scenario), await solveOnOneDevice(cpu, scenario))).toEqual([]);
  });

  test('give the same bits twice', async () => {
    expect((await solve(SCENARIOS[0])).map(({ results }) => results)).toEqual(
      (await solve(SCENARIOS[0])).map(({ results }) => results),
    );
  });
});

const plan = planBalance(masks.causal(12), { ranks: 3, chunkSize: 2 });
const operands = (dtype = 'f32', shape = [1, 4, 2, 3]) => [0, 1, 2].map(() => cpu.zeros(shape, dtype));

test('partial gradients that f16 cannot hold still cancel', async () => {
  // Eight query heads share a key head and weigh eight keys alike, so a rank's term of dv is 4 times its cotangent.
  const plan = planBalance(masks.full(8), { ranks: 2, chunkSize: 4 });
  const gradients = await runInScopes(cpu, 2, async (communicator, own) => {
    const [q, k] = await own([8, 1].map((heads) => cpu.zeros([1, 4, heads, 1], 'f16')));
    const dOut = await own(cpu.tensor(new Array(32).fill([32_768, -32_512][communicator.rank]), q.shape, 'f16'));
    const { pullback } = await own(vjpAsync((v) => contextParallelAttention(q, k, v, { plan, communicator }), [k]));
    const [dv] = await own(pullback(dOut));
    return [dv.dtype, ...(await dv.read())];
  });
  expect(gradients).toEqual([0, 1].map(() => ['f16', 1024, 1024, 1024, 1024]));
});

test('two layers without a sink differentiate, and prepare their masks once', async () => {
  const plan = planBalance(masks.document([6, 6]), { ranks: 3, chunkSize: 2 });
  const planned = vi.spyOn(planOperator, 'run');
  onTestFinished(() => planned.mockRestore());
  const gradients = await runInScopes(cpu, 3, async (communicator, own) => {
    const [q, k, v] = await own(operands());
    const layer = (x) => contextParallelAttention(q, k, x, { plan, communicator });
    const { grad } = await own(valueAndGradAsync(async (x) => sumTo(await layer(await layer(x)), []))(v));
    return [...(await grad.read())];
  });
  // Each layer averages a document, which keeps its sum.
  expect(gradients.flat()).toEqual(new Array(72).fill(expect.closeTo(1, 5)));
  // One for each rank's own keys, and one for those that it fetches.
  expect(planned).toHaveBeenCalledTimes(6);
});

test("a rank's own keys are attended to while the others' travel, and their gradients computed last", async () => {
  const events = [];
  for (const [name, operator] of Object.entries({ forward: forwardOperator, backward: backwardOperator })) {
    const run = operator.run.bind(operator);
    const spy = vi.spyOn(operator, 'run').mockImplementation((context, call) => {
      if (context === cpu) events.push(`${name} over ${call.inputs.k.shape[1]} keys`);
      return run(context, call);
    });
    onTestFinished(() => spy.mockRestore());
  }
  const plan = planBalance(masks.full(12), { ranks: 3, chunkSize: 2 });
  const others = await createContext({ backend: 'cpu' });
  await runInProcess(3, (link) => {
    const ctx = link.rank === 0 ? cpu : others;
    const allToAll = async (messages) => {
      const received = await link.allToAll(messages);
      if (link.rank === 0) events.push(messages[0].length > 0 ? 'terms' : 'data');
      return received;
    };
    const communicator = { ...link, allToAll };
    return ctx.scopeAsync(async () => {
      const x = ctx.zeros([1, 4, 2, 3]);
      const { pullback } = await vjpAsync((x) => contextParallelAttention(x, x, x, { plan, communicator }), [x]);
      await pullback(x);
    });
  });
  others.dispose();
  expect(events).toEqual([
    ...['terms', 'forward over 4 keys', 'data', 'data', 'forward over 8 keys'],
    ...['backward over 8 keys', 'terms', 'backward over 4 keys', 'data', 'data'],
  ]);
});

test("a kernel of the user's own gets all the keys at once", async () => {
  const reference = forwardOperator.select(cpu, { dtype: 'f32' });
  const run = vi.fn(reference.run);
  onTestFinished(forwardOperator.register({ ...reference, variant: 'own', run }));
  const plan = planBalance(masks.full(12), { ranks: 3, chunkSize: 2 });
  await runInScopes(cpu, 3, async (communicator, own) => {
    await own(contextParallelAttention(...(await own(operands())), { plan, communicator }));
  });
  expect(run.mock.calls.map(([{ inputs }]) => inputs.k.shape[1])).toEqual([12, 12, 12]);
});

test('ranks that share a context free what does not depend on their inputs, at every step', async () => {
  await runInScopes(cpu, 3, async (communicator, own) => {
    const [q, frozen, v] = await own(operands());
    const layer = (x) => contextParallelAttention(add(q, q), add(frozen, frozen), x, { plan, communicator });
    const step = valueAndGradAsync(async (x) => sumTo(await layer(await layer(x)), []));
    for (let done = 0; done < 2; done++) await cpu.scopeAsync(async () => void (await step(v)));
  });
  expect(heldBytes(cpu)).toBe(0);
});

test.each(['q', 'k', 'v', 'sink'])('overwriting %s of a pending call rejects on that rank alone', async (name) => {
  const outcomes = await runInProcess(3, (communicator) =>
    cpu.scopeAsync(async () => {
      const [q, k, v] = operands();
      const sink = cpu.zeros([2]);
      const attend = () => contextParallelAttention(q, k, v, { plan, communicator, sink });
      const pending = attend().then((out) => out.read());
      const target = { q, k, v, sink }[name];
      if (communicator.rank === 1) add(target, cpu.tensor([1], []), { out: target });
      const outcome = await pending.catch((error) => error);
      // The ranks are still in step.
      await attend();
      return outcome;
    }),
  );
  const zeros = new Float32Array(24);
  expect(outcomes).toEqual([zeros, wgopsError('OVERWRITTEN', /^contextParallelAttention: an input/), zeros]);
});

test('overwriting the cotangent of a pending pullback, or what is changing layout, rejects', async () => {
  await runInProcess(3, (communicator) =>
    cpu.scopeAsync(async () => {
      const [q, k, x] = operands();
      const { pullback } = await vjpAsync((v) => contextParallelAttention(q, k, v, { plan, communicator }), [k]);
      for (const call of [pullback, (x) => toBalanced(x, { plan, communicator })]) {
        const pending = call(x);
        add(x, x, { out: x });
        await expect(pending).rejects.toEqual(wgopsError('OVERWRITTEN'));
      }
    }),
  );
});

test('a second order is a named error', async () => {
  const job = runInScopes(cpu, 3, async (communicator, own) => {
    const [q, k, v] = await own(operands());
    const loss = async (v) => sumTo(await contextParallelAttention(q, k, v, { plan, communicator }), []);
    await own(valueAndGradAsync(async (v) => sumTo((await valueAndGradAsync(loss)(v)).grad, []))(v));
  });
  await expect(job).rejects.toEqual(wgopsError('NO_GRADIENT', /no second-order/));
});

describe('when rank 1 differs', () => {
  /** Each rank's error. No data may have moved, and the ranks must still be able to work together. */
  const errorsOf = (odd) =>
    runInScopes(cpu, 3, async (link, own) => {
      const communicator = metered(link);
      const usual = await own(operands());
      const { tensors = usual, call = contextParallelAttention, ...options } = link.rank === 1 ? await own(odd()) : {};
      const common = { plan, communicator, dropout: 0.5, seed: 1 };
      const error = await call(...tensors, { ...common, ...options }).catch((error) => error);
      expect(communicator.received).toHaveLength(1);
      expect((await own(contextParallelAttention(...usual, common))).shape).toEqual([1, 4, 2, 3]);
      return error;
    });
  const otherPlan = (mask, options) => () => ({ plan: planBalance(mask, { ranks: 3, chunkSize: 2, ...options }) });

  test.each([
    ['mask', otherPlan(masks.slidingWindow(12, 11)), /the plan: \w{16} on ranks 0, 2; \w{16} on rank 1$/],
    ['solver', otherPlan(masks.causal(12), { solver: 'contiguous' }), /disagree on the plan/],
    ['dtype', () => ({ tensors: operands('bf16') }), /q: f32\[1, tokens, 2, 3\] on ranks 0, 2; bf16\[.*\] on rank 1/],
    ['shape', () => ({ tensors: operands('f32', [1, 4, 3, 2]) }), /q: .*; f32\[1, tokens, 3, 2\] on rank 1/],
    ['sink', () => ({ sink: cpu.zeros([2]) }), /sink: none on ranks 0, 2; f32\[2\] on rank 1/],
    ['scale', () => ({ scale: 2 }), /scale: 0.577\d+ on ranks 0, 2; 2 on rank 1/],
    ['soft cap', () => ({ softcap: 30 }), /softcap: none on ranks 0, 2; 30 on rank 1/],
    ['window', () => ({ windowSize: 3 }), /windowSize: none on ranks 0, 2; \[3, 3\] on rank 1/],
    ['slopes', () => ({ alibiSlopes: cpu.zeros([2]) }), /alibiSlopes: none on ranks 0, 2; f32\[2\] on rank 1/],
    ['seed', () => ({ seed: 2 }), /seed: 1 on ranks 0, 2; 2 on rank 1/],
    [
      'function',
      () => ({ call: (q, _k, _v, { plan, communicator }) => toBalanced(q, { plan, communicator }) }),
      /the call: contextParallelAttention on ranks 0, 2; toBalanced on rank 1/,
    ],
  ])('in its %s, all ranks stop before data moves', async (_, odd, message) => {
    expect(await errorsOf(odd)).toEqual([0, 1, 2].map(() => wgopsError('COMMUNICATION', message)));
  });

  const disposed = () => {
    const tensors = operands();
    tensors[2].dispose();
    return { tensors };
  };

  test.each([
    ['INVALID_SHAPE', /q on rank 1 must be \[1, 4, 2, 3\]/, () => ({ tensors: operands('f32', [1, 12, 2, 3]) })],
    ['INVALID_SHAPE', /the batch size of the plan's mask/, otherPlan(masks.batch([plan.mask, plan.mask]))],
    ['INVALID_ARGUMENT', /plan.ranks must be the communicator's 3, got 2/, otherPlan(plan.mask, { ranks: 2 })],
    ['INVALID_ARGUMENT', /plan must be a Plan/, () => ({ plan: plan.toJSON() })],
    ['INVALID_ARGUMENT', /each option must be .* got "mask"/, () => ({ mask: plan.mask })],
    ['INVALID_ARGUMENT', /seed must be/, () => ({ seed: undefined })],
    [
      'INVALID_ARGUMENT',
      /chunkSize must be a multiple of 128, got 2/,
      () => ({ blockMask: cpu.zeros([1, 1, 1, 1], 'bool') }),
    ],
    ['NO_KERNEL', /matrix/, () => ({ variant: 'matrix' })],
    ['DISPOSED', /v must be a live tensor/, disposed],
  ])('by an error (%s, %s), the others are told', async (code, message, odd) => {
    const told = wgopsError('COMMUNICATION', new RegExp(`rank 1 could not take part .*${message.source}`));
    expect(await errorsOf(odd)).toEqual([told, wgopsError(code, message), told]);
  });
});

test('a missing communicator is named', async () => {
  for (const options of [undefined, { plan }]) {
    const error = wgopsError('INVALID_ARGUMENT', /communicator must be a Communicator/);
    await expect(contextParallelAttention(null, null, null, options)).rejects.toEqual(error);
  }
});

test('a rank that loses its device tells the others', async () => {
  const lost = await createContext({ backend: 'webgpu' });
  onTestFinished(() => lost.dispose());
  const errors = await runInScopes(cpu, 3, async (communicator, own) => {
    const x = await own((communicator.rank === 2 ? lost : cpu).zeros([1, 4, 2, 3]));
    if (communicator.rank === 2) lost.device.destroy();
    return contextParallelAttention(x, x, x, { plan, communicator }).catch((error) => error);
  });
  const told = wgopsError('COMMUNICATION', /rank 2 could not take part .*device was lost/);
  expect(errors).toEqual([told, told, wgopsError('DEVICE_LOST')]);
});

test('a rank that fails between the passes ends the job, and nothing leaks', async () => {
  const job = runInScopes(cpu, 3, async (communicator, own) => {
    const attend = (q, k, v) => contextParallelAttention(q, k, v, { plan, communicator });
    const { output, pullback } = await own(vjpAsync(attend, await own(operands())));
    if (communicator.rank === 1) throw new Error('boom');
    await pullback(output);
  });
  await expect(job).rejects.toThrow(/^boom$/);
});
