// `npm run bench`: times us and the peers, checks every result, and writes JSON.
import { accessSync, constants, existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { listGpus } from '@wgops/cuda';
import { allCases, chooseCases } from './catalogue.js';
import { BACKENDS, type BackendName } from './harness/backends.js';
import { describeRun } from './harness/machine.js';
import { NO_RESULTS, type Results, type Row, type Run, readResults, withRun, writeResults } from './harness/results.js';
import { Rig } from './harness/rig.js';
import { runCases, sidesOf } from './harness/run.js';
import { reportOf } from './page/blocks.js';

const USAGE = `Usage: npm run bench -- [OPTION...] [FILTER...]

A filter is a regular expression for the start of a row's name, such as norm, attention/8K or 'attention/.*/causal$'.
With none, every row runs.

  --list            print the rows' names, and run nothing
  --backend NAME    webgpu or cuda, which may be repeated; by default WebGPU, and CUDA beside it on an NVIDIA GPU
  --out FILE        the results, bench-results.json by default; rows that it has, and that do not run now, are kept
  --jobs N          the most processes in which PyTorch compiles; each takes up to 5 GB of the GPU's memory
  --limit SECONDS   start no row after this long; compiling and checking get 40% of it
  --quick           a smoke test at tiny sizes, as on a software adapter, into bench-smoke.json

PyTorch is timed if python3, or the interpreter that WGOPS_PYTHON names, has it with CUDA.
The exit status is 1 if a row failed or had no time. A missed target does not change it.`;

const OPTIONS = {
  list: { type: 'boolean' },
  backend: { type: 'string', multiple: true },
  out: { type: 'string' },
  jobs: { type: 'string' },
  limit: { type: 'string' },
  quick: { type: 'boolean' },
  help: { type: 'boolean' },
} as const;

const JOBS = Math.min(Math.max(availableParallelism() - 1, 1), 15);

function positive(option: string, text: string | undefined, otherwise: number): number {
  if (text === undefined) return otherwise;
  if (!/^[1-9]\d{0,5}$/.test(text))
    throw new Error(`--${option} must be a whole number from 1 to 999999, got "${text}"`);
  return Number(text);
}

function pickBackends(names: readonly string[] | undefined): BackendName[] {
  const stranger = names?.find((name) => !BACKENDS.some((known) => known === name));
  if (stranger !== undefined) throw new Error(`--backend must be ${BACKENDS.join(' or ')}, got "${stranger}"`);
  return BACKENDS.filter((name) => names?.includes(name) ?? (name === 'webgpu' || listGpus().length > 0));
}

function log(line: string): void {
  console.log(`${(performance.now() / 1000).toFixed(1).padStart(6)} s  ${line}`);
}

/** Gives whether every row ran, and was right. */
async function measure(
  rig: Rig,
  run: Run,
  filters: string[],
  out: string | undefined,
  deadline: number,
): Promise<boolean> {
  const path = out ?? (rig.quick ? 'bench-smoke.json' : 'bench-results.json');
  const old = existsSync(path) ? readResults(path) : NO_RESULTS;
  const names = allCases(rig.quick).map(({ name }) => name);
  const rows: Omit<Row, 'run'>[] = [];
  const addedTo = (results: Results): Results =>
    withRun(results, { ...run, versions: { ...run.versions, ...rig.versions } }, rows, names);
  try {
    addedTo(old);
    accessSync(dirname(path), constants.W_OK);
  } catch (error) {
    throw new Error(`cannot add to ${path}: ${(error as Error).message}. Name another file with --out.`);
  }

  const record = (row: Omit<Row, 'run'>): void => {
    rows.push(row);
    writeResults(path, addedTo(old));
  };
  const cases = chooseCases(filters, rig.quick).filter((one) => sidesOf(one, rig.backends).length > 0);
  const left = await runCases(rig, cases, { deadline, log, record });
  const failed = rows.filter(({ sides }) => Object.values(sides).some((side) => side.failed));
  console.log(`\n${reportOf(addedTo(NO_RESULTS))}\n`);
  log(`${rows.length} rows are in ${path}. ${failed.length} failed, and ${left.length} more had no time.`);
  return failed.length + left.length === 0;
}

async function main(): Promise<void> {
  const { values: options, positionals: filters } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (options.help) return console.log(USAGE);
  if (options.list)
    return console.log(
      chooseCases(filters, false)
        .map(({ name }) => name)
        .join('\n'),
    );
  const deadline = 1000 * positive('limit', options.limit, Number.POSITIVE_INFINITY);
  const jobs = positive('jobs', options.jobs, JOBS);
  const needsGpu = chooseCases(filters, false).some(({ isOnHost }) => !isOnHost);
  const backends = pickBackends(options.backend);
  const run = await describeRun(options.quick ?? false, needsGpu ? backends : []);
  log([run.gpu, run.driver, run.cpu].filter(Boolean).join('; '));
  if (run.smoke) log('This is a smoke test at tiny sizes: the timings mean nothing, and no target is judged.');
  const rig = new Rig(run.smoke, jobs, backends);
  const isWhole = await measure(rig, run, filters, options.out, deadline).finally(() => rig.dispose());
  process.exitCode = isWhole ? 0 : 1;
}

await main().catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
});
