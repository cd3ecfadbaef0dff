import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { add, createContext } from '@wgops/core';
import { temporaryFolder } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { root, toolScript } from '../tools/workspace.js';
import { checkStep } from './start/check.js';
import { layerFor } from './start/sizing.js';
import { runStep } from './start/step.js';
import { pack, readDocuments } from './start/text.js';

const folder = temporaryFolder();
const encode = (text) => new TextEncoder().encode(text);

function file(name, contents) {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

function start(args, env = {}) {
  const command = [toolScript('tsx'), 'examples/start.ts', ...args];
  return spawnSync(process.execPath, command, { cwd: root, env: { ...process.env, ...env }, encoding: 'utf8' });
}

describe('the command', () => {
  test("runs the repository's Markdown on WebGPU", () => {
    const { status, stdout } = start(['--backend', 'webgpu']);
    expect(stdout).toMatch(/^adapter .*on the WebGPU back end$/m);
    expect(stdout).toMatch(/^variant +(matrix|portable)$/m);
    expect(stdout).toMatch(/tokens in \d\d+ documents.*% skipped.*ms backward.*MiB at the peak.*check +passed/s);
    expect(status).toBe(0);
  });

  // Only on Linux does hiding the Vulkan drivers leave no adapter.
  test.runIf(process.platform === 'linux')('with no adapter, runs the files given on the CPU and says so', () => {
    const files = [file('a.txt', 'to be or not to.'.repeat(16)), file('b.txt', 'that is it'.repeat(10))];
    const none = join(folder, 'none.json');
    const { status, stdout, stderr } = start(files, {
      VK_DRIVER_FILES: none,
      VK_ICD_FILENAMES: none,
      WGOPS_CUDA_DRIVER: none,
    });
    expect(stderr).toContain('using the CPU back end');
    expect(stdout).toMatch(/CPU back end.*356 byte tokens in 2 documents\n.*55.6% skipped \(5 of 9\).*check +passed/s);
    expect(status).toBe(0);
  });

  test.each([
    [['missing.txt'], 'wgops: cannot read missing.txt: there is no such file\n'],
    [['--backend', 'metal'], 'wgops: --backend must be one of cuda, webgpu, cpu, got "metal"\n'],
    [['--tokens', '1e9'], 'wgops: --tokens must be a whole number from 1 to 65536, got "1e9"\n'],
  ])('refuses %j in one line', (args, stderr) => {
    expect(start(args)).toMatchObject({ status: 2, stdout: '', stderr });
  });
});

describe('reading', () => {
  const text = 'Café “au lait”\n\n5 €';

  test.each([
    ['UTF-8', `${text}\n`],
    ['a byte-order mark and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`],
    ['decomposed accents', text.normalize('NFD')],
  ])('%s gives the same tokens', async (_, contents) => {
    expect(await readDocuments([file('text', contents), file('blank', ' \n')])).toEqual([encode(text)]);
  });

  test.each([
    ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['Windows-1251', Buffer.from('\xcf\xf0\xe8\xe2\xe5\xf2', 'latin1')],
    ['an image', Buffer.from([66, 77, 0, 0])],
  ])('%s is refused by name', async (_, contents) => {
    await expect(readDocuments([file('other', contents)])).rejects.toThrow(/other: it is not UTF-8 text; save it as/);
  });

  test('a long file is cut, even in the middle of a character', async () => {
    const [tokens] = await readDocuments([file('long', '€'.repeat(100_000))]);
    expect(new TextDecoder().decode(tokens)).toBe('€'.repeat(87_381));
  });

  test('what has no text is refused by name', async () => {
    await expect(readDocuments([file('empty', '')])).rejects.toThrow(/no text in .*empty/);
    await expect(readDocuments([folder])).rejects.toThrow(/is a folder/);
  });
});

test('packing takes the same share of each document', () => {
  const documents = ['abcdefgh', 'x', 'ijkl', 'mno'].map(encode);
  expect(pack(documents, 4)).toEqual({ tokens: encode('abim'), lengths: [2, 1, 1] });
  expect(pack(documents, 99).lengths).toEqual([8, 1, 4, 3]);
});

test('the check notices a wrong gradient', async () => {
  const context = await createContext({ backend: 'cpu' });
  const layer = layerFor(context);
  const step = await runStep(context, pack([encode('the quick brown fox jumps')], 99), layer);
  const { dk } = step.results;
  add(dk, dk, { out: dk });
  const errors = await checkStep(step, layer);
  expect(errors.dk).toBeCloseTo(1, 2);
  expect(errors.dq).toBeLessThan(2e-3);
});
