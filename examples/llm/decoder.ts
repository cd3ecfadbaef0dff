// The decoder of the Llama, Qwen and Gemma 2 families, on one packed sequence. The caller gives it its attention: under
// a mask, over several ranks, or on a cache.
import { cast, checkpointAsync, reshape, type Tensor } from '@wgops/core';
import { add, defineElementwise, div, gelu, mul, rotary, swiglu, tanh } from '@wgops/elementwise';
import { embedding } from '@wgops/indexing';
import { matmul } from '@wgops/linalg';
import { rmsNorm } from '@wgops/norm';
import type { Architecture } from './architecture.js';
import { EMBEDDING, FINAL_NORM, type Float, HEAD, type Weights } from './weights.js';

/** The options of `flashmaskAttention` that a layer's architecture decides. */
export interface ScoreOptions {
  readonly scale: number;
  readonly softcap: number | undefined;
  readonly windowSize: readonly [number, number] | undefined;
}

/** `q`, `k` and `v` are `[1, tokens, heads, head size]`. */
export type Attend<Result = Float> = (q: Float, k: Float, v: Float, options: ScoreOptions, layer: number) => Result;

export interface Pass<Result = Float> {
  /** Each `[tokens]`. */
  readonly tokens: Tensor<'i32'>;
  readonly positions: Tensor<'i32'>;
  readonly attend: Attend<Result>;
}

/** The residual stream is `sum + branch`. The next norm adds them, in the pass that it makes anyway. */
interface Stream {
  readonly sum?: Float;
  readonly branch: Float;
}

const geglu = defineElementwise({
  name: 'geglu',
  inputs: ['gate', 'up'],
  formula: (gate, up) => mul(gelu(gate, { approximate: 'tanh' }), up),
});

const softcap = defineElementwise({
  name: 'softcap',
  inputs: ['x', 'cap'],
  formula: (x, cap) => mul(tanh(div(x, cap)), cap),
});

/** Frees a layer's input. What a gradient needs of it lives on. */
function replaced(last: Stream, next: Stream): Stream {
  last.sum?.dispose();
  last.branch.dispose();
  return next;
}

export class Decoder {
  /** `[vocabulary, width]` */
  readonly head: Float;
  /** Each layer's weights, by what follows `model.layers.N.` in their names. */
  private readonly layers: Record<string, Float>[];

  /** `weights` may hold adapters too, which count for `loraScale`. */
  constructor(
    readonly model: Architecture,
    private readonly weights: Weights,
    private readonly loraScale: number = 1,
  ) {
    this.head = weights[model.isTied ? EMBEDDING : HEAD];
    this.layers = model.windows.map(() => ({}));
    for (const [name, weight] of Object.entries(weights)) {
      const [, layer, rest] = /^model\.layers\.(\d+)\.(.+)/.exec(name) ?? [];
      if (layer) this.layers[Number(layer)][rest] = weight;
    }
  }

  /** What the output layer takes: `[tokens, width]`. */
  hidden({ tokens, positions, attend }: Pass): Float {
    let stream = this.embed(tokens);
    for (const [at, layer] of this.layers.entries()) {
      const run = (): Stream => {
        const { sum, q, k, v } = this.beforeAttention(stream, layer, positions);
        return this.afterAttention(sum, attend(q, k, v, this.scoreOptions(at), at), layer);
      };
      stream = replaced(stream, tokens.context.scope(run));
    }
    return this.normOfStream(stream, this.weights[FINAL_NORM]).out;
  }

  /** The same, where attention may wait for other ranks. With `recompute`, a gradient keeps only each layer's input. */
  async hiddenAsync({ tokens, positions, attend }: Pass<Float | Promise<Float>>, recompute: boolean): Promise<Float> {
    let stream = this.embed(tokens);
    for (const [at, layer] of this.layers.entries()) {
      const run = (input: Stream, own: Weights, places: Tensor<'i32'>): Promise<Stream> =>
        tokens.context.scopeAsync(async () => {
          const { sum, q, k, v } = this.beforeAttention(input, own, places);
          return this.afterAttention(sum, await attend(q, k, v, this.scoreOptions(at), at), own);
        });
      stream = replaced(stream, await (recompute ? checkpointAsync(run) : run)(stream, layer, positions));
    }
    return this.normOfStream(stream, this.weights[FINAL_NORM]).out;
  }

  /** `[rows, vocabulary]`, in f32. Training never makes them: see `linearCrossEntropy`. */
  logits(hidden: Float): Tensor<'f32'> {
    const logits = matmul(hidden, this.head, { transposeB: true, dtype: 'f32' });
    return this.model.logitCap ? softcap(logits, this.model.logitCap) : logits;
  }

  private embed(tokens: Tensor<'i32'>): Stream {
    const { family, width, paddingId } = this.model;
    const rows = embedding(this.weights[EMBEDDING], tokens, { paddingId });
    return { branch: family === 'gemma2' ? mul(rows, Math.sqrt(width)) : rows };
  }

  private beforeAttention(
    stream: Stream,
    layer: Weights,
    positions: Tensor<'i32'>,
  ): Record<'sum' | 'q' | 'k' | 'v', Float> {
    const { family, queryHeads, keyHeads, headSize, rotation } = this.model;
    const { out, sum } = this.normOfStream(stream, layer['input_layernorm.weight']);
    const heads = (side: string, count: number): Float => {
      const x = reshape(this.linear(out, layer, `self_attn.${side}_proj`), [1, out.shape[0], count, headSize]);
      if (side === 'v') return x;
      return rotary(family === 'qwen3' ? this.norm(x, layer[`self_attn.${side}_norm.weight`]) : x, positions, rotation);
    };
    return { sum, q: heads('q', queryHeads), k: heads('k', keyHeads), v: heads('v', keyHeads) };
  }

  private scoreOptions(layer: number): ScoreOptions {
    const { scoreScale, scoreCap, windows } = this.model;
    const window = windows[layer];
    return { scale: scoreScale, softcap: scoreCap, windowSize: window === undefined ? undefined : [window - 1, 0] };
  }

  private afterAttention(residual: Float, attended: Float, layer: Weights): Stream {
    const { family, queryHeads, headSize } = this.model;
    const mixed = this.linear(reshape(attended, [residual.shape[0], queryHeads * headSize]), layer, 'self_attn.o_proj');
    const normWeight = layer['post_attention_layernorm.weight'];
    if (family !== 'gemma2') return this.feedForward({ sum: residual, branch: mixed }, normWeight, layer);
    // Gemma 2 also normalises what each block gives.
    const middle = { sum: residual, branch: this.norm(mixed, normWeight) };
    const { sum, branch } = this.feedForward(middle, layer['pre_feedforward_layernorm.weight'], layer);
    return { sum, branch: this.norm(branch, layer['post_feedforward_layernorm.weight']) };
  }

  private feedForward(stream: Stream, normWeight: Float, layer: Weights): Stream {
    const { out, sum } = this.normOfStream(stream, normWeight);
    const [gate, up] = [this.linear(out, layer, 'mlp.gate_proj'), this.linear(out, layer, 'mlp.up_proj')];
    const gated = this.model.family === 'gemma2' ? geglu(gate, up) : swiglu(gate, up);
    return { sum, branch: this.linear(gated, layer, 'mlp.down_proj') };
  }

  private linear(x: Float, layer: Weights, name: string): Float {
    const project = (input: Float, weight: Float): Float => matmul(input, weight, { transposeB: true });
    const [bias, down] = [layer[`${name}.bias`], layer[`${name}.lora_A.weight`]];
    const product = project(x, layer[`${name}.weight`]);
    const y = bias ? add(product, bias) : product;
    return down ? add(y, project(mul(project(x, down), this.loraScale), layer[`${name}.lora_B.weight`])) : y;
  }

  private normOptions(weight: Float): { weight: Float; eps: number } {
    return { weight: this.model.family === 'gemma2' ? add(cast(weight, 'f32'), 1) : weight, eps: this.model.eps };
  }

  private norm(x: Float, weight: Float): Float {
    return rmsNorm(x, this.normOptions(weight));
  }

  private normOfStream({ sum, branch }: Stream, weight: Float): { out: Float; sum: Float } {
    if (!sum) return { out: this.norm(branch, weight), sum: branch };
    return rmsNorm(branch, { ...this.normOptions(weight), residual: sum });
  }
}
