// `npm start`: attention, forward and backward, over real text packed into one sequence of documents.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import type { Context } from '@wgops/core';
import { attentionVariant, classifyTiles, maskToText } from '@wgops/flashmask';
import { SAMPLES, TOLERANCE } from './sampled-check.js';
import { BACKEND_OPTIONS, describeBackend, openContext, parseBackend } from './start/backend.js';
import { checkStep } from './start/check.js';
import { count, mebibytes, print, runCommand } from './start/console.js';
import { layerFor, tokensFor } from './start/sizing.js';
import { runStep, type Step } from './start/step.js';
import { countTokens, MAX_TOKENS, ownMarkdown, pack, readDocuments } from './start/text.js';

const WARM_MS = 500;

const USAGE = `Usage: npm start -- [OPTION...] [FILE...]

Each text file is one document. With no files, the documents are this repository's Markdown.

  --backend NAME   cuda, webgpu or cpu; by default, the first of them that works here
  --cpu            short for --backend cpu
  --tokens N       pack at most N tokens, up to ${MAX_TOKENS}; by default, as many as this machine runs quickly`;

const OPTIONS = { ...BACKEND_OPTIONS, tokens: { type: 'string' }, help: { type: 'boolean' } } as const;

function parseTokens(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_TOKENS) return Number(text);
  throw new Error(`--tokens must be a whole number from 1 to ${MAX_TOKENS}, got "${text}"`);
}

function printStep(step: Step, available: number, queryHeads: number): void {
  const { tokens, lengths } = step.sequence;
  const { counts, rowTiles, keyTiles, skippedShare } = classifyTiles(step.mask);
  const cut = tokens.length < available ? ', the start of each file' : '';
  print('text', `${count(tokens.length)} byte tokens in ${count(lengths.length, 'document')}${cut}`);
  console.log(`\n${maskToText(step.mask, { cells: 24 })}\n`);
  print('mask', 'causal within each document; above, queries run down and keys across');
  print(
    'tiles',
    `${(100 * skippedShare).toFixed(1)}% skipped (${count(counts.skipped)} of ${count(rowTiles * keyTiles)})`,
  );
  print('time', `${step.forwardMs.toFixed(1)} ms forward, ${step.backwardMs.toFixed(1)} ms backward`);
  const dense = `the scores alone would take ${mebibytes(2 * queryHeads * tokens.length ** 2)} as a dense f16 tensor`;
  print('memory', `${mebibytes(step.peakBytes)} at the peak, ${mebibytes(step.inputBytes)} of it inputs; ${dense}`);
}

async function demonstrate(context: Context, documents: readonly Uint8Array[], limit?: number): Promise<void> {
  const layer = layerFor(context);
  print('adapter', describeBackend(context));
  print('variant', attentionVariant(context, 'f16'));
  print('layer', `${layer.queryHeads} query heads over ${layer.keyHeads} for keys, of size ${layer.headSize}, in f16`);

  const sequence = pack(documents, limit ?? (await tokensFor(context, documents, layer)));
  // The first run may compile shaders, which a training loop does only once.
  (await runStep(context, sequence, layer)).dispose();
  const step = await runStep(context, sequence, layer, WARM_MS);
  printStep(step, countTokens(documents), layer.queryHeads);

  const errors = Object.entries(await checkStep(step, layer));
  print('error', errors.map(([name, error]) => `${name} ${error.toExponential(1)}`).join(', '));
  const passed = errors.every(([, error]) => error <= TOLERANCE.f16);
  const rule = `${SAMPLES} rows and ${SAMPLES} keys against float64, within a relative ${TOLERANCE.f16}`;
  print('check', `${passed ? 'passed' : 'FAILED'}: ${rule}`);
  if (!passed) process.exitCode = 1;
}

async function main(): Promise<void> {
  const { values: options, positionals: files } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (options.help) return console.log(USAGE);
  const [backend, limit] = [parseBackend(options), parseTokens(options.tokens)];
  const documents = await readDocuments(
    files.length > 0 ? files : ownMarkdown(fileURLToPath(new URL('..', import.meta.url))),
  );
  const context = await openContext(backend);
  await demonstrate(context, documents, limit).finally(() => context.dispose());
}

await runCommand(main);
