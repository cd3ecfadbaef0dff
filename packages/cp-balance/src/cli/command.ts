import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { WgopsError } from '@wgops/core';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { assignWorkload, SOLVERS, type SolverOptions, strategyOf } from '../assign.js';
import { planToSvg } from '../picture.js';
import { createPlan } from '../plan.js';
import { type ScoreOptions, Workload } from '../workload.js';
import { readInput, usageError } from './input.js';
import { formatCount, LIMITS } from './limits.js';
import { describeNote, report } from './report.js';
import type { ReadOptions } from './table.js';

/** Standard input, unless it is a terminal, then standard output and standard error. */
export interface Streams {
  readonly input?: AsyncIterable<Buffer>;
  print(text: string): void;
  warn(text: string): void;
}

interface Flags extends SolverOptions, ScoreOptions, ReadOptions {
  readonly bytesPerKey?: number;
  readonly json?: string;
  readonly svg?: string;
}

const NAME = 'cp-balance';
const VERSION: string = createRequire(import.meta.url)('../../package.json').version;

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number above zero.');
}

function amount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a number that is not negative.');
}

function fraction(text: string): number {
  const value = text.endsWith('%') ? amount(text.slice(0, -1)) / 100 : amount(text);
  if (value < 1 || text.endsWith('%')) return value;
  throw new InvalidArgumentError(
    `Write ${text}% or ${value / 100} for a percentage, or ${100 * value}% for a multiple.`,
  );
}

const EPILOGUE = `
Examples:
  ${NAME} 20000,3000,9768 --ranks 4
  ${NAME} lengths.csv --ranks 16 --tolerance 2% --json plan.json --svg plan.svg

Limits: ${formatCount(LIMITS.tokens)} tokens and ${formatCount(LIMITS.documents)} documents; ${LIMITS.lengthsBytes / 2 ** 20} MiB of lengths, or a mask of ${LIMITS.maskBytes / 2 ** 20} MiB.`;

function defineCommand({ print, warn }: Streams): Command {
  return new Command(NAME)
    .description('Compare ways to split a packed sequence over context-parallel ranks, and save the plan.')
    .argument(
      '[input...]',
      'document lengths, a JSON, CSV or text file of them, or a saved mask (default: standard input)',
    )
    .option('-r, --ranks <n>', 'number of ranks', count, 8)
    .option('-c, --chunk-size <tokens>', 'tokens in a chunk (default: about 16 chunks a rank)', count)
    .option('--column <name>', 'the column or key with the lengths: a name, a position from 1, or "all"')
    .addOption(
      new Option('--as <reading>', 'what the column holds, where that is in doubt').choices([
        'lengths',
        'offsets',
        'histogram',
      ]),
    )
    .addOption(new Option('--totals <action>', 'what to do with rows that may be summaries').choices(['skip', 'keep']))
    .option('--quotes', 'a field that starts with a quote ends at the next, as in CSV')
    .option('--no-quotes', 'quotes are plain text')
    .option('--bidirectional', 'let tokens see all of their document, not only its past')
    .addOption(new Option('--cost <model>', 'what a load counts').choices(['tiles', 'elements']).default('tiles'))
    .option('--tile-rows <n>', 'query rows in a tile (default: 128)', count)
    .option('--tile-keys <n>', 'keys in a tile (default: 128)', count)
    .addOption(
      new Option(
        '-s, --solver <name>',
        'whose plan to save (default: refined, or trafficAware with its options)',
      ).choices(SOLVERS),
    )
    .option('--tolerance <fraction>', 'the imbalance that trafficAware may spend (default: 2%)', fraction)
    .option('--communication-weight <load>', 'instead, what fetching a chunk costs trafficAware', amount)
    .option(
      '--ranks-per-machine <n>',
      'consecutive ranks that share a machine; trafficAware prefers traffic within one',
      count,
    )
    .option('--bytes-per-key <n>', "the bytes of a token's K and V, to show traffic in bytes", count)
    .option('--json <file>', 'write the plan as JSON; - is standard output')
    .option('--svg <file>', 'draw the mask by rank beside the loads; - is standard output')
    .version(VERSION, '-V, --version', 'print the version')
    .addHelpText('after', EPILOGUE)
    .configureOutput({ writeOut: print, writeErr: warn })
    .exitOverride();
}

function checkOutputs(words: readonly string[], { json, svg }: Flags): void {
  const identify = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));
  const outputs = [json, svg].filter((path) => path !== undefined);
  const paths = outputs.map(identify);
  if (paths[0] !== undefined && paths[0] === paths[1]) throw usageError('--json and --svg need different destinations');
  const flag = outputs.find((path) => path.startsWith('--'));
  if (flag) throw usageError(`--json and --svg take a file name, or - for standard output, but got ${flag}`);
  const input = words.length === 1 && words[0] !== '-' && outputs.length > 0 ? identify(words[0]) : undefined;
  if (input && paths.includes(input)) throw usageError(`writing to ${words[0]} would overwrite the input`);
}

async function compare(words: readonly string[], flags: Flags, streams: Streams): Promise<void> {
  // Here the traffic options shape one row of the table, so they are welcome whichever plan is saved.
  const strategy = strategyOf(NAME, { ...flags, solver: undefined });
  checkOutputs(words, flags);
  const notes = new Map<string, number[]>();
  const input = await readInput(words, streams.input, flags, (action, line) => {
    if (!notes.has(action)) notes.set(action, []);
    if (line !== undefined) notes.get(action)?.push(line);
  });
  for (const [action, lines] of notes) streams.warn(`${NAME}: ${describeNote(action, lines)}\n`);

  const workload = new Workload(NAME, input.mask, flags.ranks, flags);
  const plans = SOLVERS.map((solver) => ({ ...strategy, solver })).map((each) =>
    createPlan(workload, each, assignWorkload(workload, each)),
  );
  const chosen = plans[SOLVERS.indexOf(flags.solver ?? strategy.solver)];

  const save = (path: string, text: string): void => (path === '-' ? streams.print(text) : writeFileSync(path, text));
  const show = flags.json === '-' || flags.svg === '-' ? streams.warn : streams.print;
  show(report(input, plans, chosen, flags));
  if (flags.json !== undefined) save(flags.json, `${JSON.stringify(chosen)}\n`);
  if (flags.svg !== undefined) save(flags.svg, planToSvg(chosen));
}

/** Runs the command on its arguments, and gives its exit status. */
export async function run(args: readonly string[], streams: Streams): Promise<number> {
  try {
    const command = defineCommand(streams).parse(args, { from: 'user' });
    await compare(command.args, command.opts<Flags>(), streams);
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    const { errno = 0, path = 'the input' } = error as NodeJS.ErrnoException;
    const systemReason = getSystemErrorMap().get(errno)?.[1];
    if (systemReason) streams.warn(`${NAME}: ${path}: ${systemReason}\n`);
    else if (error instanceof WgopsError)
      streams.warn(`${error.operator === NAME ? '' : `${NAME}: `}${error.message}\n`);
    else throw error;
    return 1;
  }
}
