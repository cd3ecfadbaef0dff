// What a reader's own program would supply to the snippets that `declare` names, by the section that each is in.
import '../../examples/interop/node.js';
import '@tensorflow/tfjs-backend-webgpu';
import '@tensorflow/tfjs-layers';
import { defaultDevice, init, numpy as np } from '@jax-js/jax';
import * as tf from '@tensorflow/tfjs-core';
import type { Context } from '@wgops/core';

type Givens = Record<string, unknown>;

/** All snippets of attention in f16 have this head size, so they share their shaders. */
const SHAPE = [1, 160, 2, 64];

/** The same for the adapters of other libraries, in f32. */
const SMALL_SHAPE = [1, 160, 1, 4];

function operands(context: Context): Givens {
  return Object.fromEntries(['q', 'k', 'v', 'dOut'].map((name) => [name, context.zeros(SHAPE, 'f16')]));
}

/** Each is made on the context that the test runs snippets beside. */
export const GIVENS: Readonly<Record<string, (context: Context) => Givens | Promise<Givens>>> = {
  'Reusing a mask': (context) => ({
    ...operands(context),
    records: context.tensor(new Array(160).fill(160), [1, 1, 160, 1], 'i32'),
  }),
  "With another framework's autodiff": operands,
  'Your own WebGPU code': ({ device }) => ({
    device,
    buffers: [0, 1, 2, 3].map(() => device.createBuffer({ size: 2 * 256 * 2 * 64, usage: GPUBufferUsage.STORAGE })),
    producer: device.createCommandEncoder().finish(),
    consumer: device.createCommandEncoder().finish(),
  }),
  'Matrix units': async () => ({ adapter: await navigator.gpu.requestAdapter() }),
  async 'TensorFlow.js'(): Promise<Givens> {
    await tf.setBackend('webgpu');
    return { q: tf.ones(SMALL_SHAPE), k: tf.ones(SMALL_SHAPE), v: tf.ones(SMALL_SHAPE) };
  },
  async 'jax-js'(): Promise<Givens> {
    await init('webgpu');
    defaultDevice('webgpu');
    return {
      weights: [0, 1, 2].map(() => np.ones(SMALL_SHAPE)),
      project: (weights: np.Array[]) => weights.map((weight) => weight.mul(2)),
      lossOf: (out: np.Array) => out.sum(),
    };
  },
};
