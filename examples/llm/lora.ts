// Low-rank adapters (Hu et al., 2021), in the files that PEFT reads and writes.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context, FloatDType, Shape } from '@wgops/core';
import { randomUniform } from '@wgops/elementwise';
import { openSafetensors, saveSafetensors } from '@wgops/safetensors/node';
import type { Architecture } from './architecture.js';
import { isRecord, Settings } from './settings.js';
import { checkEntries, type Float, inEveryLayer, projectionsOf, type Weights } from './weights.js';

const CONFIG_FILE = 'adapter_config.json';
const WEIGHTS_FILE = 'adapter_model.safetensors';
/** What PEFT puts before the name of each tensor. */
const PREFIX = 'base_model.model.';
/** PEFT's options that change what an adapter's two matrices mean. */
const VARIANTS = ['use_dora', 'rank_pattern', 'alpha_pattern', 'layer_replication', 'alora_invocation_tokens'];

/** A projection `W` acts as `W + scale · B · A`. */
export interface Adapters {
  /** `A` and `B`, as `PROJECTION.lora_A.weight` and `PROJECTION.lora_B.weight`. */
  readonly weights: Weights;
  readonly rank: number;
  readonly scale: number;
}

export function adapterShapes(model: Architecture, rank: number): [string, Shape][] {
  const layer = Object.entries(projectionsOf(model)).flatMap(([name, [outputs, inputs]]): [string, Shape][] => [
    [`${name}.lora_A.weight`, [rank, inputs]],
    [`${name}.lora_B.weight`, [outputs, rank]],
  ]);
  return inEveryLayer(model, layer);
}

/** Adapters on every projection, in f32. `B` is zero, so they change nothing yet. */
export function newAdapters(context: Context, model: Architecture, rank: number, seed: number): Weights {
  const shapes = adapterShapes(model, rank);
  const draw = (name: string, shape: Shape, at: number): Float => {
    if (name.includes('lora_B')) return context.zeros(shape);
    const bound = shape[1] ** -0.5;
    return randomUniform(context, shape, { seed: seed * shapes.length + at, low: -bound, high: bound });
  };
  return Object.fromEntries(shapes.map(([name, shape], at) => [name, draw(name, shape, at)]));
}

export async function saveAdapters(folder: string, { weights, rank, scale }: Adapters, base: string): Promise<void> {
  const config = {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    base_model_name_or_path: base,
    r: rank,
    lora_alpha: scale * rank,
    lora_dropout: 0,
    bias: 'none',
    target_modules: [...new Set(Object.keys(weights).map((name) => name.split('.').at(-3)))],
  };
  const named = Object.fromEntries(Object.entries(weights).map(([name, weight]) => [PREFIX + name, weight]));
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, CONFIG_FILE), `${JSON.stringify(config, null, 2)}\n`);
  await saveSafetensors(join(folder, WEIGHTS_FILE), named, { metadata: { format: 'pt' } });
}

/** Plain LoRA adapters, on any of the layers' projections. */
export async function loadAdapters(
  context: Context,
  folder: string,
  model: Architecture,
  dtype: FloatDType,
): Promise<Adapters> {
  const config = Settings.read(join(folder, CONFIG_FILE));
  config.oneOf('peft_type', ['LORA']);
  for (const name of VARIANTS) {
    const value = config.fields[name];
    if (isRecord(value) ? Object.keys(value).length > 0 : value) config.refuse(name, 'unset, as in plain LoRA');
  }
  const rank = config.count('r');
  const scale = config.positive('lora_alpha') / (config.flag('use_rslora', false) ? Math.sqrt(rank) : rank);
  const path = join(folder, WEIGHTS_FILE);
  const file = await openSafetensors(path);
  try {
    const isAdapted = (name: string): boolean =>
      ['A', 'B'].some((side) => file.entries.has(PREFIX + name.replace(/lora_[AB]/, `lora_${side}`)));
    const shapes = adapterShapes(model, rank).filter(([name]) => isAdapted(name));
    checkEntries(path, file.entries, new Map(shapes.map(([name, shape]) => [PREFIX + name, shape])));
    const weights: Record<string, Float> = {};
    for (const [name] of shapes) weights[name] = (await file.load(context, PREFIX + name, { dtype })) as Float;
    return { weights, rank, scale };
  } finally {
    await file.close();
  }
}
