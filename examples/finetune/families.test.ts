// Each family against transformers and PEFT: see make-fixtures.py.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tensorsOf } from '@wgops/core';
import { runInProcess } from '@wgops/flashmask/parallel';
import { openSafetensors } from '@wgops/safetensors/node';
import { heldBytes, relativeError } from '@wgops/testing';
import { contextForTests, temporaryFolder } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { generate } from '../generate/generator.js';
import { readArchitecture } from '../llm/architecture.js';
import { loadAdapters, saveAdapters } from '../llm/lora.js';
import { Settings } from '../llm/settings.js';
import { ChatTokenizer } from '../llm/tokenizer.js';
import { loadWeights } from '../llm/weights.js';
import { readDataset } from './dataset.js';
import answers from './fixtures/answers.json' with { type: 'json' };
import { batchOf } from './packing.js';
import { SampleReader } from './samples.js';
import { ALONE, joinTeam } from './team.js';
import { firstState, Tuner } from './tuner.js';

const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));
/** f32's rounding, through two layers forward and backward. */
const TOLERANCE = 1e-5;
/** AdamW divides by a gradient's size, which magnifies the rounding of those near zero, for 20 steps. */
const LOSS_TOLERANCE = 1e-4;

const cpu = await contextForTests('cpu');
// The matrix variants have their own tests, and a software driver is slow to compile them.
const gpu = await contextForTests('default-limits');

async function open(context, family, { method = 'SFT', team, ...changes } = {}) {
  const folder = join(FIXTURES, family);
  const model = readArchitecture(Settings.read(join(folder, 'config.json')));
  const tokenizer = new ChatTokenizer(folder);
  const reader = new SampleReader(tokenizer, Math.min(...model.windows.map((window) => window ?? Infinity)));
  const samples = (await readDataset(join(FIXTURES, `${method}.jsonl`), reader, 100)).lines.flat();
  const recipe = { ...answers.recipe, method, dtype: 'f32', recompute: false, ...changes };
  const weights = await loadWeights(context, folder, model, 'f32');
  const adapters = method === 'DPO' ? await loadAdapters(context, join(folder, 'adapter'), model, 'f32') : undefined;
  const state = firstState(adapters?.weights ?? weights);
  const tuner = new Tuner({ model, recipe, state, team, base: adapters && weights, loraScale: adapters?.scale });
  return { tuner, samples, tokenizer, adapters };
}

/** The largest relative error among the first losses, each on all the packs. */
async function lossError({ tuner }, packs, expected) {
  let error = 0;
  for (const [at, wanted] of expected.entries()) {
    const { loss } = await tuner.step(packs, at + 1, answers.recipe.learningRate);
    error = Math.max(error, Math.abs(loss / wanted - 1));
  }
  return error;
}

const RUNS = [...Object.keys(answers.families).map((family) => [family, 'cpu', cpu]), ['gemma2', 'webgpu', gpu]];

describe.each(RUNS)('%s on %s', (family, _, context) => {
  const expected = answers.families[family];

  test('tokens, logits and gradients', () =>
    context.scopeAsync(async () => {
      const { tuner, samples } = await open(context, family);
      expect(samples.map(({ tokens }) => [...tokens])).toEqual(expected.tokens);
      const decoder = tuner.decoder();
      const { attend, ...first } = ALONE.shard(batchOf(samples.slice(0, 1)));
      const [tokens, positions] = [first.tokens, first.positions].map((ids) =>
        context.tensor(ids, [ids.length], 'i32'),
      );
      const logits = decoder.logits(decoder.hidden({ tokens, positions, attend }));
      const actual = { logits, ...(await tuner.differentiate([samples])).gradients };
      const file = await openSafetensors(join(FIXTURES, `${family}.safetensors`));
      const wanted = await file.loadAll(cpu).finally(() => file.close());
      expect(Object.keys(actual).sort()).toEqual(Object.keys(wanted).sort());
      for (const [name, tensor] of Object.entries(actual)) {
        expect(relativeError(await tensor.read(), await wanted[name].read()), name).toBeLessThan(TOLERANCE);
      }
    }));

  test('the first 20 losses', () =>
    context.scopeAsync(async () => {
      const run = await open(context, family);
      expect(expected.SFT).toHaveLength(20);
      expect(await lossError(run, [run.samples], expected.SFT)).toBeLessThan(LOSS_TOLERANCE);
    }));

  test('greedy tokens, for prompts of unequal lengths at once', () =>
    context.scopeAsync(async () => {
      const { tuner, tokenizer } = await open(context, family);
      const ask = (content) => tokenizer.encodeChat([{ role: 'user', content }], { awaitsAnswer: true });
      const steps = [];
      const options = { maxTokens: expected.greedy[0].length, temperature: 0, seed: 0 };
      for await (const tokens of generate(tuner.decoder(), answers.prompts.map(ask), options)) steps.push(tokens);
      expect(answers.prompts.map((_, item) => steps.map((tokens) => tokens[item]))).toEqual(expected.greedy);
    }));
});

describe('on the CPU', () => {
  const { llama, gemma2 } = answers.families;

  // One of Gemma's pairs is longer than its window, and so does not share its question.
  test.each([
    ['llama', [1, 1]],
    ['gemma2', [1, 2]],
  ])("%s's first 20 losses under DPO, from PEFT's adapters", async (family, blocks) => {
    const run = await open(cpu, family, { method: 'DPO' });
    expect(run.samples.map((sample) => sample.blocks.length)).toEqual(blocks);
    expect(await lossError(run, [run.samples], answers.families[family].DPO)).toBeLessThan(LOSS_TOLERANCE);
  });

  test('accumulation over unequal packs gives the losses of one', async () => {
    const run = await open(cpu, 'llama');
    const packs = [run.samples.slice(0, 1), run.samples.slice(1)];
    expect(await lossError(run, packs, llama.SFT.slice(0, 5))).toBeLessThan(LOSS_TOLERANCE);
  });

  test('bf16 follows within its rounding', async () => {
    const run = await open(cpu, 'gemma2', { dtype: 'bf16' });
    expect(await lossError(run, [run.samples], gemma2.SFT.slice(0, 5))).toBeLessThan(2 ** -8);
  });

  test('recomputation gives the same bits in less memory, and a step frees all that it makes', async () => {
    const results = [];
    for (const recompute of [false, true]) {
      const { tuner, samples } = await open(cpu, 'gemma2', { dtype: 'bf16', recompute });
      await tuner.step([samples], 1, 0.01);
      const [before, held] = [cpu.memory().liveBytes, heldBytes(cpu)];
      cpu.resetPeakMemory();
      await tuner.step([samples], 2, 0.01);
      expect(heldBytes(cpu)).toBe(held);
      const bits = await Promise.all(tensorsOf(tuner.setup.state).map((tensor) => tensor.readBits()));
      results.push({ bits, peak: cpu.memory().peakBytes - before });
    }
    expect(results[1].bits).toEqual(results[0].bits);
    expect(results[1].peak).toBeLessThan(0.8 * results[0].peak);
  });

  test.each(['SFT', 'DPO'])('%s on two replicas of two ranks gives the losses of one device', async (method) => {
    const errors = await runInProcess(4, async (world) => {
      const run = await open(cpu, 'gemma2', { method, recompute: true, team: await joinTeam(world, 2) });
      // Enough tokens for several chunks in one pack, and too few for a second rank in the others.
      const packs = [Array(4).fill(run.samples).flat(), run.samples, run.samples];
      return lossError(run, packs, gemma2[method].slice(0, 3));
    });
    expect(Math.max(...errors)).toBeLessThan(LOSS_TOLERANCE);
  });

  const folder = temporaryFolder();

  test('saved adapters have the tensors and the settings that PEFT wrote', async () => {
    const { adapters } = await open(cpu, 'llama', { method: 'DPO' });
    await saveAdapters(folder, adapters, 'llama');
    const [ours, theirs] = await Promise.all(
      [folder, join(FIXTURES, 'llama/adapter')].map(async (path) => {
        const file = await openSafetensors(join(path, 'adapter_model.safetensors'));
        await file.close();
        const config = JSON.parse(readFileSync(join(path, 'adapter_config.json'), 'utf8'));
        config.target_modules.sort();
        return { shapes: Object.fromEntries([...file.entries].map(([name, { shape }]) => [name, shape])), config };
      }),
    );
    expect(ours.shapes).toEqual(theirs.shapes);
    expect({ ...theirs.config, task_type: 'CAUSAL_LM' }).toMatchObject(ours.config);
  });
});
