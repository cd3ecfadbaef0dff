// Inputs are drawn, and samples picked out, on the device: moving whole tensors would take longer than the timings.
import type { Context, FloatDType, Shape, Tensor } from '@wgops/core';
import { normals } from '@wgops/testing';

const POOL_SIZE = 2 ** 16;
const THREADS = 256;
const WORKGROUPS = 1024;

/** Word `at` of the result is word `index` of the source. The expression may read `at`, and the words `given`. */
const gatherShader = (index: string): string => `
  @group(0) @binding(0) var<storage> source: array<u32>;
  @group(0) @binding(1) var<storage> given: array<u32>;
  @group(0) @binding(2) var<storage, read_write> result: array<u32>;

  fn scramble(word: u32) -> u32 {
    let first = (word ^ (word >> 15u)) * 0x2c1b3c6du;
    let second = (first ^ (first >> 12u)) * 0x297a2d39u;
    return second ^ (second >> 15u);
  }

  @compute @workgroup_size(${THREADS})
  fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    for (var at = id.x; at < arrayLength(&result); at += grid.x * ${THREADS}u) {
      result[at] = source[${index}];
    }
  }`;

/** Given a seed. */
const AT_RANDOM = 'scramble(scramble(given[0]) + at) % arrayLength(&source)';
/** Given the words in a vector, then the numbers of the vectors. */
const BY_VECTOR = 'given[1u + at / given[0]] * given[0] + at % given[0]';

const pipelines = new WeakMap<GPUDevice, Map<string, GPUComputePipeline>>();

function pipelineFor(device: GPUDevice, index: string): GPUComputePipeline {
  const known = pipelines.get(device) ?? new Map<string, GPUComputePipeline>();
  const pipeline =
    known.get(index) ??
    device.createComputePipeline({
      layout: 'auto',
      compute: { module: device.createShaderModule({ code: gatherShader(index) }) },
    });
  pipelines.set(device, known.set(index, pipeline));
  return pipeline;
}

async function gather<D extends FloatDType>(
  source: Tensor<D>,
  index: string,
  given: readonly number[],
  shape: Shape,
): Promise<Tensor<D>> {
  const { context } = source;
  const { device } = context;
  const words = context.tensor(given, [given.length], 'u32');
  const result = context.zeros(shape, source.dtype);
  if (result.size > 0) {
    context.flush();
    device.pushErrorScope('validation');
    const pipeline = pipelineFor(device, index);
    const entries = [source, words, result].map(({ buffer, byteLength }, binding) => ({
      binding,
      resource: { buffer, size: byteLength },
    }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(Math.min(Math.ceil(result.byteLength / 4 / THREADS), WORKGROUPS));
    pass.end();
    device.queue.submit([encoder.finish()]);
    // Inputs left at zero would pass every check.
    const error = await device.popErrorScope();
    if (error) throw new Error(error.message);
  }
  words.dispose();
  return result;
}

/** Every case draws on the same few pools. */
const pools = new Map<string, Float32Array>();

/** Normal values with a standard deviation of `scale`: each word is drawn from a pool by a hash of its index. */
export function randomTensor(
  context: Context,
  shape: Shape,
  dtype: FloatDType,
  seed: number,
  scale: number = 1,
): Promise<Tensor<FloatDType>> {
  const key = `${dtype} ${seed} ${scale}`;
  const values = pools.get(key) ?? normals(POOL_SIZE, seed, { dtype, scale });
  pools.set(key, values);
  const pool = context.tensor(values, [POOL_SIZE], dtype);
  return gather(pool, AT_RANDOM, [seed], shape).finally(() => pool.dispose());
}

/** The vectors of `length` elements that have these numbers, one after another. A vector must be whole words. */
export async function readVectors(
  tensor: Tensor<FloatDType>,
  indices: readonly number[],
  length: number,
): Promise<Float32Array> {
  const words = tensor.dtype === 'f32' ? length : length / 2;
  const picked = await gather(tensor, BY_VECTOR, [words, ...indices], [indices.length, length]);
  return picked.read().finally(() => picked.dispose());
}
