// A model's tokenizer and chat template.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Template } from '@huggingface/jinja';
import { Tokenizer } from '@huggingface/tokenizers';
import { isRecord, readText, Settings } from './settings.js';

export interface Message {
  readonly role: string;
  readonly content?: string | null;
}

export interface ChatOptions {
  /** Ends with the start of the assistant's turn. */
  readonly awaitsAnswer?: boolean;
  readonly tools?: unknown;
}

function readTemplate(folder: string, config: Settings): Template | undefined {
  const path = join(folder, 'chat_template.jinja');
  const given = existsSync(path) ? readText(path) : config.fields.chat_template;
  const source = Array.isArray(given) ? given.find(({ name }) => name === 'default')?.template : given;
  try {
    // A checkout on Windows may have changed the line endings. Jinja reads them all as \n.
    return typeof source === 'string' ? new Template(source.replace(/\r\n?/g, '\n')) : undefined;
  } catch (error) {
    throw new Error(`cannot read the chat template in ${folder}: ${(error as Error).message}`);
  }
}

export class ChatTokenizer {
  readonly endId: number | undefined;
  private readonly tokenizer: Tokenizer;
  private readonly template: Template | undefined;
  /** `bos_token` and the like, which templates use. */
  private readonly specialTokens: Record<string, string> = {};

  /** The template also gets `variables`. */
  constructor(
    private readonly folder: string,
    private readonly variables: Readonly<Record<string, string>> = {},
  ) {
    const config = Settings.read(join(folder, 'tokenizer_config.json'), { isOptional: true });
    const definition = Settings.read(join(folder, 'tokenizer.json'));
    try {
      this.tokenizer = new Tokenizer(definition.fields, config.fields);
    } catch (error) {
      throw new Error(`cannot read ${definition.source}: ${(error as Error).message}`);
    }
    this.template = readTemplate(folder, config);
    const map = Settings.read(join(folder, 'special_tokens_map.json'), { isOptional: true });
    for (const [name, token] of Object.entries({ ...map.fields, ...config.fields })) {
      const text = isRecord(token) ? token.content : token;
      if (name.endsWith('_token') && typeof text === 'string') this.specialTokens[name] = text;
    }
    this.endId = this.tokenizer.token_to_id(this.specialTokens.eos_token);
  }

  get hasTemplate(): boolean {
    return this.template !== undefined;
  }

  /** With the special tokens that the model expects around plain text. */
  encodeText(text: string): number[] {
    return this.tokenizer.encode(text).ids;
  }

  encodeChat(messages: readonly Message[], { awaitsAnswer = false, tools }: ChatOptions = {}): number[] {
    if (!this.template) throw new Error(`${this.folder} has no chat template, so it takes plain text and not messages`);
    const text = this.template.render({
      ...this.specialTokens,
      ...this.variables,
      messages,
      tools: tools ?? null,
      add_generation_prompt: awaitsAnswer,
    });
    return this.tokenizer.encode(text, { add_special_tokens: false }).ids;
  }

  decode(ids: readonly number[]): string {
    // A vocabulary is often padded with rows that have no token.
    const known = ids.filter((id) => this.tokenizer.id_to_token(id) !== undefined);
    const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
    return known.length > 0 ? this.tokenizer.decode(known, options) : '';
  }
}
