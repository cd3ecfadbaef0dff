// Prompts in, and text out as it comes.
import { join } from 'node:path';
import type { Decoder } from '../llm/decoder.js';
import { Settings } from '../llm/settings.js';
import type { ChatTokenizer } from '../llm/tokenizer.js';
import { printable } from '../train/sample.js';
import { type GenerateOptions, generate } from './generator.js';

export interface AnswerOptions extends Partial<Omit<GenerateOptions, 'maxTokens'>> {
  readonly maxTokens: number;
  /** Continues each prompt as plain text, though the model has a chat template. */
  readonly raw?: boolean;
  readonly system?: string;
}

/** How the model's authors sample from it, and the tokens that end an answer. */
function readDefaults(
  folder: string,
  tokenizer: ChatTokenizer,
): Omit<GenerateOptions, 'maxTokens'> & { ends: unknown[] } {
  const settings = Settings.read(join(folder, 'generation_config.json'), { isOptional: true });
  const config = Settings.read(join(folder, 'config.json'));
  const samples = settings.flag('do_sample', false);
  return {
    seed: 0,
    temperature: samples ? settings.positive('temperature', 1) : 0,
    topK: settings.fields.top_k ? settings.count('top_k') : samples && !('top_k' in settings.fields) ? 50 : 0,
    topP: settings.positive('top_p', 1),
    ends: [settings.fields.eos_token_id ?? config.fields.eos_token_id, tokenizer.endId].flat(),
  };
}

function encode(tokenizer: ChatTokenizer, prompt: string, { raw, system }: AnswerOptions): number[] {
  const messages = [
    ...(system === undefined ? [] : [{ role: 'system', content: system }]),
    { role: 'user', content: prompt },
  ];
  const isPlain = raw || (!tokenizer.hasTemplate && system === undefined);
  const ids = isPlain ? tokenizer.encodeText(prompt) : tokenizer.encodeChat(messages, { awaitsAnswer: true });
  if (ids.length === 0) throw new Error(`the prompt ${JSON.stringify(prompt)} has no token`);
  return ids;
}

/**
 * Writes each prompt and its answer. All are generated at once, so a later answer is waiting when an earlier one ends.
 * Gives the number of new tokens.
 */
export async function writeAnswers(
  { folder, decoder, tokenizer }: { folder: string; decoder: Decoder; tokenizer: ChatTokenizer },
  prompts: readonly string[],
  options: AnswerOptions,
  write: (text: string) => void,
): Promise<number> {
  const { ends, ...defaults } = readDefaults(folder, tokenizer);
  const encoded = prompts.map((prompt) => encode(tokenizer, prompt, options));
  const answers = prompts.map(() => ({ ids: [] as number[], isDone: false }));
  let [current, written] = [0, -1];
  const catchUp = (): void => {
    for (; current < answers.length; current++, written = -1) {
      const { ids, isDone } = answers[current];
      if (written < 0) write(`> ${printable(prompts[current])}\n`);
      // A character may take several tokens, and is U+FFFD until it has them all.
      const text = tokenizer.decode(ids).replace(isDone ? '' : /\uFFFD+$/, '');
      write(printable(text.slice(Math.max(written, 0))));
      written = Math.max(written, text.length);
      if (!isDone) return;
      write('\n\n');
    }
  };
  for await (const tokens of generate(decoder, encoded, { ...defaults, ...options })) {
    for (const [item, answer] of answers.entries()) {
      if (answer.isDone) continue;
      answer.isDone = ends.includes(tokens[item]) || answer.ids.push(tokens[item]) === options.maxTokens;
    }
    catchUp();
    if (current === answers.length) break;
  }
  return answers.reduce((sum, { ids }) => sum + ids.length, 0);
}
