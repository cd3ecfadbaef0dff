// A harness that cannot fail proves nothing, so these tests give it faults to find.
import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { addOperator } from '@wgops/core/kernel';
import { compare, integers, normals, problemsOf, roundTo, runCase } from '@wgops/testing';
import { openTargets } from '@wgops/testing/targets';
import { temporaryFolder } from '@wgops/testing/vitest';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { addSuite } from '../../packages/core/conformance/add.js';
import { root } from '../workspace.js';

const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

describe('comparing', () => {
  test('the error is a ratio of norms, and a failure points at the worst element', () => {
    const expected = { values: [0, 3, 4, 0, -INF, NAN], shape: [3, 2] };
    const actual = [0, 3, 4.5, 0, -INF, NAN];
    expect(compare(actual, { ...expected, tolerance: 0.1 })).toEqual({ error: 0.1 });
    expect(compare(actual, { ...expected, tolerance: 0.09 }).problem).toContain('[1, 0] is 4.5, not 4');
  });

  test.each([
    [[NAN], [1]],
    [[1], [NAN]],
    [[-1e38], [-INF]],
    [[INF], [-INF]],
    [[1e-30], [0]],
    [[], [1]],
  ])('%o never passes for %o', (actual, values) => {
    expect(compare(actual, { values, tolerance: 1 }).problem).toBeDefined();
  });
});

describe('running', async () => {
  const targets = await openTargets(['cpu']);
  const one = (context) => context.tensor([1], [1]);
  const expected = { out: { values: [1], shape: [1], dtype: 'f32' } };

  test.each([
    [/is 0, not 1/, (context) => ({ out: context.zeros([1]) })],
    [/is f16\[1\], not f32\[1\]/, (context) => ({ out: context.tensor([1], [1], 'f16') })],
    [/out is missing/, () => ({})],
    [/4 bytes leaked/, (context) => ({ out: context.keep(one(context)) })],
    [/no luck/, () => Promise.reject(new Error('no luck'))],
  ])('reports %s', async (problem, run) => {
    const suite = { operator: addOperator, prepare: () => ({ expected, run }) };
    expect(problemsOf(await runCase(suite, { dtype: 'f32' }, targets))).toEqual([expect.stringMatching(problem)]);
  });
});

describe('random inputs', () => {
  test('normal samples have the moments of the distribution, and no relation to their neighbours or other seeds', () => {
    const [samples, others] = [0, 1].map((seed) => normals(200_000, seed));
    const mean = (term) => samples.reduce((sum, value, at) => sum + term(value, at), 0) / samples.length;
    const gaps = [
      mean((x) => x),
      mean((x) => x ** 2) - 1,
      (mean((x) => x ** 4) - 3) / 10,
      mean((x, at) => x * samples.at(at - 1)),
      mean((x, at) => x * others[at]),
    ];
    expect(Math.max(...gaps.map(Math.abs))).toBeLessThan(0.015);
    expect(normals(9, 0)).toEqual(samples.slice(0, 9));
  });

  test('rounding agrees with the language on f32, and integers reach both ends', () => {
    const values = integers(999, 0, -160, 130).map((exponent, at) => Math.sin(at) * 2 ** exponent);
    expect(values.map((value) => roundTo('f32', value))).toEqual(values.map(Math.fround));
    expect(new Set(integers(99, 0, -1, 1))).toEqual(new Set([-1, 0, 1]));
  });
});

describe('the script, as one file', () => {
  const folder = temporaryFolder();
  const script = join(folder, 'bundles/conformance.mjs');
  const run = (args, env) =>
    spawnSync(process.execPath, [script, ...args], { env: { ...process.env, ...env }, encoding: 'utf8' });

  beforeAll(() => {
    const options = { bundle: true, platform: 'node', format: 'esm', external: ['webgpu'] };
    buildSync({ ...options, entryPoints: [join(root, 'tools/conformance.ts')], outfile: script });
    for (const name of ['node_modules', 'packages']) symlinkSync(join(root, name), join(folder, name), 'junction');
  });

  test('runs the cases that its filters pick', () => {
    const { status, stdout } = run(['--suite', 'add', '--case', 'rank 0 .i32', '--variant', 'portable']);
    expect(stdout).toMatch(/webgpu\/portable exact \| default-limits\/portable exact\n\n2 passed and 0 failed/);
    expect(status).toBe(0);
  });

  test('runs each case once when it shares them out among processes', () => {
    const { status, stdout } = run(['--suite', 'add', '--target', 'cpu', '--jobs', '3']);
    expect(stdout).toContain(`\n${addSuite.cases.length} passed and 0 failed`);
    expect(status).toBe(0);
  });

  test('fails if its filters pick none', () => {
    expect(run(['--target', 'cpu', '--case', 'no such title'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('no case'),
    });
    expect(run(['--suite', 'add', '--suite', 'ad'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('no suite "ad"'),
    });
  });

  // Only on Linux does hiding the Vulkan drivers leave no adapter.
  test.runIf(process.platform === 'linux')('fails with no adapter', () => {
    const none = join(folder, 'none.json');
    const result = run([], { VK_DRIVER_FILES: none, VK_ICD_FILENAMES: none });
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('no adapter') });
  });
});
