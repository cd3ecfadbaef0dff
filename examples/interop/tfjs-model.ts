// A small model of TensorFlow.js around any attention, and attention in the operators of tfjs alone.
import * as tf from '@tensorflow/tfjs-core';
import { input, type LayersModel, layers, model, type Shape, type SymbolicTensor } from '@tensorflow/tfjs-layers';
import { normals } from '@wgops/testing';

const [HEADS, HEAD_SIZE] = [2, 16];
/** The length of each token's input and output. */
export const WIDTH = HEADS * HEAD_SIZE;

/** Attention on `[batch, length, heads, size]`. */
export type Attend = (q: tf.Tensor, k: tf.Tensor, v: tf.Tensor) => tf.Tensor;

class AttentionLayer extends layers.Layer {
  static className = 'Attention';

  constructor(private readonly attend: Attend) {
    super();
  }

  override computeOutputShape([q]: Shape[]): Shape {
    return q;
  }

  override call(inputs: tf.Tensor[]): tf.Tensor {
    return tf.tidy(() => {
      const [, length] = inputs[0].shape;
      const [q, k, v] = inputs.map((x) => tf.reshape(x, [-1, length, HEADS, HEAD_SIZE]));
      return tf.reshape(this.attend(q, k, v), [-1, length, WIDTH]);
    });
  }
}

/** Projections to q, k and v, then attention. Every call gives the same weights. */
export function buildModel(length: number, attend: Attend): LayersModel {
  const x = input({ shape: [length, WIDTH] });
  const projections = [1, 2, 3].map((seed) => {
    const weights = [tf.tensor(normals(WIDTH * WIDTH, seed, { scale: WIDTH ** -0.5 }), [WIDTH, WIDTH])];
    return layers.dense({ units: WIDTH, useBias: false, weights }).apply(x) as SymbolicTensor;
  });
  return model({ inputs: x, outputs: new AttentionLayer(attend).apply(projections) as SymbolicTensor });
}

/** Causal attention within documents of these `lengths`, in the operators of tfjs, with the whole score matrix. */
export function referenceAttention(q: tf.Tensor, k: tf.Tensor, v: tf.Tensor, lengths: readonly number[]): tf.Tensor {
  const ids = lengths.flatMap((length, id) => Array(length).fill(id));
  const bias = tf.tensor(ids.map((id, row) => ids.map((other, key) => (key <= row && other === id ? 0 : -1e9))));
  const swap = (x: tf.Tensor): tf.Tensor => tf.transpose(x, [0, 2, 1, 3]);
  const scores = tf.mul(tf.matMul(swap(q), swap(k), false, true), q.shape[q.rank - 1] ** -0.5);
  return swap(tf.matMul(tf.softmax(tf.add(scores, bias)), swap(v)));
}
