// From a line of data to tokens and targets. The forms of a line are those of Hugging Face's TRL.
import { isDeepStrictEqual } from 'node:util';
import type { masks } from '@wgops/flashmask';
import { isRecord } from '../llm/settings.js';
import type { ChatTokenizer, Message } from '../llm/tokenizer.js';

/** Tokens that attend only to each other, and what is to be predicted from them. */
export interface Sample {
  readonly tokens: Int32Array;
  readonly positions: Int32Array;
  /** The tokens' layout, as `masks.sharedQuestion` takes it. A question with no answers is a causal document. */
  readonly blocks: Parameters<typeof masks.sharedQuestion>[0];
  /** The token at `rows[i]` is to predict `labels[i]`. */
  readonly rows: Int32Array;
  readonly labels: Int32Array;
  /** In a preference pair, the number of targets, from the first, that belong to the chosen answer. */
  readonly chosen?: number;
}

/** A text, and the places of the tokens that are learned. */
interface Sequence {
  readonly ids: readonly number[];
  readonly targets: readonly number[];
}

type Fields = Readonly<Record<string, unknown>>;

const range = (start: number, end: number): number[] => Array.from({ length: end - start }, (_, at) => start + at);

function sharedLength<T>(a: readonly T[], b: readonly T[]): number {
  const first = a.findIndex((item, at) => !isDeepStrictEqual(item, b[at]));
  return first < 0 ? a.length : first;
}

function textOf(fields: Fields, name: string): string {
  if (typeof fields[name] === 'string') return fields[name];
  throw new Error(`"${name}" must be a string, got ${JSON.stringify(fields[name])?.slice(0, 40) ?? 'nothing'}`);
}

function messagesOf(fields: Fields, name: string): Message[] {
  const messages = fields[name];
  if (!Array.isArray(messages) || messages.length === 0) throw new Error(`"${name}" must be a list of messages`);
  for (const [at, message] of messages.entries()) {
    const isSound =
      isRecord(message) &&
      ['system', 'user', 'assistant', 'tool'].includes(message.role as string) &&
      (typeof message.content === 'string' || Array.isArray(message.tool_calls));
    if (isSound) continue;
    throw new Error(
      `message ${at + 1} of "${name}" needs a "role" of system, user, assistant or tool, and text as "content"`,
    );
  }
  return messages;
}

export function documentOf({ ids, targets }: Sequence): Sample {
  // Nothing comes before the first token to predict it.
  const learned = targets.filter((at) => at > 0);
  if (learned.length === 0) throw new Error('it has no token to learn');
  return {
    tokens: Int32Array.from(ids),
    positions: Int32Array.from(ids.keys()),
    blocks: [{ question: ids.length, answers: [] }],
    rows: Int32Array.from(learned, (at) => at - 1),
    labels: Int32Array.from(learned, (at) => ids[at]),
  };
}

/**
 * Two texts whose first `question` tokens are the same, and are stored once. The question's last token predicts the
 * first of both answers. A sliding window counts tokens as they are stored, so it would cut the question off from the
 * second answer too early: a pair that is longer than `window` stores the question twice.
 */
function pairOf(chosen: readonly number[], rejected: readonly number[], question: number, window: number): Sample {
  if (question === 0) throw new Error('its prompt has no token');
  const answers = [chosen.length - question, rejected.length - question];
  if (answers.includes(0)) throw new Error('one of its answers has no token');
  const shared = chosen.length + answers[1] <= window ? question : 0;
  const rowInRejected = (at: number): number => (at < shared ? at : chosen.length + at - shared);
  return {
    tokens: Int32Array.from([...chosen, ...rejected.slice(shared)]),
    positions: Int32Array.from([...chosen.keys(), ...range(shared, rejected.length)]),
    blocks: shared ? [{ question, answers }] : answers.map((answer) => ({ question, answers: [answer] })),
    rows: Int32Array.from([
      ...range(question - 1, chosen.length - 1),
      ...range(question - 1, rejected.length - 1).map(rowInRejected),
    ]),
    labels: Int32Array.from([...chosen.slice(question), ...rejected.slice(question)]),
    chosen: answers[0],
  };
}

export class SampleReader {
  /** `window` is the model's shortest sliding window. */
  constructor(
    private readonly tokenizer: ChatTokenizer,
    private readonly window: number,
  ) {}

  /** Throws a message about the line. */
  samplesOf(fields: unknown): Sample[] {
    if (!isRecord(fields)) throw new Error('it must be a JSON object');
    if ('chosen' in fields || 'rejected' in fields) return [this.preference(fields)];
    if ('messages' in fields) return this.conversation([], messagesOf(fields, 'messages'), fields.tools);
    if (Array.isArray(fields.completion)) {
      return this.conversation(messagesOf(fields, 'prompt'), messagesOf(fields, 'completion'), fields.tools);
    }
    if ('completion' in fields)
      return [documentOf(this.completed(textOf(fields, 'prompt'), textOf(fields, 'completion')))];
    if ('text' in fields) return [documentOf(this.completed('', textOf(fields, 'text')))];
    const known = '"messages"; "prompt" and "completion"; "text"; or "chosen" and "rejected"';
    throw new Error(`it must have ${known}, but has ${JSON.stringify(Object.keys(fields))}`);
  }

  /** Plain text, which ends with the end-of-text token. */
  private completed(prompt: string, completion: string): Sequence {
    const { tokenizer } = this;
    const ids = tokenizer.encodeText(prompt + completion);
    if (tokenizer.endId !== undefined && ids.at(-1) !== tokenizer.endId) ids.push(tokenizer.endId);
    return { ids, targets: range(sharedLength(tokenizer.encodeText(prompt), ids), ids.length) };
  }

  /** The targets are what the template adds to the prompt that the model would be given. */
  private answered(prompt: readonly Message[], answer: readonly Message[], tools: unknown): Sequence {
    if (prompt.length === 0) throw new Error('an answer needs a message before it');
    const ids = this.tokenizer.encodeChat([...prompt, ...answer], { tools });
    const asked = this.tokenizer.encodeChat(prompt, { awaitsAnswer: true, tools });
    return { ids, targets: range(sharedLength(asked, ids), ids.length) };
  }

  /**
   * Every answer after `context` is learned. Turns share a sample, unless the template rewrites earlier ones, as
   * Qwen 3's drops their reasoning.
   */
  private conversation(context: readonly Message[], messages: readonly Message[], tools: unknown): Sample[] {
    const sequences: Sequence[] = [];
    for (const [at, message] of messages.entries()) {
      if (message.role !== 'assistant') continue;
      const { ids, targets } = this.answered([...context, ...messages.slice(0, at)], [message], tools);
      const last = sequences.at(-1);
      const continues = last && last.ids.length <= targets[0] && sharedLength(last.ids, ids) === last.ids.length;
      if (continues) sequences[sequences.length - 1] = { ids, targets: [...last.targets, ...targets] };
      else sequences.push({ ids, targets });
    }
    if (sequences.length === 0) throw new Error('it has no message from the assistant');
    return sequences.map(documentOf);
  }

  private preference(fields: Fields): Sample {
    const [chosen, rejected] = Array.isArray(fields.chosen)
      ? this.answeredBothWays(fields)
      : ['chosen', 'rejected'].map((name) => this.completed(textOf(fields, 'prompt'), textOf(fields, name)));
    const question = Math.min(...[chosen, rejected].map(({ ids, targets }) => ids.length - targets.length));
    return pairOf(chosen.ids, rejected.ids, question, this.window);
  }

  /** Unless the prompt is a list too, each side is a whole conversation, and the prompt is what they share. */
  private answeredBothWays(fields: Fields): Sequence[] {
    const context = Array.isArray(fields.prompt) ? messagesOf(fields, 'prompt') : [];
    const sides = ['chosen', 'rejected'].map((name) => [...context, ...messagesOf(fields, name)]);
    const shared = Math.min(sharedLength(sides[0], sides[1]), ...sides.map(({ length }) => length - 1));
    if (shared === 0 && typeof fields.prompt === 'string') {
      return sides.map((side) =>
        this.answered([{ role: 'user', content: fields.prompt as string }], side, fields.tools),
      );
    }
    return sides.map((side) => this.answered(side.slice(0, shared), side.slice(shared), fields.tools));
  }
}
