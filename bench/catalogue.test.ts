import { expect, test } from 'vitest';
import { allCases, chooseCases } from './catalogue.js';
import { readResults } from './harness/results.js';
import { RESULTS_PATH } from './page/files.js';

const namesOf = (cases) => cases.map(({ name }) => name);

test('names are unique, and the same in a smoke test', () => {
  const names = namesOf(allCases(false));
  expect(new Set(names).size).toBe(names.length);
  expect(namesOf(allCases(true))).toEqual(names);
});

test('the published rows are rows of the benchmark, at its sizes', () => {
  const cases = new Map(allCases(false).map((one) => [one.name, one]));
  const { rows } = readResults(RESULTS_PATH);
  expect(namesOf(rows).filter((name) => !cases.has(name))).toEqual([]);
  // The masks' parameters are fixed, so that figures can be compared from one release to the next.
  for (const { name, facts } of rows.filter((row) => row.name.startsWith('attention/8K/d128'))) {
    expect(cases.get(name).facts(), name).toEqual(facts);
  }
});

test('a filter matches the start of a name, and the ceilings come with any row on the GPU', () => {
  expect(namesOf(chooseCases(['matmul/tr', 'attention/8K/.*/causal$'], false))).toEqual([
    'ceiling/memory',
    'ceiling/multiply-add',
    'attention/8K/d128/causal',
    'attention/8K/d64/causal',
    'matmul/transposeB',
    'matmul/transposeA',
  ]);
  expect(namesOf(chooseCases(['balance/time'], false))).toEqual(['balance/time']);
});

test('a filter that matches nothing is an error', () => {
  expect(() => chooseCases(['norm', 'causal'], false)).toThrow(`no row's name starts with "causal"`);
  expect(() => chooseCases(['a)|(b'], false)).toThrow('Invalid regular expression');
});
