// Kernels in CUDA C++, and warm-ups.
import assert from 'node:assert/strict';
import { add, type Context, type Tensor } from '@wgops/core';
import type { CudaKernel } from '@wgops/cuda';
import { matmul } from '@wgops/linalg';
import { assertValues, type Check, errorOf, runKernel } from './check.js';

const AFFINE = {
  label: 'affine',
  entry: 'affine',
  threads: 32,
  parameters: {
    count: 'u32',
    terms: 16,
    scale: 'f32',
    x: 'pointer',
    none: 'pointer',
    shift: 'i32',
    out: 'pointer',
    fault: 'fault',
  },
  options: ['-DLIMIT=100'],
  code: `
    struct Terms { const float* table; int row, bias; };
    extern "C" __global__ void affine(
        unsigned count, Terms terms, float scale, const float* x, const float* none, int shift, float* out, unsigned* fault) {
      const unsigned at = (blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x;
      if (at >= count || none) return;
      if (x[at] > LIMIT && atomicExch(fault, 1u) == 0) fault[1] = at, fault[2] = x[at];
      out[at] = scale * x[at] + shift + terms.table[terms.row] + terms.bias;
    }`,
} as const satisfies CudaKernel;

/** Gives `0.5 * x - 3 + x[1] + 1000`. */
function affine(context: Context, x: Tensor<'f32'>): Tensor<'f32'> {
  return runKernel(context, x, (cuda, out) => {
    const terms = new DataView(new ArrayBuffer(16));
    terms.setBigUint64(0, cuda.addressOf(x), true);
    terms.setInt32(8, 1, true);
    terms.setInt32(12, 1000, true);
    cuda.launchKernel(context, AFFINE, {
      blocks: [2, 2],
      args: {
        ...{ count: x.size, terms, scale: 0.5, x, none: undefined, shift: -3, out },
        fault: (at, value) => ({ code: 'INVALID_ARGUMENT', detail: `x has ${value} at ${at}` }),
      },
    });
  });
}

/** Each thread sums what its neighbour wrote, all over the block's shared memory. */
const sharedKernel = (sharedBytes: number) =>
  ({
    label: 'shared',
    entry: 'shared',
    threads: 256,
    sharedBytes,
    parameters: { words: 'u32', out: 'pointer' },
    code: `
      extern __shared__ unsigned memory[];
      extern "C" __global__ void shared(unsigned words, unsigned* out) {
        for (unsigned at = threadIdx.x; at < words; at += 256) memory[at] = at;
        __syncthreads();
        unsigned sum = 0;
        for (unsigned at = threadIdx.x ^ 255; at < words; at += 256) sum += memory[at];
        out[threadIdx.x] = sum;
      }`,
  }) as const satisfies CudaKernel;

/** Loads the 8 × 64 halves from row 4 and column 64 by TMA. The fence of wgmma compiles only for sm_90a. */
const TMA = {
  label: 'tma',
  entry: 'tma',
  threads: 128,
  architectureSpecific: true,
  parameters: { out: 'pointer', map: 128 },
  code: String.raw`
    struct alignas(64) TensorMap { unsigned long long words[16]; };
    extern "C" __global__ void tma(unsigned short* out, const __grid_constant__ TensorMap map) {
      alignas(128) __shared__ unsigned short tile[8 * 64];
      __shared__ unsigned long long barrier;
      const unsigned full = __cvta_generic_to_shared(&barrier), target = __cvta_generic_to_shared(tile);
      if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n fence.proxy.async;" :: "r"(full) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" :: "r"(full) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     :: "r"(target), "l"(&map), "r"(64), "r"(4), "r"(full) : "memory");
      }
      __syncthreads();
      unsigned isFull = 0;
      for (int tries = 0; !isFull && tries < 10000; tries++) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(isFull) : "r"(full) : "memory");
      }
      __syncthreads();
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      for (int at = threadIdx.x; at < 8 * 64; at += 128) out[at] = tile[at];
    }`,
} as const satisfies CudaKernel;

const SPIN = {
  label: 'spin',
  entry: 'spin',
  threads: 1,
  parameters: { cycles: 'u32', out: 'pointer' },
  code: `
    extern "C" __global__ void spin(unsigned cycles, unsigned* out) {
      for (const long long start = clock64(); clock64() - start < cycles;) {}
      *out = 7;
    }`,
} as const satisfies CudaKernel;

/** For a test that NVRTC takes them. */
export const KERNELS: readonly CudaKernel[] = [AFFINE, sharedKernel(0), TMA, SPIN];

export const KERNEL_CHECKS: readonly Check[] = [
  {
    name: "one's own kernel takes scalars, pointers and a struct, and raises a fault",
    async run(context): Promise<void> {
      const data = Array.from({ length: 100 }, (_, at) => at);
      await assertValues(
        affine(context, context.tensor(data, [100])),
        data.map((value) => value / 2 + 998),
      );
      const bad = affine(context, context.tensor(data.with(70, 500), [100]));
      await assert.rejects(bad.read(), errorOf('INVALID_ARGUMENT', /^own: x has 500 at 70$/));
    },
  },
  {
    name: 'a kernel that does not compile, or is not there, fails its call alone',
    async run(context): Promise<void> {
      const launch = (code: string) => (): unknown =>
        runKernel(context, { shape: [1], dtype: 'f32' }, (cuda) => {
          const kernel = { label: 'broken', entry: 'broken', threads: 1, parameters: {}, code };
          cuda.launchKernel(context, kernel, { blocks: 1, args: {} });
        });
      assert.throws(launch('\nnonsense'), errorOf('DEVICE_ERROR', /^broken: NVRTC.*kernel\.cu.2/s));
      assert.throws(
        launch('extern "C" __global__ void other() {}'),
        errorOf('DEVICE_ERROR', /extern "C" kernel broken/),
      );
      assert.equal(context.memory().liveBytes, 0);
      await context.sync();
    },
  },
  {
    name: "a block has all of the GPU's dynamic shared memory",
    needsHardware: true,
    async run(context, { gpu }): Promise<void> {
      const words = gpu.sharedBytes / 4;
      const sums = runKernel(context, { shape: [256], dtype: 'u32' }, (cuda, out) =>
        cuda.launchKernel(context, sharedKernel(gpu.sharedBytes), { blocks: 1, args: { words, out } }),
      );
      const expected = new Array(256).fill(0);
      for (let at = 0; at < words; at++) expected[(at % 256) ^ 255] += at;
      await assertValues(sums, expected);
    },
  },
  {
    name: 'a kernel for sm_90a loads a box through a tensor map',
    needsHardware: true,
    async run(context, { gpu }): Promise<unknown> {
      if (gpu.architecture !== 90) return `not run: this GPU is sm_${gpu.architecture}`;
      const x = context.tensor(
        Array.from({ length: 1280 }, (_, at) => at),
        [10, 128],
        'f16',
      );
      const box = runKernel(context, { shape: [8, 64], dtype: 'f16' }, (cuda, out) => {
        const map = cuda.tensorMap(x, { lengths: [128, 10], strides: [128], box: [64, 8] });
        cuda.launchKernel(context, TMA, { blocks: 1, args: { out, map } });
      });
      const valueAt = (row: number, column: number): number => (row < 10 ? 128 * row + column : 0);
      return assertValues(
        box,
        Array.from({ length: 512 }, (_, at) => valueAt(4 + (at >> 6), 64 + (at % 64))),
      );
    },
  },
  {
    name: 'timers run while a read waits for a long kernel',
    needsHardware: true,
    async run(context): Promise<unknown> {
      const result = runKernel(context, { shape: [1], dtype: 'u32' }, (cuda, out) =>
        cuda.launchKernel(context, SPIN, { blocks: 1, args: { cycles: 6e8, out } }),
      );
      let ticks = 0;
      const timer = setInterval(() => ticks++, 5);
      await assertValues(result, [7]).finally(() => clearInterval(timer));
      assert.ok(ticks >= 5, `the timer ran ${ticks} times`);
      return `${ticks} times`;
    },
  },
  {
    name: 'a warm-up runs nothing, and leaves nothing to compile',
    async run(context, cuda): Promise<void> {
      const x = context.tensor([1, 2], [2]);
      const work = (): Tensor => matmul(affine(context, add(x, x, { out: x })), x);
      await context.warmUp(() => void work());
      const { compilations } = cuda;
      assert.equal(compilations.compiled + compilations.cached, 2);
      await assertValues(x, [1, 2]);
      await assertValues(work(), [1002 * 2 + 1003 * 4]);
      assert.deepEqual(cuda.compilations, compilations);
    },
  },
];
