// A model's weights, under the names that they have in a Hugging Face checkpoint.
import type { Context, FloatDType, Shape, Tensor } from '@wgops/core';
import { add, randomNormal, sub } from '@wgops/elementwise';
import { globalNorm } from '@wgops/norm';
import { openSafetensors } from '@wgops/safetensors/node';
import type { Architecture } from './architecture.js';

export type Float = Tensor<FloatDType>;
export type Weights = Readonly<Record<string, Float>>;

export const EMBEDDING = 'model.embed_tokens.weight';
export const FINAL_NORM = 'model.norm.weight';
export const HEAD = 'lm_head.weight';

/** `[outputs, inputs]` of each projection of a layer. */
export function projectionsOf(model: Architecture): Record<string, readonly [number, number]> {
  const { width, feedForwardWidth: inner, headSize } = model;
  const [queries, keys] = [model.queryHeads * headSize, model.keyHeads * headSize];
  return {
    'self_attn.q_proj': [queries, width],
    'self_attn.k_proj': [keys, width],
    'self_attn.v_proj': [keys, width],
    'self_attn.o_proj': [width, queries],
    'mlp.gate_proj': [inner, width],
    'mlp.up_proj': [inner, width],
    'mlp.down_proj': [width, inner],
  };
}

/** The entries of one layer, under the names that they have in each. */
export function inEveryLayer<T>(model: Architecture, entries: readonly (readonly [string, T])[]): [string, T][] {
  return model.windows.flatMap((_, layer) =>
    entries.map(([name, value]): [string, T] => [`model.layers.${layer}.${name}`, value]),
  );
}

export function shapesOf(model: Architecture): Map<string, Shape> {
  const { family, vocabulary, width } = model;
  const layer: [string, Shape][] = [];
  for (const [name, shape] of Object.entries(projectionsOf(model))) {
    layer.push([`${name}.weight`, shape]);
    if (model.biased.some((biased) => name.endsWith(biased))) layer.push([`${name}.bias`, [shape[0]]]);
  }
  const norms = ['input', 'post_attention', ...(family === 'gemma2' ? ['pre_feedforward', 'post_feedforward'] : [])];
  for (const norm of norms) layer.push([`${norm}_layernorm.weight`, [width]]);
  if (family === 'qwen3') for (const side of 'qk') layer.push([`self_attn.${side}_norm.weight`, [model.headSize]]);
  const shapes = new Map([[EMBEDDING, [vocabulary, width]], ...inEveryLayer(model, layer), [FINAL_NORM, [width]]]);
  return model.isTied ? shapes : shapes.set(HEAD, [vocabulary, width]);
}

/** Throws unless the file has just these tensors, and perhaps some that are `isSpare`. */
export function checkEntries(
  source: string,
  entries: ReadonlyMap<string, { readonly shape: Shape }>,
  shapes: ReadonlyMap<string, Shape>,
  isSpare: (name: string) => boolean = () => false,
): void {
  for (const [name, shape] of shapes) {
    const found = entries.get(name)?.shape;
    if (`${found}` === `${shape}`) continue;
    const actual = found ? `it is [${found.join(', ')}]` : 'it is missing';
    throw new Error(`${source}: ${name} must be [${shape.join(', ')}] to fit the model, but ${actual}`);
  }
  const stray = [...entries.keys()].find((name) => !shapes.has(name) && !isSpare(name));
  if (stray) throw new Error(`${source}: the model has no place for ${stray}`);
}

/** The weights in a model's folder, in `dtype`. */
export async function loadWeights(
  context: Context,
  folder: string,
  model: Architecture,
  dtype: FloatDType,
): Promise<Weights> {
  const file = await openSafetensors(folder);
  const load = (name: string): Promise<Float> => file.load(context, name, { dtype }) as Promise<Float>;
  try {
    const shapes = shapesOf(model);
    // Old checkpoints hold the rotary frequencies, and some hold a tied output layer twice.
    checkEntries(folder, file.entries, shapes, (name) => name === HEAD || name.endsWith('.inv_freq'));
    const weights: Record<string, Float> = {};
    for (const name of shapes.keys()) weights[name] = await load(name);
    if (model.isTied && file.entries.has(HEAD)) {
      const [gap] = await context.scopeAsync(async () => globalNorm(sub(await load(HEAD), weights[EMBEDDING])).read());
      if (gap !== 0) throw new Error(`${folder}: tie_word_embeddings is true, but ${HEAD} is not ${EMBEDDING}`);
    }
    return weights;
  } finally {
    await file.close();
  }
}

/** The weights of a model that has yet to be trained. */
export function randomWeights(context: Context, model: Architecture, dtype: FloatDType, seed: number): Weights {
  const shapes = shapesOf(model);
  const draw = (name: string, shape: Shape, at: number): Float => {
    if (shape.length === 2) return randomNormal(context, shape, { seed: seed * shapes.size + at, std: 0.02, dtype });
    // Gemma stores a norm's weight less 1.
    const isOne = name.endsWith('norm.weight') && model.family !== 'gemma2';
    return add(context.zeros(shape, dtype), isOne ? 1 : 0);
  };
  return context.scope(() => Object.fromEntries([...shapes].map(([name, shape], at) => [name, draw(name, shape, at)])));
}
