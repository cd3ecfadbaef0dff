import { readFileSync } from 'node:fs';
import { addOperator, sumToOperator } from '@wgops/core/kernel';
import { titleOf } from '@wgops/testing';
import { contextForTests, temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { expect, onTestFinished, test } from 'vitest';
import { findOperators, missingGradientKernels, operatorsUnder } from './operators.js';
import { SUITES } from './suites.js';
import { SUPPORT_FILE, supportPage } from './support.js';

const operators = (await findOperators()).map(({ operator }) => operator);
const plainContext = await contextForTests('default-limits');
const folder = temporaryFolder();

test('the walk finds the very operators that the cases run', () => {
  expect(SUITES.filter(({ operator }) => !operators.includes(operator)).map(({ name }) => name)).toEqual([]);
});

test("every operator is exported at its package's ./kernel, so that a back end from outside can run it", async () => {
  for (const { packageName, operator } of await findOperators()) {
    expect(Object.values(await import(`${packageName}/kernel`)), operator.name).toContain(operator);
  }
});

test('the walk refuses an operator that it cannot reach', async () => {
  writeFiles(folder, {
    'deep/hidden.ts': 'class Operator {}\nconst hidden = new Operator();\nexport const use = () => hidden;',
  });
  await expect(operatorsUnder(folder)).rejects.toThrow(/hidden.ts must export/);
});

test("every forward kernel has its gradient's kernels for the same key", () => {
  expect(operators.flatMap(missingGradientKernels)).toEqual([]);
});

test.each([
  ['host/f32/dense', { backend: 'host', dtypes: ['f32'] }],
  ['host/bf16/dense', { backend: 'host', dtypes: ['bf16', 'i32'] }],
  ['cpu/f32/coo', { backend: 'cpu', dtypes: ['f32'], layout: 'coo' }],
])('that check fires for a lone kernel for %s, until its gradient has one', (key, kernel) => {
  onTestFinished(addOperator.register(kernel));
  expect(missingGradientKernels(addOperator)).toEqual([expect.stringContaining(`${key}, but sumTo`)]);
  onTestFinished(sumToOperator.register(kernel));
  expect(missingGradientKernels(addOperator)).toEqual([]);
});

test('no two suites have one name', () => {
  const names = SUITES.map(({ name }) => name);
  expect(names.filter((name, at) => names.indexOf(name) < at)).toEqual([]);
});

test.each(SUITES)(
  'the cases of $name have distinct titles, and cover every dtype that it has a kernel for',
  (suite) => {
    const titles = suite.cases.map(titleOf);
    expect(titles.filter((title, at) => titles.indexOf(title) < at)).toEqual([]);
    expect(new Set(suite.cases.map(({ dtype }) => dtype))).toEqual(
      new Set(suite.operator.registered.flatMap(({ dtypes }) => dtypes)),
    );
  },
);

test('docs/support.md is current; `npm run conformance -- --support` rewrites it', async () => {
  expect(readFileSync(SUPPORT_FILE, 'utf8')).toBe(await supportPage(plainContext));
});
