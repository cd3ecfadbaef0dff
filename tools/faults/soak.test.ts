import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { root } from '../workspace.js';

const PATIENCE = 600_000;

test('10,000 mixed calls leave live memory where it began, and the process exits by itself', {
  timeout: PATIENCE,
}, () => {
  const script = fileURLToPath(new URL('soak.ts', import.meta.url));
  const options = { cwd: root, encoding: 'utf8', timeout: PATIENCE } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', 'tsx', script], options);
  expect(status, stderr).toBe(0);
  // Drivers print to standard output too.
  const report = JSON.parse(stdout.split('\n').findLast((line) => line.startsWith('{')));
  expect(report.results + report.refusals).toBe(10_000);
  expect(report.results).toBeGreaterThan(7500);
  expect(report.refusals).toBeGreaterThan(500);
  expect(report.checked).toBeGreaterThan(500);
  expect(report.after).toBe(report.before);
  // Neither the cache nor the pool grew with the calls.
  expect(report.cachedBytes).toBeLessThan(2 ** 16);
  expect(report.reservedBytes).toBeLessThan(2 ** 23);
});
