// What `npm run finetune` trains when it is given nothing: a new model of Qwen 3's kind, and a task that it can learn.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Context } from '@wgops/core';
import { saveSafetensors } from '@wgops/safetensors/node';
import { uniformSource } from '@wgops/testing';
import { readArchitecture } from '../llm/architecture.js';
import { Settings } from '../llm/settings.js';
import { randomWeights } from '../llm/weights.js';

const FOLDER = fileURLToPath(new URL('../../dist/finetune', import.meta.url));

export const TINY = {
  model: join(FOLDER, 'base'),
  data: join(FOLDER, 'data.jsonl'),
  out: join(FOLDER, 'tuned'),
  prompts: ['Spell 372.', 'Spell 905.'],
};

const SPECIAL_TOKENS = ['<user>', '<assistant>', '<end>'];
const CHARACTERS = Array.from({ length: 95 }, (_, at) => String.fromCharCode(32 + at));
const DIGITS = ['zero', 'one', 'two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine'];
const LINES = 800;

const CONFIG = {
  architectures: ['Qwen3ForCausalLM'],
  model_type: 'qwen3',
  vocab_size: 104,
  hidden_size: 64,
  intermediate_size: 128,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  head_dim: 16,
  tie_word_embeddings: true,
  eos_token_id: SPECIAL_TOKENS.indexOf('<end>'),
};

/** A token for each printable ASCII character. */
const TOKENIZER = {
  version: '1.0',
  added_tokens: SPECIAL_TOKENS.map((content, id) => ({
    ...{ id, content, special: true },
    ...{ single_word: false, lstrip: false, rstrip: false, normalized: false },
  })),
  ...{ normalizer: null, pre_tokenizer: null, post_processor: null },
  decoder: { type: 'Fuse' },
  model: {
    type: 'BPE',
    vocab: Object.fromEntries([...SPECIAL_TOKENS, ...CHARACTERS].map((token, id) => [token, id])),
    merges: [],
    unk_token: '?',
  },
};

const TOKENIZER_CONFIG = {
  tokenizer_class: 'PreTrainedTokenizerFast',
  eos_token: '<end>',
  chat_template:
    '{% for message in messages %}<{{ message.role }}>{{ message.content }}<end>{% endfor %}' +
    '{% if add_generation_prompt %}<assistant>{% endif %}',
};

/** Three digits and their names. The numbers in `TINY.prompts` are left out. */
function* conversations(): Generator<object> {
  const random = uniformSource(0);
  for (let line = 0; line < LINES; line++) {
    const digits = [0, 1, 2].map(() => Math.floor(10 * random()));
    const [question, answer] = [`Spell ${digits.join('')}.`, digits.map((digit) => DIGITS[digit]).join(' ')];
    if (TINY.prompts.includes(question)) continue;
    yield {
      messages: [
        { role: 'user', content: question },
        { role: 'assistant', content: answer },
      ],
    };
  }
}

/** Writes the model and the data. If it `replaces` the last run, it deletes that one's result. */
export async function makeTiny(context: Context, replaces: boolean): Promise<void> {
  if (replaces) await rm(TINY.out, { recursive: true, force: true });
  await mkdir(TINY.model, { recursive: true });
  await writeFile(join(TINY.model, 'tokenizer.json'), JSON.stringify(TOKENIZER));
  await writeFile(join(TINY.model, 'tokenizer_config.json'), JSON.stringify(TOKENIZER_CONFIG));
  await writeFile(TINY.data, Array.from(conversations(), (line) => `${JSON.stringify(line)}\n`).join(''));
  await writeFile(join(TINY.model, 'config.json'), JSON.stringify(CONFIG));
  const model = readArchitecture(new Settings('the tiny model', CONFIG));
  await context.scopeAsync(() => saveSafetensors(TINY.model, randomWeights(context, model, 'bf16', 0)));
}
