// Lavapipe never reports running out of memory, and a GPU only once it is full. SwiftShader refuses any buffer of 1 GiB.
import { add, type Context, createContext } from '@wgops/core';
import { embedding } from '@wgops/indexing';
import { heldBytes } from '@wgops/testing';
import { free, Stage } from '@wgops/testing/fuzz';
import { wgopsError } from '@wgops/testing/vitest';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { swiftShader } from '../host/driver.js';
import { operatorsNamed, sampleOf } from './entries.js';
import { partsOf } from './observe.js';

const TOO_MANY_BYTES = 2 ** 30;
const MAP_READ = 0x01;

/** Operators with scratch space, and with results that are remembered from call to call. */
const OPERATORS = ['elementwise/rotary', 'flashmask/flashmaskAttention', 'indexing/embedding', 'sparse/matmul'];

const driver = process.platform === 'linux' ? swiftShader() : undefined;

// `npm test` says when there is no Chromium, and fails in CI.
describe.skipIf(!driver)('on a driver that runs out of memory', () => {
  const outOfMemory = wgopsError('OUT_OF_MEMORY', /out of memory: .*VK_ERROR_OUT_OF_DEVICE_MEMORY/);
  let context: Context;

  beforeAll(async () => {
    Object.assign(process.env, driver);
    context = await createContext({ backend: 'webgpu' });
    expect(context.description).toMatch(/swiftshader/);
  });
  afterEach(() => vi.restoreAllMocks());
  afterAll(() => context.dispose());

  /** Has the driver refuse the buffers that `isChosen` picks, by asking it for more than they need. */
  function exhaust(isChosen) {
    const { device } = context;
    const create = Object.getPrototypeOf(device).createBuffer.bind(device);
    vi.spyOn(device, 'createBuffer').mockImplementation((descriptor) =>
      create(isChosen(descriptor) ? { ...descriptor, size: TOO_MANY_BYTES } : descriptor),
    );
  }

  test.each([false, true])('a tensor that does not fit spoils only what is made of it (flush: %s)', async (flush) => {
    const x = context.tensor([1, 2], [2]);
    const before = add(x, x);
    const huge = context.zeros([TOO_MANY_BYTES / 8, 2]);
    const row = embedding(huge, context.tensor([0], [1], 'i32'));
    const after = add(before, x);
    if (flush) context.flush();
    await expect(context.sync()).rejects.toThrow(outOfMemory);
    await expect(row.read()).rejects.toThrow(wgopsError('OUT_OF_MEMORY', /^zeros: /));
    expect([...(await before.read()), ...(await after.read())]).toEqual([2, 4, 3, 6]);
    huge.dispose();
    await context.sync();
  });

  test.each(operatorsNamed(OPERATORS))('$name survives the failure of each of its allocations', async (entry) => {
    const { planned } = sampleOf(entry);
    const attempt = async (stage) => {
      const result = await stage.differentiate(1);
      const outcomes = await Promise.all(partsOf(result).map((part) => part.readBits().catch((error) => error)));
      free(result);
      return { outcomes, fault: await context.sync().catch((error) => error) };
    };
    const stage = new Stage(context, planned);
    const held = heldBytes(context);
    const sound = await attempt(stage);
    let failures = 0;
    for (let chosen = 0; ; chosen++) {
      // A failure empties the pool, so that the call must allocate all that it needs.
      context.zeros([TOO_MANY_BYTES / 4]).dispose();
      await expect(context.sync()).rejects.toThrow(outOfMemory);
      let made = 0;
      exhaust(({ usage }) => !(usage & MAP_READ) && made++ === chosen);
      const { outcomes, fault } = await attempt(stage);
      vi.restoreAllMocks();
      if (made <= chosen) break;
      failures++;
      expect(fault).toEqual(outOfMemory);
      expect(outcomes).toEqual(outcomes.map((got, at) => (got instanceof Error ? outOfMemory : sound.outcomes[at])));
      expect(await attempt(stage)).toEqual(sound);
      expect(heldBytes(context)).toBe(held);
    }
    expect(failures).toBeGreaterThan(2);
    stage.dispose();
  });

  test('a read that gets no buffer to copy through fails alone, and may be tried again', async () => {
    const x = context.tensor([1, 2], [2]);
    const doubled = add(x, x);
    exhaust(({ usage }) => usage & MAP_READ);
    await expect(x.read()).rejects.toThrow(outOfMemory);
    vi.restoreAllMocks();
    expect([...(await x.read()), ...(await doubled.read())]).toEqual([1, 2, 2, 4]);
  });

  test('if faults cannot be read back, only the calls that check their data fail', async () => {
    const fresh = await createContext({ device: context.device });
    const [table, ids] = [fresh.tensor([1, 2], [1, 2]), fresh.tensor([0], [1], 'i32')];
    exhaust(({ usage }) => usage & MAP_READ);
    const [before, rows, after] = [add(table, table), embedding(table, ids), add(table, table)];
    await expect(fresh.sync()).rejects.toThrow(outOfMemory);
    vi.restoreAllMocks();
    await expect(rows.read()).rejects.toThrow(wgopsError('OUT_OF_MEMORY', /^embedding: /));
    const reads = await Promise.all([before, after, embedding(table, ids)].map((tensor) => tensor.read()));
    expect(reads.flatMap((values) => [...values])).toEqual([2, 4, 2, 4, 1, 2]);
    fresh.dispose();
  });

  test('thousands of calls in one batch need no buffer but their tensors', async () => {
    const [total, one] = [context.zeros([1]), context.tensor([1], [1])];
    // While a new buffer is unproven, the queue submits nothing.
    context.zeros([77_777]);
    exhaust(() => true);
    for (let step = 0; step < 2500; step++) add(total, one, { out: total });
    await context.sync();
    vi.restoreAllMocks();
    expect([...(await total.read())]).toEqual([2500]);
  });

  test('a context that cannot have its own buffers is not made', async () => {
    exhaust(() => true);
    await expect(createContext({ device: context.device })).rejects.toThrow(outOfMemory);
  });
});
