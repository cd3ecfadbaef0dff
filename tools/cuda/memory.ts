// Copies, the pool, faults and pointers.
import assert from 'node:assert/strict';
import { add, cast, type Tensor, type WgopsError } from '@wgops/core';
import { listGpus, pointerOf, wrapPointer } from '@wgops/cuda';
import { embedding, indexGet, indexPut } from '@wgops/indexing';
import koffi from 'koffi';
import { assertValues, type Check, errorOf } from './check.js';

const MIB = 2 ** 20;

function pattern(length: number, seed: number): Uint32Array {
  const words = new Uint32Array(length);
  for (let at = 0; at < length; at++) words[at] = Math.imul(at + seed, 0x9e3779b1);
  return words;
}

function assertBits(actual: Uint32Array | Uint16Array, expected: Uint32Array): void {
  const [one, other] = [actual, expected].map((words) => Buffer.from(words.buffer, words.byteOffset, words.byteLength));
  assert.ok(one.equals(other), `a tensor of ${expected.length} words came back changed`);
}

/** Device memory as another library would allocate it. */
function allocateElsewhere(bytes: number): bigint {
  const driver = koffi.load(
    process.env.WGOPS_CUDA_DRIVER || (process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1'),
  );
  const out = new BigUint64Array(1);
  assert.equal(driver.func('int cuMemAlloc_v2(void*, size_t)')(out, bytes), 0);
  return out[0];
}

export const MEMORY_CHECKS: readonly Check[] = [
  {
    name: 'the GPU is listed, and adds',
    async run(context, { gpu }): Promise<unknown> {
      assert.deepEqual(listGpus()[gpu.device], gpu);
      assert.match(gpu.uuid, /^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
      assert.ok(gpu.multiprocessors > 0 && gpu.sharedBytes >= 48 * 1024 && gpu.memoryBytes > gpu.l2Bytes);
      await assertValues(add(context.tensor([1, 2, 3], [3]), context.tensor([10], [1])), [11, 12, 13]);
      return `${context.description}; ${JSON.stringify(gpu)}`;
    },
  },
  {
    name: 'tensors of every size come back as they went, all read at once',
    async run(context): Promise<void> {
      const lengths = [0, 1, 3, 65, 2 * MIB - 1, 2 * MIB, 2 * MIB + 1, 19 * MIB + 7, ...new Array(300).fill(9001)];
      const data = lengths.map(pattern);
      const tensors = data.map((words) => context.tensorFromBits(words, [words.length], 'u32'));
      const read = await Promise.all(tensors.map((tensor) => tensor.readBits()));
      for (const [at, words] of read.entries()) assertBits(words, data[at]);
    },
  },
  {
    name: 'a read sees no later write, and outlives its tensor',
    async run(context): Promise<void> {
      for (const length of [5, 3 * MIB]) {
        const words = pattern(length, 1);
        const x = context.tensorFromBits(words, [length], 'u32');
        const read = x.readBits();
        x.dispose();
        const zeros = context.zeros([length], 'u32');
        assertBits(await read, words);
        assertBits(await zeros.readBits(), new Uint32Array(length));
      }
    },
  },
  {
    name: 'a steady loop takes no more memory than its first steps',
    async run(context): Promise<void> {
      const step = async (): Promise<number> => {
        context.scope(() => [100, MIB, 10 * MIB, 30 * MIB].forEach((length) => void context.zeros([length])));
        await context.sync();
        return context.memory().reservedBytes;
      };
      await step();
      const first = await step();
      assert.ok(first >= 164 * MIB, `only ${first} bytes are reserved`);
      for (let count = 0; count < 3; count++) assert.equal(await step(), first);
    },
  },
  {
    name: 'a bad index fails its result, what is made of it and the next sync, and nothing else',
    async run(context): Promise<void> {
      const table = context.tensor([1, 2, 3], [3, 1]);
      const [good, bad] = [[2], [2 ** 31 - 1]].map((ids) => context.tensor(ids, [1], 'i32'));
      // More launches than one read of the records serves.
      const rows = Array.from({ length: 2500 }, (_, at) => embedding(table, at === 1500 ? bad : good));
      const fault = errorOf('INDEX_OUT_OF_RANGE', /^embedding: .*2147483647/);
      await assert.rejects(add(rows[1500], table).read(), fault);
      await assert.rejects(context.sync(), fault);
      await context.sync();
      for (const at of [0, 476, 1499, 1501, 2499]) await assertValues(rows[at], [3]);
      await assertValues(embedding(table, good), [3]);
    },
  },
  {
    name: 'the context works on after the GPU runs out of memory',
    async run(context, { gpu }): Promise<unknown> {
      const x = context.tensor([1, 2], [2]);
      const words = pattern(5 * MIB, 2);
      const large = context.tensorFromBits(words, [words.length], 'u32');
      await assertValues(add(x, x), [2, 4]);
      const held: Tensor[] = [];
      const fill = (bytes: number): void => {
        for (let total = 0; total <= gpu.memoryBytes; total += bytes) held.push(context.zeros([bytes / 4]));
      };
      for (const bytes of [Math.min(2 ** 31, 2 ** Math.floor(Math.log2(gpu.memoryBytes / 4))), 18 * MIB]) {
        assert.throws(() => fill(bytes), errorOf('OUT_OF_MEMORY', /^zeros: the GPU is out of memory/));
      }
      const { liveBytes } = context.memory();
      assertBits(await large.readBits(), words);
      for (const tensor of held) tensor.dispose();
      await context.sync();
      await assertValues(add(x, x), [2, 4]);
      await assertValues(indexGet(context.zeros([32 * MIB]), [-1]), [0]);
      return `it held ${(liveBytes / 2 ** 30).toFixed(1)} GiB`;
    },
  },
  {
    name: 'tensors of 4 GiB work to their last element, and a larger one is refused',
    needsHardware: true,
    async run(context): Promise<void> {
      const length = 2 ** 30 - 1;
      assert.throws(() => context.zeros([length + 1]), errorOf('TOO_LARGE'));
      const x = context.zeros([length]);
      indexPut(x, [-1], 7, { out: x });
      add(x, context.tensor([1], []), { out: x });
      const halves = context.zeros([2 * length], 'bf16');
      add(halves, context.tensor([3], [], 'bf16'), { out: halves });
      await assertValues(indexGet(halves, [-1]), [3]);
      halves.dispose();
      await assertValues(indexGet(cast(x, 'f16'), [-1]), [8]);
      const values = await x.readBits();
      let others = 0;
      for (let at = 0; at < length - 1; at += 1021) others += +(values[at] !== 0x3f800000);
      assert.deepEqual([values.length, others, values[length - 1]], [length, 0, 0x41000000]);
    },
  },
  {
    name: "a caller's pointer is wrapped with no copy, and a bad one is refused",
    async run(context): Promise<void> {
      const x = context.tensor([1, 2, 3, 4, 5, 6, 7, 8], [8]);
      const pointer = allocateElsewhere(1024);
      const wrapped = wrapPointer(context, pointer, [8]);
      assert.equal(pointerOf(wrapped), pointer);
      add(x, x, { out: wrapped });
      wrapped.dispose();
      await assertValues(wrapPointer(context, pointer + 16n, [2, 2]), [10, 12, 14, 16]);

      add(x, x, { out: wrapPointer(context, pointerOf(x), [8]) });
      await assertValues(wrapPointer(context, pointerOf(x) + 16n, [4]), [10, 12, 14, 16]);

      const codeOf = (address: bigint, length: number): string => {
        try {
          return `${wrapPointer(context, address, [length])}`;
        } catch (error) {
          return (error as WgopsError).code;
        }
      };
      assert.deepEqual(
        [codeOf(pointer + 4n, 1), codeOf(4096n, 1), codeOf(pointer, 2 ** 26)],
        ['INVALID_ARGUMENT', 'INVALID_ARGUMENT', 'INVALID_SHAPE'],
      );
      await context.sync();
    },
  },
];
