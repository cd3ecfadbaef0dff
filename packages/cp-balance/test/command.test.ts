import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { masks } from '@wgops/mask';
import { afterAll, describe, expect, test } from 'vitest';
import { planBalance, planFromJSON, planToSvg } from '../src/index.js';
import { command } from './command.js';

const folder = mkdtempSync(join(tmpdir(), 'cp-balance-'));
afterAll(() => rmSync(folder, { recursive: true }));

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
  expect(await command(['--version'])).toEqual({ out: `${version}\n`, err: '', status: 0 });
});

describe('the command', () => {
  const small = ['--ranks', '2', '--chunk-size', '2'];

  test.each([[['11,5']], [['11', '5']], [['11, 5']], [['[11,', '5]']]])('compares the solvers on %j', async (words) => {
    const { out, status } = await command([...words, ...small]);
    expect(status).toBe(0);
    expect(out).toContain('16 tokens in 2 documents, as 8 chunks of 2 on 2 ranks');
    // The second half needs the first half's eight keys, and gives nothing back.
    expect(out).toMatch(/contiguous +16 +1\.2308 +8 +50\.0% +8\n/);
    expect(out).toMatch(/headTail +18 .*\n.*snake.*\n.*greedy +13 .*\n\* refined +13 .*\n.*trafficAware +13 /);
  });

  test('shows the bytes within and across machines, and saves the plan that minds them', async () => {
    const args = ['16', '-r', '4', '-c', '2', '--ranks-per-machine', '2', '--bytes-per-key', '1000', '--json', '-'];
    const { out, err } = await command(args);
    expect(err).toMatch(/bytes moved .* within machines +across machines\n/);
    // Each rank needs the four keys of every rank before it. Two of those six pairs share a machine.
    expect(err).toMatch(/contiguous .* 24,000 +50\.0% +12,000 +8,000 +16,000\n/);
    const plan = planBalance(masks.causalDocument([16]), { ranks: 4, chunkSize: 2, ranksPerMachine: 2 });
    expect(JSON.parse(out)).toEqual(plan.toJSON());
  });

  test('plans a saved mask, and writes the chosen plan and its picture', async () => {
    const mask = masks.document([11, 5]);
    const [input, json, svg] = ['mask.json', 'plan.json', 'plan.svg'].map((name) => join(folder, name));
    writeFileSync(input, JSON.stringify(mask));
    expect((await command([input, ...small, '--solver', 'snake', '--json', json, '--svg', svg])).status).toBe(0);
    const expected = planBalance(mask, { ranks: 2, chunkSize: 2, solver: 'snake' });
    expect(planFromJSON(readFileSync(json, 'utf8'), mask).buckets).toEqual(expected.buckets);
    expect(readFileSync(svg, 'utf8')).toBe(planToSvg(expected));
    expect((await command([input, '--json', input])).err).toMatch(/would overwrite the input/);
  });

  test('keeps standard output for the plan with --json -', async () => {
    const { out, err } = await command([...small, '--bidirectional', '--tolerance', '5%', '--json', '-'], '11\n5\n');
    expect(JSON.parse(out)).toEqual(
      planBalance(masks.document([11, 5]), { ranks: 2, chunkSize: 2, tolerance: 0.05 }).toJSON(),
    );
    expect(err).toContain('* trafficAware');
  });

  test.each([
    [[], /give document lengths or a file/],
    [[join(folder, 'absent.csv')], /absent.csv: no such file/],
    [['8', '--json', join(folder, 'absent', 'plan.json')], /plan.json: no such file/],
    [['300', '2,100', '700'], /"300 2" is ambiguous/],
    [['300;2,100'], /"2,100" is ambiguous/],
    [['5', '700,9'], /"5 700" is ambiguous/],
    [['8', '--ranks', '0'], /whole number above zero/],
    [['8', '--tolerance', '2'], /Write 2% or 0.02/],
    [['8', '--json', '--svg'], /take a file name/],
    [['8', '--rank', '2'], /Did you mean --ranks/],
  ])('refuses %j', async (args, message) => {
    expect(await command(args)).toMatchObject({ status: 1, err: expect.stringMatching(message) });
  });

  test('the executable reads a pipe and sets its exit status', () => {
    const main = fileURLToPath(new URL('../src/cli/main.ts', import.meta.url));
    const root = fileURLToPath(new URL('../../..', import.meta.url));
    const pipe = (input) =>
      spawnSync(process.execPath, ['--import', 'tsx', main], { input, cwd: root, encoding: 'utf8' });
    expect(pipe('300\n700\n')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('1,000 tokens in 2 documents'),
    });
    expect(pipe('300\nx\n')).toMatchObject({
      status: 1,
      stderr: 'cp-balance: line 2: "x" is not a whole number of tokens\n',
    });
  });
});
