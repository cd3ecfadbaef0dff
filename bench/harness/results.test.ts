import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { NO_RESULTS, parseResults, readResults, withRun, writeResults } from './results.js';

const NAMES = ['a', 'b', 'c'];
const runOn = (date, more = {}) => ({ date, smoke: false, cpu: 'a CPU', gpu: 'a GPU', versions: {}, ...more });
const row = (name, call) => ({ name, facts: { size: 1 }, sides: { wgops: { figures: { call } } } });
const FIRST = withRun(NO_RESULTS, runOn('first'), [row('c', 1), row('b', 2)], NAMES);

const summary = ({ runs, rows }) =>
  rows.map(({ name, run, sides }) => [name, runs[run].date, sides.wgops.figures.call]);

test('a partial run replaces its own rows, and each row keeps its run', () => {
  expect(summary(withRun(FIRST, runOn('second'), [row('c', 3), row('a', 4)], NAMES))).toEqual([
    ['a', 'second', 4],
    ['b', 'first', 2],
    ['c', 'second', 3],
  ]);
});

test('a run with no rows left is dropped, and so is a row that the benchmark no longer has', () => {
  const results = withRun(FIRST, runOn('second'), [row('b', 3)], ['b']);
  expect(results.runs).toHaveLength(1);
  expect(summary(results)).toEqual([['b', 'second', 3]]);
});

test("another GPU's timings and a smoke test's are refused, but not a run on the host", () => {
  expect(() => withRun(FIRST, runOn('second', { gpu: 'another' }), [], NAMES)).toThrow('on a GPU, and this is another');
  expect(() => withRun(FIRST, runOn('second', { smoke: true }), [], NAMES)).toThrow('real timings');
  expect(withRun(FIRST, runOn('second', { gpu: undefined }), [row('a', 1)], NAMES).rows).toHaveLength(3);
});

test('a file is read as it was written, and no draft is left', () => {
  const folder = mkdtempSync(join(tmpdir(), 'wgops-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeResults(join(folder, 'results.json'), FIRST);
  expect(readResults(join(folder, 'results.json'))).toEqual(FIRST);
  expect(readdirSync(folder)).toEqual(['results.json']);
});

test('a file of version 1 opens', () => {
  expect(parseResults(JSON.stringify({ format: 'wgops-benchmark', version: 1, ...FIRST }))).toEqual(FIRST);
});

test.each([
  [{ format: 'other' }, '"format"'],
  [{ version: 3 }, 'version 3'],
  [{ runs: [{}] }, '"runs"'],
  [{ rows: null }, '"rows"'],
  [{ rows: [FIRST.rows[0], { ...FIRST.rows[0], run: 1 }] }, 'row 2'],
  [{ rows: [{ ...row('a', null), run: 0 }] }, 'row 1'],
])('a file with %j is refused', (change, message) => {
  const text = JSON.stringify({ format: 'wgops-benchmark', version: 1, ...FIRST, ...change });
  expect(() => parseResults(text)).toThrow(message);
});
