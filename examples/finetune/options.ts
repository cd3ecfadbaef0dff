// The command line.
import { parseArgs } from 'node:util';
import { BACKEND_OPTIONS, type BackendName, parseBackend } from '../start/backend.js';
import { numberFrom, oneOf, rate, wholeNumber } from '../start/flags.js';
import type { Recipe } from './tuner.js';

export const USAGE = `Usage: npm run finetune -- [OPTION...] [MODEL_FOLDER DATA.jsonl]

Fine-tunes a Hugging Face model of the Llama, Qwen 2 or 3, or Gemma 2 family: by DPO if the data has chosen and
rejected answers, and otherwise by SFT. With no arguments, it makes a tiny model and data to train it on.

  --out FOLDER       where the result goes; finetuned by default. It must be new or empty.
  --resume           go on from the state in that folder
  --lora RANK        train adapters of this rank on every projection, and not the model
  --lora-alpha X     they count for X / RANK; twice the rank by default
  --tokens N         the most tokens in one packed sequence; 4096 by default
  --accumulate N     the packed sequences in a step, over all ranks; by default one for each replica
  --recompute        save memory by running each layer again in the backward pass
  --epochs N         1 by default
  --steps N          stop after step N, in whichever epoch
  --learning-rate X  for SFT 2e-5, or 2e-4 with --lora; for DPO a twentieth of that
  --warmup N         the steps over which the rate rises; 10 by default
  --decay            then let it fall in a line to 0; by default it stays
  --clip X           the most that the gradient's norm may be; 1 by default, and 0 for no limit
  --weight-decay X   of the matrices; 0 by default
  --beta X           DPO's; 0.1 by default
  --held-out X       the share of the lines that is never trained on; 0.05 by default, of at most 500 lines
  --save-every N     measure the held-out loss and save, every N steps and at the end; 200 by default
  --dtype NAME       bf16, the default, or f32
  --seed N           decides the order of the samples and the first adapters; 0 by default
  --backend NAME     cuda, webgpu or cpu; by default, the first of them that works here

Under mpiexec or srun, the ranks train one model.

  --context-parallel N  the ranks in a replica, which split each sequence between them; 1 by default
  --share-gpus          let several ranks use one GPU`;

const text = { type: 'string' } as const;
const OPTIONS = {
  ...{ out: text, lora: text, 'lora-alpha': text, tokens: text, accumulate: text, epochs: text, steps: text },
  ...{ 'learning-rate': text, warmup: text, clip: text, 'weight-decay': text, beta: text, 'held-out': text },
  ...{ 'save-every': text, dtype: text, seed: text, 'context-parallel': text },
  'share-gpus': { type: 'boolean', default: false },
  resume: { type: 'boolean', default: false },
  recompute: { type: 'boolean', default: false },
  decay: { type: 'boolean', default: false },
  ...BACKEND_OPTIONS,
  help: { type: 'boolean', short: 'h', default: false },
} as const;

/** What the tiny model takes in place of the usual defaults. */
const TINY = { tokens: '512', steps: '200', 'learning-rate': '5e-3', 'save-every': '50' };
const MOST = 2 ** 24;

export interface Options extends Omit<Recipe, 'method'> {
  /** Absent for the tiny model. */
  readonly inputs?: { readonly model: string; readonly data: string };
  readonly out?: string;
  readonly resume: boolean;
  readonly lora?: { readonly rank: number; readonly alpha: number };
  readonly tokens: number;
  readonly accumulate?: number;
  readonly contextParallel: number;
  readonly shareGpus: boolean;
  readonly epochs: number;
  readonly steps?: number;
  readonly learningRate?: number;
  readonly warmup: number;
  readonly decay: boolean;
  readonly heldOut?: number;
  readonly saveEvery: number;
  readonly seed: number;
  readonly backend?: BackendName;
  readonly help: boolean;
}

export function parseOptions(args: string[]): Options {
  const { values: given, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [model, data] = positionals;
  if (![0, 2].includes(positionals.length))
    throw new Error('give a model folder and a data file, or neither; see --help');
  if (given.steps && given.epochs) throw new Error('give --steps or --epochs, and not both');
  if (given['lora-alpha'] && !given.lora) throw new Error('--lora-alpha needs --lora');
  const values = model ? given : { ...TINY, ...(given.epochs && { steps: undefined }), ...given };
  const optional = <T>(flag: keyof typeof values, read: (flag: string, text: string) => T): T | undefined =>
    values[flag] === undefined ? undefined : read(flag, `${values[flag]}`);
  const whole = (flag: keyof typeof values, min = 1, max = MOST): number | undefined =>
    optional(flag, (_, own) => wholeNumber(flag, own, min, max));
  const number = (flag: keyof typeof values, min: number, max: number): number | undefined =>
    optional(flag, (_, own) => numberFrom(flag, own, min, max));
  const rank = whole('lora', 1, 4096);
  return {
    inputs: model ? { model, data } : undefined,
    out: values.out,
    resume: values.resume,
    lora: rank === undefined ? undefined : { rank, alpha: number('lora-alpha', 0.001, 65_536) ?? 2 * rank },
    tokens: whole('tokens', 2) ?? 4096,
    accumulate: whole('accumulate'),
    contextParallel: whole('context-parallel') ?? 1,
    shareGpus: values['share-gpus'],
    recompute: values.recompute,
    epochs: whole('epochs', 1, 10_000) ?? 1,
    steps: whole('steps'),
    learningRate: optional('learning-rate', rate),
    warmup: whole('warmup', 0) ?? 10,
    decay: values.decay,
    clip: number('clip', 0, 1e6) ?? 1,
    weightDecay: number('weight-decay', 0, 1) ?? 0,
    beta: number('beta', 0.001, 100) ?? 0.1,
    heldOut: number('held-out', 0, 0.5),
    saveEvery: whole('save-every') ?? 200,
    dtype: oneOf('dtype', values.dtype ?? 'bf16', ['bf16', 'f32'] as const),
    seed: whole('seed', 0, 2 ** 32 - 1) ?? 0,
    backend: parseBackend(values),
    help: values.help,
  };
}
