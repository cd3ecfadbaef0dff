// The folder that a run writes: the model or its adapters, and the state that `--resume` takes up.
import { existsSync, readdirSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context, Shape, Tensor } from '@wgops/core';
import { openSafetensors, saveSafetensors } from '@wgops/safetensors/node';
import { readText } from '../llm/settings.js';
import { checkEntries, EMBEDDING, type Weights } from '../llm/weights.js';
import type { State } from './tuner.js';

/** In a folder of its own, since some tools load every safetensors file beside a model. */
const STATE_FILE = join('resume', 'state.safetensors');
const STATE_VERSION = '1';
const PARTS = ['weights', 'm', 'v'] as const;
/** What a tuned model keeps of the original's folder. */
const COMPANIONS = [
  ...['tokenizer.json', 'tokenizer_config.json', 'special_tokens_map.json', 'added_tokens.json', 'tokenizer.model'],
  ...['chat_template.jinja', 'generation_config.json'],
];
const MAX_SHARD_BYTES = 5e9;

/** All that decides a run's bits, by the flag or the argument that sets it. */
export type Identity = Readonly<Record<string, unknown>>;

/** Throws unless a run may write there. */
export function checkOutput(folder: string, resumes: boolean): void {
  const hasState = existsSync(join(folder, STATE_FILE));
  if (resumes && !hasState) throw new Error(`there is nothing to resume: ${join(folder, STATE_FILE)} does not exist`);
  if (resumes || !existsSync(folder) || readdirSync(folder).length === 0) return;
  throw new Error(`${folder} is not empty; ${hasState ? 'go on with --resume, or ' : ''}name another with --out`);
}

export async function saveState(folder: string, state: State, step: number, identity: Identity): Promise<void> {
  const entries = PARTS.flatMap((part) => Object.entries(state[part]).map(([name, x]) => [`${part}/${name}`, x]));
  const metadata = { version: STATE_VERSION, step: `${step}`, identity: JSON.stringify(identity) };
  await saveSafetensors(join(folder, STATE_FILE), Object.fromEntries(entries), { metadata });
}

/** Throws unless the saved run has this identity. */
export async function loadState(
  context: Context,
  folder: string,
  shapes: ReadonlyMap<string, Shape>,
  identity: Identity,
): Promise<{ state: State; step: number }> {
  const path = join(folder, STATE_FILE);
  const file = await openSafetensors(path);
  try {
    const { metadata } = file;
    if (metadata.version !== STATE_VERSION) {
      throw new Error(`${path} has version ${metadata.version}, and this program reads version ${STATE_VERSION}`);
    }
    const saved: Identity = JSON.parse(metadata.identity);
    for (const [name, value] of Object.entries(identity)) {
      if (saved[name] !== value) throw new Error(`cannot resume: ${name} was ${saved[name]}, and is now ${value}`);
    }
    const named = PARTS.flatMap((part) => [...shapes].map(([name, shape]) => [`${part}/${name}`, shape] as const));
    checkEntries(path, file.entries, new Map(named));
    const state: Record<keyof State, Record<string, Tensor<'f32'>>> = { weights: {}, m: {}, v: {} };
    for (const part of PARTS) {
      for (const name of shapes.keys())
        state[part][name] = await file.load(context, `${part}/${name}`, { dtype: 'f32' });
    }
    return { state, step: Number(metadata.step) };
  } finally {
    await file.close();
  }
}

/** Writes a folder that transformers loads, with the settings and the tokenizer of the folder `source`. */
export async function saveModel(folder: string, weights: Weights, source: string): Promise<void> {
  const dtype = { f32: 'float32', f16: 'float16', bf16: 'bfloat16' }[weights[EMBEDDING].dtype];
  // As text: JSON.stringify would write a cap of 30.0 as 30, which transformers refuses.
  const config = readText(join(source, 'config.json')).replace(/("(?:torch_)?dtype"\s*:\s*)"\w+"/g, `$1"${dtype}"`);
  await saveSafetensors(folder, weights, { metadata: { format: 'pt' }, maxShardBytes: MAX_SHARD_BYTES });
  await writeFile(join(folder, 'config.json'), config);
  for (const name of COMPANIONS.filter((own) => existsSync(join(source, own)))) {
    // Not `copyFile`, which would pass on a read-only mode that the next save could not write to.
    await writeFile(join(folder, name), await readFile(join(source, name)));
  }
}
