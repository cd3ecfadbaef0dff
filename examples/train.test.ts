import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { root, toolScript } from '../tools/workspace.js';

const folder = temporaryFolder();

function file(name, contents) {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

function train(...args) {
  return spawnSync(process.execPath, [toolScript('tsx'), 'examples/train.ts', ...args], {
    cwd: root,
    encoding: 'utf8',
  });
}

describe('the command', () => {
  test('learns the files given, prints a sample and draws the curve', () => {
    const files = [file('a&b.txt', 'one two three '.repeat(20)), file('c.txt', 'four five '.repeat(20))];
    const curve = join(folder, 'curve.svg');
    const { status, stdout, stderr } = train(
      '--cpu',
      '--steps',
      '40',
      '--learning-rate',
      '0.03',
      '--curve',
      curve,
      ...files,
    );
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    const lossAt = (step) => Number(stdout.match(new RegExp(`^step ${step} loss (\\S+)$`, 'm'))[1]);
    expect(lossAt(1)).toBeCloseTo(Math.log(256), 0);
    expect(lossAt(40)).toBeLessThan(1);
    expect(stdout).toMatch(/478 byte tokens in 2 documents.*[\d,]+ tokens per second.*\n\none two three/s);
    expect(readFileSync(curve, 'utf8')).toMatch(/trained on a&#38;b.txt, c.txt.*points="(\S+ ){39}\S+"/s);
  });

  test('refuses a missing file in one line, and writes nothing', () => {
    const curve = join(folder, 'none.svg');
    const stderr = 'wgops: cannot read missing.txt: there is no such file\n';
    expect(train('--curve', curve, 'missing.txt')).toMatchObject({ status: 2, stdout: '', stderr });
    expect(existsSync(curve)).toBe(false);
  });
});
