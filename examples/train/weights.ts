// The model's weights are a plain tree, which `vjp` takes as it is.
import { normals, uniformSource } from '@wgops/testing';
import type { Config } from './config.js';

/** A token is a byte. */
export const VOCABULARY = 256;

/** A matrix is `[outputs, inputs]`, as in PyTorch. A norm is named for what comes before it. */
export type Layer<T> = Record<
  'query' | 'key' | 'value' | 'output' | 'attentionNorm' | 'gate' | 'up' | 'down' | 'feedForwardNorm',
  T
>;

export type Weights<T> = { embedding: T; embeddingNorm: T; layers: Layer<T>[]; head: T };

/** Seeded weights, each made by `make` from its values. */
export function initialWeights<T>(config: Config, make: (values: Float32Array, shape: number[]) => T): Weights<T> {
  const { layers, width, hidden } = config;
  const seeds = uniformSource(~config.seed);
  const matrix = (outputs: number, inputs: number, scale = inputs ** -0.5): T =>
    make(normals(outputs * inputs, seeds() * 2 ** 32, { scale }), [outputs, inputs]);
  const ones = (): T => make(new Float32Array(width).fill(1), [width]);
  // What adds to the residual stream or to the logits starts small.
  const quiet = (outputs: number, inputs: number): T => matrix(outputs, inputs, 0.5 * (2 * layers * inputs) ** -0.5);
  return {
    embedding: matrix(VOCABULARY, width, 0.5),
    embeddingNorm: ones(),
    layers: Array.from({ length: layers }, () => ({
      query: matrix(width, width),
      key: matrix(width, width),
      value: matrix(width, width),
      output: quiet(width, width),
      attentionNorm: ones(),
      gate: matrix(hidden, width),
      up: matrix(hidden, width),
      down: quiet(width, hidden),
      feedForwardNorm: ones(),
    })),
    head: quiet(VOCABULARY, width),
  };
}
