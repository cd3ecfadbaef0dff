import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { root, toolScript } from '../tools/workspace.js';

test('the loss falls while nine tenths of the weights are pruned', () => {
  const command = [toolScript('tsx'), 'examples/pruned-layer.ts'];
  const { status, stdout } = spawnSync(process.execPath, command, { cwd: root, encoding: 'utf8' });
  expect(status).toBe(0);
  const lines = [...stdout.matchAll(/^step \d+ loss (\S+) with (\d+) of 2048 weights$/gm)];
  const [first, last] = [lines[0], lines.at(-1)].map(([, loss, weights]) => ({ loss: +loss, weights: +weights }));
  expect([first.weights, last.weights]).toEqual([2048, 205]);
  expect(last.loss).toBeLessThan(first.loss / 1000);
});
