// Launches one of the kernels in CUDA C++. Only types come from `@wgops/cuda`, so this package works without it.
import type { Context, Tensor } from '@wgops/core';
import { backendOf, createMemo } from '@wgops/core/kernel';
import type { CudaBackend, CudaKernel } from '@wgops/cuda';
import { GEMMS, streamedBy } from '../webgpu/common/passes.js';
import { REDO_BITS } from '../webgpu/redo.js';
import type { AttentionKernel, Bindings } from '../webgpu/variant.js';
import { POINTERS, sourceOf, WORDS } from './source.js';
import { isFinish, type KernelConfig, sharedBytesOf, tilingOf } from './tiling.js';

const POINTER_NAMES = Object.keys(POINTERS);
const WORD_TYPES = Object.entries(WORDS);
const PARAMS_BYTES = 8 * (POINTER_NAMES.length + Math.ceil(WORD_TYPES.length / 2));
const TENSOR_MAP_BYTES = 128;

/** The threads that compute a tile's rows. */
const THREADS = { hopper: 256, mma: 128 };
const WARPGROUP = 128;

/** Whether a kernel is persistent, with a producer that loads by TMA. */
function hasProducer(config: KernelConfig): boolean {
  return config.family === 'hopper' && !isFinish(config);
}

/** @internal The published types must not name `@wgops/cuda`. */
export function cudaKernelOf(config: KernelConfig): CudaKernel<Record<string, number>> {
  const isHopper = hasProducer(config);
  return {
    label: `attention ${JSON.stringify(config)}`,
    code: sourceOf(config),
    entry: 'attention',
    parameters: isHopper ? { params: PARAMS_BYTES, maps: 4 * TENSOR_MAP_BYTES } : { params: PARAMS_BYTES },
    threads: isHopper ? THREADS.hopper + WARPGROUP : WARPGROUP,
    sharedBytes: sharedBytesOf(config),
    architectureSpecific: isHopper,
    // Without this, NVRTC takes a generic lambda for host code.
    options: ['--device-as-default-execution-space'],
  };
}

/** The driver copies these at a launch, so all launches share them. */
const params = new DataView(new ArrayBuffer(PARAMS_BYTES));
const maps = new Uint8Array(4 * TENSOR_MAP_BYTES);

function writeParams(cuda: CudaBackend, tensors: Bindings, words: Readonly<Record<string, number>>): void {
  POINTER_NAMES.forEach((name, at) => {
    const tensor = tensors[name];
    params.setBigUint64(8 * at, tensor ? cuda.addressOf(tensor) : 0n, true);
  });
  WORD_TYPES.forEach(([name, type], at) => {
    params[type === 'f32' ? 'setFloat32' : 'setUint32'](8 * POINTER_NAMES.length + 4 * at, words[name], true);
  });
}

/** Boxes of 64 columns by `rows` tokens of one head. */
function tensorMapOf(cuda: CudaBackend, tensor: Tensor, rows: number): Uint8Array {
  const [batch, tokens, heads, width] = tensor.shape;
  const strides = [heads * width, width, tokens * heads * width];
  return cuda.tensorMap(tensor, {
    lengths: [width, tokens, heads, batch],
    strides,
    box: [64, rows, 1, 1],
    swizzle: 128,
  });
}

function describe(config: KernelConfig): AttentionKernel {
  const kernel = cudaKernelOf(config);
  const { blockM, blockN } = tilingOf(config);
  const { side, scores, outputs } = GEMMS[config.pass];
  const isHopper = hasProducer(config);
  // In the order of `TensorMaps`.
  const boxes = !isHopper
    ? []
    : [
        ...scores.map(({ resident }, at) => ({ name: resident, rows: blockM, at })),
        ...streamedBy(config).map((name, at) => ({ name, rows: blockN, at: 2 + at })),
      ];
  const launch = (context: Context, bindings: Bindings, uniforms: Readonly<Record<string, number>>): void => {
    const cuda = backendOf<CudaBackend>(context);
    const tensorOf = (name: string): Tensor => bindings[name] as Tensor;
    const [headSize, valueSize] = [tensorOf('q').shape[3], tensorOf('v').shape[3]];
    const f32Results = outputs.reduce(
      (bits, { result }) => bits | (tensorOf(result).dtype === 'f32' ? REDO_BITS[result] : 0),
      0,
    );
    const words = { headSize, valueSize, f32Results, ...uniforms };
    const tileCounter = isHopper ? context.zeros([1], 'u32') : undefined;
    writeParams(cuda, { tileCounter, ...bindings }, words);
    for (const { name, rows, at } of boxes) {
      const boxRows = config.isPaged && name !== 'q' ? Math.min(rows, 2 ** uniforms.pageShift) : rows;
      maps.set(tensorMapOf(cuda, tensorOf(name), boxRows), at * TENSOR_MAP_BYTES);
    }
    const blocks = isHopper ? Math.min(uniforms.workTiles, cuda.gpu.multiprocessors) : uniforms.workTiles;
    cuda.launchKernel(context, kernel, { blocks, args: isHopper ? { params, maps } : { params } });
  };
  return { tile: { blockM, blockN, threads: THREADS[config.family] }, side, launch };
}

const kernels = /* @__PURE__ */ createMemo<AttentionKernel>();

export function cudaAttention(config: KernelConfig): AttentionKernel {
  return kernels(config, () => describe(config));
}
