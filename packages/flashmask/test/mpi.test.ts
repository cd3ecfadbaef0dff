import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { deserialize } from 'node:v8';
import { contextForTests, temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { build } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { runWithMpi } from '../src/mpi/index.js';
import { abiOf } from '../src/mpi/library.js';
import { problemsWith, RANKS, scenariosForProcesses, solveOnOneDevice } from './scenarios.js';

const { WGOPS_MPIEXEC: mpiexec, WGOPS_MPI_STANDARD_LIBRARY: standardLibrary } = process.env;
if (!mpiexec) throw new Error('These tests need MPICH, which `npm test` sets up.');

/** Shared memory and the loopback interface only, whichever network layer this MPICH has. */
const LOOPBACK = { UCX_TLS: 'self,sm', UCX_NET_DEVICES: 'lo', FI_TCP_IFACE: 'lo', FI_SOCKETS_IFACE: 'lo' };

/** Milliseconds until a job counts as hung. Four processes may be compiling shaders on one busy core. */
const PATIENCE = 300_000;

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const folder = temporaryFolder();
const script = join(folder, 'mpi-rank.mjs');

// Bundled once, which spares every process the compiling of TypeScript.
beforeAll(async () => {
  symlinkSync(pathOf('../../../node_modules'), join(folder, 'node_modules'));
  const entryPoints = [pathOf('mpi-rank.ts')];
  const external = ['koffi', 'webgpu'];
  await build({ entryPoints, outfile: script, bundle: true, platform: 'node', format: 'esm', external });
});

/** Runs a job to its end, under mpiexec unless `ranks` is 0. A job that hangs fails the test. */
function launch(ranks, program, argument = '', variables = {}) {
  const results = mkdtempSync(join(folder, 'job-'));
  const launcher = ranks > 0 ? [mpiexec, '-localhost', '127.0.0.1', '-n', String(ranks)] : [];
  const [command, ...args] = [...launcher, process.execPath, script, program, results, argument];
  const env = { ...process.env, ...LOOPBACK, ...variables };
  const { status, stdout, stderr, error } = spawnSync(command, args, { env, encoding: 'utf8', timeout: PATIENCE });
  expect(error).toBeUndefined();
  return { status, output: stdout + stderr, results };
}

/** Each rank's result, from a job that must succeed. */
function resultsOf(ranks, ...rest) {
  const { status, output, results } = launch(ranks, ...rest);
  expect(status, output).toBe(0);
  return Array.from({ length: ranks || 1 }, (_, rank) => deserialize(readFileSync(join(results, String(rank)))));
}

/** The libraries to test, each with the variables that choose it. */
const LIBRARIES = [
  ['MPICH', {}],
  ...(standardLibrary ? [['the standard ABI', { WGOPS_MPI_LIBRARY: standardLibrary }]] : []),
];

const cpu = await contextForTests('cpu');

describe.each([
  ['webgpu', ...LIBRARIES[0]],
  ['cpu', ...LIBRARIES.at(-1)],
])('attention in four processes, on %s through %s', (backend, _, variables) => {
  const scenarios = scenariosForProcesses(backend);
  let ranks = [];
  beforeAll(() => {
    ranks = resultsOf(RANKS, 'attend', backend, variables);
  }, 2 * PATIENCE);

  test.each(scenarios)('equals one device, and moves the planned bytes: $name', async (scenario) => {
    const reports = ranks.map(({ reports }) => reports[scenarios.indexOf(scenario)]);
    expect(problemsWith(scenario, reports, await solveOnOneDevice(cpu, scenario))).toEqual([]);
  });

  test('leaks nothing', () => expect(ranks.map(({ leaked }) => leaked)).toEqual([0, 0, 0, 0]));
});

test('processes that disagree on the plan end the job', () => {
  const { status, output } = launch(RANKS, 'disagree');
  expect(output).toMatch(/the ranks disagree on the plan: \w{16} on ranks 0, 1, 3; \w{16} on rank 2/);
  expect(status).toBeGreaterThan(0);
});

describe('messages', () => {
  test.each([...LIBRARIES, ['the library beside the launcher', { WGOPS_MPI_LIBRARY: '', PATH: folder }]])(
    'arrive in order through %s',
    (_, variables) => {
      const from = ['|||', '1|11|21|31', '2,3|12,13|22,23|32,33', '3,4,5|13,14,15|23,24,25|33,34,35'];
      const again = 'runWithMpi: a process can start MPI only once';
      expect(resultsOf(4, 'trade', '', variables)).toEqual(
        from.map((first, rank) => ({ rank, size: 4, rounds: [first, from[3 - rank]], again })),
      );
    },
  );

  test('of more than 2³¹ bytes arrive whole', () => {
    expect(resultsOf(2, 'large')[1]).toEqual({ length: 2 ** 31 + 5, marks: [1, 2, 3, 4, 5, 6] });
  });
});

test.each([
  ['throws', /rank 2 of 4 failed: Error: boom/],
  ['returns', /rank 2 has returned/],
  ['exits', /rank 2 of 4 exited with code 0 before its program returned/],
  ['stalls', /rank 2 of 4 exited .* before its program returned/],
  ['is killed', /BAD TERMINATION/],
  ['leaves a rejection unhandled', /rank 2 of 4 failed: Error: stray/],
  ['never starts', /not all ranks called runWithMpi within startTimeout \(1 s\)/],
])('the job ends when a rank %s', (failure, message) => {
  const { status, output } = launch(4, 'fail', failure);
  expect(output).toMatch(message);
  expect(status).toBeGreaterThan(0);
});

describe('starting', () => {
  test('without a launcher, a process is the only rank', () => {
    expect(resultsOf(0, 'trade')).toMatchObject([{ rank: 0, size: 1 }]);
  });

  test.runIf(process.platform === 'linux')("survives a C heap that cannot grow, which UCX's hooks would cut", () => {
    expect(resultsOf(0, 'trade', 'with a full heap')).toMatchObject([{ rank: 0, size: 1 }]);
  });

  test("under another MPI's launcher is refused", () => {
    const { status, output } = launch(0, 'trade', '', { OMPI_COMM_WORLD_SIZE: '4' });
    expect(output).toMatch(/4 processes were launched, but .* sees one/);
    expect(status).toBe(1);
  });

  test('another MPI is refused by name', () => {
    const openMpi = 'Open MPI v5.0.11, package: Open MPI Distribution, ident: 5.0.11\0';
    const refusal = (message) => wgopsError('BACKEND_UNAVAILABLE', message);
    expect(() => abiOf('libmpi.so', openMpi, 0)).toThrow(refusal(/libmpi.so is Open MPI v5.0.11, and only MPICH/));
    expect(() => abiOf('libmpi.so', 'MPICH Version:\t9.0\nMore', 2)).toThrow(refusal(/is MPICH Version: 9.0, and/));
    expect(abiOf('libmpi_abi.so', openMpi, 1)).toBe('standard');
  });

  test('a library that is missing, or is not MPI, is named', async () => {
    const start = (library) => expect(runWithMpi(() => {}, { library })).rejects;
    await start(join(folder, 'nothing.so')).toEqual(wgopsError('BACKEND_UNAVAILABLE', /could not load .*nothing.so/));
    const libm = process.platform === 'darwin' ? 'libm.dylib' : 'libm.so.6';
    await start(libm).toEqual(wgopsError('BACKEND_UNAVAILABLE', /libm\S+ is not an MPI library/));
    await start(12).toEqual(wgopsError('INVALID_ARGUMENT', /library must be a path/));
  });
});
