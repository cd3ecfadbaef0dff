// Generation for a batch of prompts. They are read as one packed sequence, which fills a cache of keys and values.
// Each later step takes one token of each, and attends to that item's part of the cache.
import { reshape, type Scope, type Tensor } from '@wgops/core';
import { captureGraph } from '@wgops/cuda';
import { add } from '@wgops/elementwise';
import { flashmaskAttention, masks } from '@wgops/flashmask';
import { gather, indexPut, prepareIds, type SampleOptions, sample } from '@wgops/indexing';
import type { Attend, Decoder } from '../llm/decoder.js';
import type { Float } from '../llm/weights.js';

type Ids = Tensor<'i32'>;

export interface GenerateOptions extends Pick<SampleOptions, 'seed' | 'temperature' | 'topK' | 'topP'> {
  /** The most new tokens for each prompt. */
  readonly maxTokens: number;
}

class Generation {
  /** For each layer, its keys and its values, each `[batch, capacity, heads, head size]`. */
  private readonly cache: (readonly Float[])[];
  private readonly lengths: number[];
  private replay: ((tokens: Ids, positions: Ids) => Tensor<'f32'>) | undefined;

  /** `scope` gets what lasts from step to step. */
  constructor(
    private readonly scope: Scope,
    private readonly decoder: Decoder,
    private readonly prompts: readonly (readonly number[])[],
    private readonly options: GenerateOptions,
  ) {
    const { context, dtype } = decoder.head;
    const { windows, keyHeads, headSize } = decoder.model;
    this.lengths = prompts.map(({ length }) => length);
    const shape = [prompts.length, Math.max(...this.lengths) + options.maxTokens, keyHeads, headSize];
    this.cache = scope.run(() => windows.map(() => [context.zeros(shape, dtype), context.zeros(shape, dtype)]));
  }

  /** The first new token of each prompt. */
  prefill(): Ids {
    const { prompts, lengths } = this;
    const positions = this.upload(prompts.flatMap((prompt) => [...prompt.keys()]));
    const store = this.storeAt(this.upload(prompts.flatMap((prompt, item) => prompt.map(() => item))), positions);
    const mask = masks.causalDocument(lengths);
    const attend: Attend = (q, k, v, options, layer) => {
      store(layer, k, v);
      return flashmaskAttention(q, k, v, { ...options, mask });
    };
    const hidden = this.decoder.hidden({ tokens: this.upload(prompts.flat()), positions, attend });
    let end = 0;
    const lastRows = lengths.map((length) => {
      end += length;
      return end - 1;
    });
    return this.draw(this.decoder.logits(gather(hidden, this.upload(lastRows))), 0);
  }

  /** New token number `step`, from 0, given the one before it. */
  decode(tokens: Ids, step: number): Ids {
    const inputs = [tokens, this.upload(this.lengths.map((length) => length + step - 1))] as const;
    if (this.replay) return this.draw(this.replay(...inputs), step);
    if (tokens.context.backend !== 'cuda') return this.draw(this.nextLogits(...inputs), step);
    // A step is hundreds of kernels that each take less time to run than to launch.
    const { output, replay } = captureGraph((ids, positions) => this.nextLogits(ids, positions), inputs);
    this.replay = this.scope.add(replay);
    return this.draw(output, step);
  }

  private nextLogits(tokens: Ids, positions: Ids): Tensor<'f32'> {
    const { decoder, cache } = this;
    const keyLengths = add(positions, 1);
    const store = this.storeAt(this.upload([...this.lengths.keys()]), positions);
    const attend: Attend = (q, k, v, options, layer) => {
      store(layer, k, v);
      const queries = reshape(q, [tokens.size, 1, q.shape[2], q.shape[3]]);
      return flashmaskAttention(queries, cache[layer][0], cache[layer][1], { ...options, keyLengths, causal: true });
    };
    return decoder.logits(decoder.hidden({ tokens, positions, attend }));
  }

  /** Gives the function that writes a layer's keys and values to these places of its cache. */
  private storeAt(items: Ids, positions: Ids): (layer: number, ...parts: Float[]) => void {
    const places = [prepareIds([items, positions], this.cache[0][0].shape.slice(0, 2))];
    return (layer, ...parts) => {
      for (const [at, out] of this.cache[layer].entries()) indexPut(out, places, parts[at], { out });
    };
  }

  private draw(logits: Tensor<'f32'>, step: number): Ids {
    const { seed, temperature, topK, topP } = this.options;
    return sample(logits, { seed, step, temperature, topK, topP });
  }

  private upload(ids: readonly number[]): Ids {
    return this.decoder.head.context.tensor(ids, [ids.length], 'i32');
  }
}

/**
 * Yields the next token of every prompt, until `maxTokens` or the caller stops. A token goes to the next step on the
 * device, and that step is queued before the token is waited for.
 */
export async function* generate(
  decoder: Decoder,
  prompts: readonly (readonly number[])[],
  options: GenerateOptions,
): AsyncGenerator<Int32Array> {
  const { context } = decoder.head;
  const scope = context.createScope();
  try {
    const generation = new Generation(scope, decoder, prompts, options);
    let tokens = scope.add(context.scope(() => generation.prefill()));
    for (let step = 1; step < options.maxTokens; step++) {
      const last = tokens;
      const reading = last.read();
      // No one waits for this read if the next step throws.
      reading.catch(() => {});
      tokens = scope.add(context.scope(() => generation.decode(last, step)));
      last.dispose();
      yield await reading;
    }
    yield await tokens.read();
  } finally {
    scope.dispose();
  }
}
