// Inputs are drawn, and samples picked out, on the device: moving whole tensors would take longer than the timings.
import type { Context, FloatDType, Shape, Tensor } from '@wgops/core';
import { defineShader, dispatch, reads, wgsl, writes } from '@wgops/core/kernel';
import { normals } from '@wgops/testing';

const POOL_SIZE = 2 ** 16;
const THREADS = 256;
const WORKGROUPS = 1024;

/** Word `at` of the result is word `index` of the source. The expression may read `at`, and the words `given`. */
const gatherShader = defineShader('gatherWords', (index: string) => ({
  bindings: { source: reads('u32'), given: reads('u32'), result: writes('u32') },
  uniforms: { words: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    fn scramble(word: u32) -> u32 {
      let first = (word ^ (word >> 15u)) * 0x2c1b3c6du;
      let second = (first ^ (first >> 12u)) * 0x297a2d39u;
      return second ^ (second >> 15u);
    }`,
  main: wgsl`
    for (var at = group * ${THREADS}u + thread; at < params.words; at += params.groups * ${THREADS}u) {
      result[at] = source[${index}];
    }`,
}));

/** Given a seed. */
const AT_RANDOM = 'scramble(scramble(given[0]) + at) % arrayLength(&source)';
/** Given the words in a vector, then the numbers of the vectors. */
const BY_VECTOR = 'given[1u + at / given[0]] * given[0] + at % given[0]';

async function gather<D extends FloatDType>(
  source: Tensor<D>,
  index: string,
  given: readonly number[],
  shape: Shape,
): Promise<Tensor<D>> {
  const { context } = source;
  const result = context.zeros(shape, source.dtype);
  const bindings = { source, given: context.tensor(given, [given.length], 'u32'), result };
  const words = result.byteLength / 4;
  const launch = { bindings, uniforms: { words }, groups: Math.min(Math.ceil(words / THREADS), WORKGROUPS) };
  const pending = context.execute('gatherWords', () => dispatch(context, gatherShader(index), launch));
  bindings.given.dispose();
  // Inputs left at zero would pass every check.
  const error = await pending;
  if (error) throw error;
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

/** The vectors that have these numbers, one after another, in a tensor of `shape`. A vector must be whole words. */
export function gatherVectors(
  tensor: Tensor<FloatDType>,
  indices: readonly number[],
  length: number,
  shape: Shape = [indices.length, length],
): Promise<Tensor<FloatDType>> {
  return gather(tensor, BY_VECTOR, [tensor.dtype === 'f32' ? length : length / 2, ...indices], shape);
}

export async function readVectors(
  tensor: Tensor<FloatDType>,
  indices: readonly number[],
  length: number,
): Promise<Float32Array> {
  const picked = await gatherVectors(tensor, indices, length);
  return picked.read().finally(() => picked.dispose());
}
