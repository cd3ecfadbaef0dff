import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { root } from './workspace.js';

const BUSY_SCRIPT = `
const alive = setTimeout(() => {}, 30_000);
for (const name of ['SIGINT', 'SIGTERM']) {
  process.on(name, () => {
    console.log('saved');
    process.exitCode = 3;
    clearTimeout(alive);
  });
}
console.log('working');
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);`;

const folder = temporaryFolder();

test.each([
  ['Ctrl-C', (pid) => process.kill(-pid, 'SIGINT')],
  ['SIGTERM', (pid) => process.kill(pid, 'SIGTERM')],
])('after %s, a busy script ends by itself, and its status is passed on', async (name, interrupt) => {
  const clone = join(folder, name);
  cpSync(join(root, 'tools/bootstrap.mjs'), join(clone, 'tools/bootstrap.mjs'));
  symlinkSync(join(root, 'node_modules'), join(clone, 'node_modules'));
  writeFileSync(join(clone, 'package.json'), JSON.stringify({ scripts: { build: 'exit 0' } }));
  writeFileSync(join(clone, 'tsconfig.json'), '{}');
  writeFileSync(join(clone, 'busy.ts'), BUSY_SCRIPT);

  const child = spawn(process.execPath, [join(clone, 'tools/bootstrap.mjs'), 'busy.ts'], { detached: true });
  let stdout = '';
  child.stdout.once('data', () => interrupt(child.pid));
  child.stdout.on('data', (text) => {
    stdout += text;
  });
  const [status] = await once(child, 'close');
  expect({ status, stdout }).toEqual({ status: 3, stdout: 'working\nsaved\n' });
});
