import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { temporaryFolder } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { ChatTokenizer } from '../llm/tokenizer.js';
import { readDataset } from './dataset.js';
import { SampleReader } from './samples.js';

const folder = temporaryFolder();
const tokenizer = new ChatTokenizer(fileURLToPath(new URL('fixtures/llama', import.meta.url)));

function read(contents) {
  writeFileSync(join(folder, 'data.jsonl'), contents);
  return readDataset(join(folder, 'data.jsonl'), new SampleReader(tokenizer, Infinity), 60);
}

const sampleOf = async (line) => (await read(JSON.stringify(line))).lines[0][0];
const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });

test('a byte-order mark, CRLF and blank lines change nothing', async () => {
  const lines = ['{"text": "café"}', '{"text": "tea"}'];
  expect(await read(`\uFEFF${lines.join('\r\n\r\n')}\r\n`)).toEqual(await read(lines.join('\n')));
});

test('of plain text, the completion and the end are learned', async () => {
  const { tokens, rows, labels } = await sampleOf({ prompt: 'the sky?', completion: ' blue' });
  expect(tokenizer.decode([...labels])).toBe(' blue');
  expect(labels.at(-1)).toBe(tokenizer.endId);
  expect(rows.map((row) => tokens[row + 1])).toEqual(labels);
});

test('the forms of a conversation, and of a pair, agree', async () => {
  const [prompt, good, bad] = [[user('the sky?')], [assistant('blue')], [assistant('green')]];
  expect(await sampleOf({ prompt, completion: good })).toEqual(await sampleOf({ messages: [...prompt, ...good] }));
  const pair = await sampleOf({ prompt, chosen: good, rejected: bad });
  const whole = { chosen: [...prompt, ...good], rejected: [...prompt, ...bad] };
  expect(await sampleOf(whole)).toEqual(pair);
  expect(await sampleOf({ prompt: 'the sky?', ...whole })).toEqual(pair);
  expect(await sampleOf({ prompt: 'the sky?', chosen: good, rejected: bad })).toEqual(pair);
});

test.each([
  [Buffer.from('{"text": "café"}', 'latin1'), /not UTF-8/],
  [Buffer.from('{"text": "tea"}', 'utf16le'), /not UTF-8/],
  ['[{"text": "tea"}]', /must be a JSON object/],
  ['{"instruction": "tea"}', /but has \["instruction"\]/],
  ['{"prompt": 1, "completion": "tea"}', /"prompt" must be a string, got 1/],
  ['{"messages": [{"from": "human", "value": "tea"}]}', /message 1 of "messages" needs a "role"/],
  [JSON.stringify({ messages: [user('tea')] }), /no message from the assistant/],
  [JSON.stringify({ text: 'why? '.repeat(30) }), /it has \d+ tokens, and --tokens is 60/],
  ['{"prompt": "one", "chosen": "two", "rejected": "tea"}', /for DPO, but the lines before it are for SFT/],
])('%s is refused, by its line', async (line, message) => {
  const reading = read(Buffer.concat([Buffer.from('{"text": "one"}\n'), Buffer.from(line)]));
  await expect(reading).rejects.toThrow(/data.jsonl, line 2: /);
  await expect(reading).rejects.toThrow(message);
});
