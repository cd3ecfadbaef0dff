// `npm run generate`: text from a Hugging Face model. Read llm/decoder.ts and generate/generator.ts first.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { pollGently } from '../tools/gentle-polling.js';
import { TINY } from './finetune/tiny.js';
import { type AnswerOptions, writeAnswers } from './generate/answers.js';
import { readArchitecture } from './llm/architecture.js';
import { Decoder } from './llm/decoder.js';
import { loadAdapters } from './llm/lora.js';
import { Settings } from './llm/settings.js';
import { ChatTokenizer } from './llm/tokenizer.js';
import { loadWeights } from './llm/weights.js';
import { BACKEND_OPTIONS, openContext, parseBackend } from './start/backend.js';
import { count, runCommand } from './start/console.js';
import { numberFrom, oneOf, rate, wholeNumber } from './start/flags.js';

const USAGE = `Usage: npm run generate -- [OPTION...] [MODEL_FOLDER PROMPT...]

Answers all the prompts at once, with a Hugging Face model of the Llama, Qwen 2 or 3, or Gemma 2 family. With no
arguments, it asks the tiny model that \`npm run finetune\` trains.

  --adapter FOLDER   add these LoRA adapters, as finetune or PEFT saves them
  --system TEXT      a system message before each prompt
  --raw              continue each prompt as plain text, without the chat template
  --max-tokens N     the most new tokens for each prompt; 256 by default
  --temperature X    0 takes the likeliest token. This and the next two default to the model's generation_config.json.
  --top-k N          draw from the N likeliest tokens; 0 for all
  --top-p X          draw from the likeliest tokens that have this probability together
  --seed N           0 by default
  --dtype NAME       bf16, the default, f16 or f32
  --backend NAME     cuda, webgpu or cpu; by default, the first of them that works here`;

const text = { type: 'string' } as const;
const OPTIONS = {
  ...{ adapter: text, system: text, temperature: text, 'top-k': text, 'top-p': text, seed: text },
  'max-tokens': { type: 'string', default: '256' },
  dtype: { type: 'string', default: 'bf16' },
  raw: { type: 'boolean' },
  ...BACKEND_OPTIONS,
  help: { type: 'boolean', short: 'h' },
} as const;

await runCommand(async () => {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.help) return console.log(USAGE);
  const { temperature, 'top-k': topK, 'top-p': topP, seed, system, raw, adapter } = values;
  if (raw && system !== undefined) throw new Error('--system needs the chat template, which --raw leaves out');
  const options: AnswerOptions = {
    maxTokens: wholeNumber('max-tokens', values['max-tokens'], 1, 2 ** 20),
    ...(temperature !== undefined && { temperature: numberFrom('temperature', temperature, 0, 100) }),
    ...(topK !== undefined && { topK: wholeNumber('top-k', topK, 0, 2 ** 24) }),
    ...(topP !== undefined && { topP: rate('top-p', topP) }),
    ...(seed !== undefined && { seed: wholeNumber('seed', seed, 0, 2 ** 32 - 1) }),
    system,
    raw,
  };
  const dtype = oneOf('dtype', values.dtype, ['bf16', 'f16', 'f32'] as const);
  const [folder, ...prompts] = positionals.length > 0 ? positionals : [TINY.out, ...TINY.prompts];
  if (positionals.length === 0 && !existsSync(folder)) {
    throw new Error('give a model folder and a prompt, or run `npm run finetune` first; see --help');
  }
  if (prompts.length === 0) throw new Error('give at least one prompt after the folder');
  if (existsSync(join(folder, 'adapter_config.json')) && !existsSync(join(folder, 'config.json'))) {
    throw new Error(`${folder} holds adapters: give their model's folder, and this one with --adapter`);
  }
  const model = readArchitecture(Settings.read(join(folder, 'config.json')));
  const tokenizer = new ChatTokenizer(folder);

  const context = await openContext(parseBackend(values));
  if (context.backend === 'webgpu') pollGently(0.2);
  try {
    const adapters = adapter === undefined ? undefined : await loadAdapters(context, adapter, model, dtype);
    const weights = { ...(await loadWeights(context, folder, model, dtype)), ...adapters?.weights };
    const decoder = new Decoder(model, weights, adapters?.scale);
    const start = performance.now();
    const tokens = await writeAnswers({ folder, decoder, tokenizer }, prompts, options, (part) =>
      process.stdout.write(part),
    );
    console.error(`${count(tokens, 'token')} in ${((performance.now() - start) / 1000).toFixed(1)} s`);
  } finally {
    context.dispose();
  }
});
