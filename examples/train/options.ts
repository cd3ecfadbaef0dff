// The command line.
import { parseArgs } from 'node:util';
import { BACKEND_OPTIONS, type BackendName, parseBackend } from '../start/backend.js';
import { oneOf, rate, refuse, wholeNumber } from '../start/flags.js';
import { type Config, SIZES } from './config.js';

export const USAGE = `Usage: npm run train -- [OPTION...] [FILE...]

Trains a byte-level language model. Each text file is one document. With no files, the documents are this
repository's Markdown.

  --size NAME        small, the default on a GPU; tiny, the default on the CPU; or gpu, for a real GPU, in f16
  --steps N          train for N steps
  --learning-rate X  the peak of the schedule
  --dtype NAME       f32, or f16 for mixed precision with loss scaling
  --seed N           decides the weights, the batches and the sample; 0 by default
  --prompt TEXT      start the sample with this; by default, with the start of the first document
  --curve PATH       write the loss curve there, as SVG; loss.svg by default
  --backend NAME     cuda, webgpu or cpu; by default, the first of them that works here
  --cpu              short for --backend cpu`;

const OPTIONS = {
  size: { type: 'string' },
  steps: { type: 'string' },
  'learning-rate': { type: 'string' },
  dtype: { type: 'string' },
  seed: { type: 'string' },
  prompt: { type: 'string' },
  curve: { type: 'string', default: 'loss.svg' },
  ...BACKEND_OPTIONS,
  help: { type: 'boolean', short: 'h', default: false },
} as const;

export interface Options {
  /** What the flags say of the run. The rest depends on the back end. */
  readonly changes: Partial<Config>;
  readonly files: readonly string[];
  readonly prompt?: string;
  readonly curve: string;
  readonly backend?: BackendName;
  readonly help: boolean;
}

export function parseOptions(args: string[]): Options {
  const { values, positionals: files } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { size, steps, 'learning-rate': learningRate, dtype, seed, prompt, curve, help } = values;
  if (prompt === '') refuse('prompt', 'at least one character', prompt);
  if (!/\.svg$/i.test(curve)) refuse('curve', 'a path that ends in .svg', curve);
  const changes: Partial<Config> = {
    ...(size !== undefined && SIZES[oneOf('size', size, Object.keys(SIZES) as (keyof typeof SIZES)[])]),
    ...(steps !== undefined && { steps: wholeNumber('steps', steps, 1, 10_000_000) }),
    ...(learningRate !== undefined && { learningRate: rate('learning-rate', learningRate) }),
    ...(dtype !== undefined && { dtype: oneOf('dtype', dtype, ['f32', 'f16'] as const) }),
    ...(seed !== undefined && { seed: wholeNumber('seed', seed, 0, 2 ** 32 - 1) }),
  };
  return { changes, files, prompt, curve, backend: parseBackend(values), help };
}
