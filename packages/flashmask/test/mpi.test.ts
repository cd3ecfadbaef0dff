import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { deserialize } from 'node:v8';
import { contextForTests, temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { build } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { runWithMpi } from '../src/mpi/index.js';
import { problemsWith, RANKS, scenariosForProcesses, solveOnOneDevice } from './scenarios.js';

const {
  WGOPS_MPIEXEC: mpiexec,
  WGOPS_MPI_STANDARD_LIBRARY: standardLibrary,
  WGOPS_OPEN_MPIEXEC: openMpiexec,
} = process.env;
if (!mpiexec) throw new Error('These tests need MPICH, which `npm test` sets up.');

/** Shared memory and the loopback interface only, whichever network layer this MPICH has. */
const LOOPBACK = { UCX_TLS: 'self,sm', UCX_NET_DEVICES: 'lo', FI_TCP_IFACE: 'lo', FI_SOCKETS_IFACE: 'lo' };

/** Open MPI finds its library by itself. Ranks talk through shared memory, and reach their launcher on 127.0.0.1. */
const OPEN_MPI = {
  WGOPS_MPI_LIBRARY: '',
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_pml: 'ob1',
  OMPI_MCA_btl: 'self,sm',
};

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
  const start =
    variables === OPEN_MPI
      ? [openMpiexec, '--host', `localhost:${ranks}`, '--oversubscribe', '--bind-to', 'none']
      : [mpiexec, '-localhost', '127.0.0.1'];
  const launcher = ranks > 0 ? [...start, '-n', String(ranks)] : [];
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

test('groups make their own calls, and then meet again', () => {
  expect(resultsOf(4, 'groups')).toEqual([3, 16, 3, 16].map((own) => [own, 38]));
});

test.each([
  ['throws', /rank 1 of 2 failed: Error: boom/],
  ['is killed', /BAD TERMINATION/],
])('the job ends when a rank %s in the middle of a collective', (failure, message) => {
  expect(launch(2, 'interrupt', failure)).toMatchObject({
    status: expect.toSatisfy((code) => code > 0),
    output: expect.stringMatching(message),
  });
});

// CI must have it, so there these fail without it.
describe.runIf(openMpiexec || process.env.CI)('under Open MPI', () => {
  test('attention in two processes equals one device', async () => {
    const ranks = resultsOf(2, 'attend', 'cpu', OPEN_MPI);
    for (const [at, scenario] of scenariosForProcesses('cpu', 2).entries()) {
      const reports = ranks.map(({ reports }) => reports[at]);
      expect(problemsWith(scenario, reports, await solveOnOneDevice(cpu, scenario))).toEqual([]);
    }
  });

  test('groups make their own calls', () => {
    expect(resultsOf(2, 'groups', '', OPEN_MPI)).toEqual([1, 2].map((own) => [own, 3]));
  });

  test.each([
    ['throws', /rank 1 of 2 failed: Error: boom/],
    ['is killed', /rank 1 .*signal 9/s],
  ])('the job ends when a rank %s in the middle of a collective', (failure, message) => {
    const { status, output } = launch(2, 'interrupt', failure, OPEN_MPI);
    expect(output).toMatch(message);
    expect(status).toBeGreaterThan(0);
  });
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

  /** A library that says what it is, and whose `MPI_Init_thread` fails with code 7. */
  function imitation(name, rest) {
    const path = join(folder, `${name}.so`);
    const stubs = ['Isend', 'Irecv', 'Test', 'Abort', 'Finalize', 'Init_thread'].map(
      (call) => `int MPI_${call}() { return 7; }`,
    );
    const version = `int MPI_Get_library_version(char *text) { __builtin_strcpy(text, "${name}, built today"); return 0; }`;
    const input = `extern "C" { ${version} ${stubs.join(' ')} ${rest} }`;
    execFileSync(process.env.CXX || 'c++', ['-shared', '-fPIC', '-x', 'c++', '-', '-o', path], { input });
    return launch(0, 'trade', '', { WGOPS_MPI_LIBRARY: path }).output;
  }

  test('a library is known by its ABI, and not by its name', () => {
    expect(imitation('Vendor MPI', 'int MPIR_Dup_fn() { return 0; }')).toMatch(
      /MPI_Init_thread: it failed with error code 7/,
    );
    expect(imitation('MPICH 1', '')).toMatch(/is MPICH 1, whose ABI is not MPICH's, Open MPI's or/);
    const later = 'int MPIR_Dup_fn() { return 0; } int MPI_Abi_get_version(int *major) { *major = 2; return 0; }';
    expect(imitation('MPICH 9', later)).toMatch(/is MPICH 9, whose ABI is not/);
  });

  test('a library that is missing, or is not MPI, is named', async () => {
    const start = (library) => expect(runWithMpi(() => {}, { library })).rejects;
    await start(join(folder, 'nothing.so')).toEqual(wgopsError('BACKEND_UNAVAILABLE', /could not load .*nothing.so/));
    const libm = process.platform === 'darwin' ? 'libm.dylib' : 'libm.so.6';
    await start(libm).toEqual(wgopsError('BACKEND_UNAVAILABLE', /libm\S+ is not an MPI library/));
    await start(12).toEqual(wgopsError('INVALID_ARGUMENT', /library must be a path/));
  });
});
