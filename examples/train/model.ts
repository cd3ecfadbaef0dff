// A Llama-style decoder over bytes. It is a plain function of its weights, so there is no backward pass to write.
import { reshape, type Tensor } from '@wgops/core';
import { rotary, swiglu } from '@wgops/elementwise';
import { flashmaskAttention, masks } from '@wgops/flashmask';
import { embedding } from '@wgops/indexing';
import { matmul } from '@wgops/linalg';
import { crossEntropy, rmsNorm } from '@wgops/norm';
import { type Batch, NO_LABEL, type Sequence } from './batches.js';
import type { Config } from './config.js';
import type { Layer, Weights } from './weights.js';

export type Float = Tensor<Config['dtype']>;

const linear = (x: Float, weight: Float): Float => matmul(x, weight, { transposeB: true });

/** Scores for the byte that follows each token, `[tokens, 256]`, in the dtype of the weights. */
export function logitsOf(weights: Weights<Float>, sequence: Sequence, { heads }: Config): Float {
  const { context } = weights.embedding;
  const { length } = sequence.tokens;
  const tokens = context.tensor(sequence.tokens, [length], 'i32');
  const positions = context.tensor(sequence.positions, [1, length], 'i32');
  // A token sees the earlier ones of its own piece. All layers share the list of tiles that this leaves.
  const mask = masks.causalDocument(sequence.lengths);

  const attend = (x: Float, layer: Layer<Float>): Float => {
    const [q, k, v] = [layer.query, layer.key, layer.value].map((weight) =>
      reshape(linear(x, weight), [1, length, heads, -1]),
    );
    const options = { interleaved: true };
    const attended = flashmaskAttention(rotary(q, positions, options), rotary(k, positions, options), v, { mask });
    return linear(reshape(attended, x.shape), layer.output);
  };
  const feedForward = (x: Float, layer: Layer<Float>): Float =>
    linear(swiglu(linear(x, layer.gate), linear(x, layer.up)), layer.down);

  // `sum` is the residual stream, and `out` its norm. One kernel adds a block's result to the first and gives both.
  let sum: Float = embedding(weights.embedding, tokens);
  let out = rmsNorm(sum, { weight: weights.embeddingNorm });
  for (const layer of weights.layers) {
    ({ out, sum } = rmsNorm(attend(out, layer), { residual: sum, weight: layer.attentionNorm }));
    ({ out, sum } = rmsNorm(feedForward(out, layer), { residual: sum, weight: layer.feedForwardNorm }));
  }
  return linear(out, weights.head);
}

/** The mean cross-entropy of the tokens that have a label. */
export function lossOf(weights: Weights<Float>, batch: Batch, config: Config): Tensor<'f32'> {
  const labels = weights.embedding.context.tensor(batch.labels, [batch.labels.length], 'i32');
  return crossEntropy(logitsOf(weights, batch, config), labels, { ignoreIndex: NO_LABEL });
}
