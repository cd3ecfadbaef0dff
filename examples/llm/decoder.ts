// The decoder of the Llama, Qwen and Gemma 2 families, on one packed sequence. Training and generation differ only in
// what they give it as `attend`.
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
export type Attend = (q: Float, k: Float, v: Float, options: ScoreOptions, layer: number) => Float | Promise<Float>;

export interface Pass {
  /** Each `[tokens]`. */
  readonly tokens: Tensor<'i32'>;
  readonly positions: Tensor<'i32'>;
  readonly attend: Attend;
  /** Keeps only each layer's input for the backward pass, which computes the rest again. */
  readonly recompute?: boolean;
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
  async hidden({ tokens, positions, attend, recompute }: Pass): Promise<Float> {
    const { model, weights } = this;
    const rows = embedding(weights[EMBEDDING], tokens, { paddingId: model.paddingId });
    let stream: Stream = { branch: model.family === 'gemma2' ? mul(rows, Math.sqrt(model.width)) : rows };
    for (const [at, layer] of this.layers.entries()) {
      // The scope frees whatever the layer makes that no gradient needs.
      const run = (input: Stream, own: Weights, places: Tensor<'i32'>): Promise<Stream> =>
        tokens.context.scopeAsync(() => this.layer(input, own, places, attend, at));
      const next: Stream = await (recompute ? checkpointAsync(run) : run)(stream, layer, positions);
      stream.sum?.dispose();
      stream.branch.dispose();
      stream = next;
    }
    return this.normOfStream(stream, weights[FINAL_NORM]).out;
  }

  /** `[rows, vocabulary]`, in f32. Training never makes them: see `linearCrossEntropy`. */
  logits(hidden: Float): Tensor<'f32'> {
    const logits = matmul(hidden, this.head, { transposeB: true, dtype: 'f32' });
    return this.model.logitCap ? softcap(logits, this.model.logitCap) : logits;
  }

  private async layer(
    stream: Stream,
    layer: Weights,
    positions: Tensor<'i32'>,
    attend: Attend,
    at: number,
  ): Promise<Stream> {
    const { family, headSize, rotation, scoreScale, scoreCap, windows } = this.model;
    const input = this.normOfStream(stream, layer['input_layernorm.weight']);
    const [length] = input.out.shape;
    const heads = (side: string, count: number): Float => {
      const x = reshape(this.linear(input.out, layer, `self_attn.${side}_proj`), [1, length, count, headSize]);
      if (side === 'v') return x;
      return rotary(family === 'qwen3' ? this.norm(x, layer[`self_attn.${side}_norm.weight`]) : x, positions, rotation);
    };
    const { queryHeads, keyHeads } = this.model;
    const window = windows[at];
    const windowSize = window === undefined ? undefined : ([window - 1, 0] as const);
    const options = { scale: scoreScale, softcap: scoreCap, windowSize };
    const attended = await attend(heads('q', queryHeads), heads('k', keyHeads), heads('v', keyHeads), options, at);
    const mixed = this.linear(reshape(attended, [length, queryHeads * headSize]), layer, 'self_attn.o_proj');

    const afterAttention = layer['post_attention_layernorm.weight'];
    if (family !== 'gemma2') return this.feedForward({ sum: input.sum, branch: mixed }, afterAttention, layer);
    // Gemma 2 also normalises what each block gives.
    const middle = { sum: input.sum, branch: this.norm(mixed, afterAttention) };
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
