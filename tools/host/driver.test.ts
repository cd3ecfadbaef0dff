import { join } from 'node:path';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { describe, expect, test, vi } from 'vitest';
import { root, toolScript } from '../workspace.js';
import { chooseDriver } from './driver.js';
import { capture } from './process.js';

describe('the choice of driver', () => {
  const adapters = {
    portable: { name: 'portable', subgroupMatrices: false },
    other: { name: 'other', subgroupMatrices: false },
    matrix: { name: 'matrix', subgroupMatrices: true },
  };
  const source = (name) => vi.fn(() => (name === 'absent' ? undefined : { name }));
  const probe = ({ name }) => adapters[name];
  const hasMatrices = (adapter) => adapter.subgroupMatrices;

  test.each([
    [['absent', 'broken', 'portable', 'matrix'], 'matrix'],
    [['portable', 'absent', 'other'], 'portable'],
    [['broken', 'absent'], undefined],
  ])('among %j is %s when matrices are wanted', (names, chosen) => {
    expect(chooseDriver(names.map(source), probe, hasMatrices)?.variables.name).toBe(chosen);
  });

  test('sets up nothing after one that is good enough', () => {
    const later = source('matrix');
    expect(chooseDriver([source('portable'), later], probe, () => true).adapter.name).toBe('portable');
    expect(later).not.toHaveBeenCalled();
  });
});

describe('running a script with a driver', () => {
  const folder = temporaryFolder();
  writeFiles(folder, { 'echo.mts': 'console.log(JSON.stringify(process.argv.slice(2))); process.exitCode = 7;' });
  const withDriver = (args, env) =>
    capture(
      process.execPath,
      [toolScript('tsx'), join(root, 'tools/with-driver.ts'), join(folder, 'echo.mts'), ...args],
      {
        env,
      },
    );

  test('passes on its arguments as they are, and its failure', () => {
    const args = ['two words', '$(id)', '--flag'];
    const { ok, stdout, output } = withDriver(args, process.env);
    expect(output).toContain('WebGPU adapter: ');
    expect({ ok, args: JSON.parse(stdout) }).toEqual({ ok: false, args });
  });

  test.runIf(process.platform === 'linux')('says what to install on a bare machine', () => {
    const missing = join(folder, 'missing.json');
    const bare = { PATH: folder, WGOPS_CACHE_DIR: folder, VK_DRIVER_FILES: missing, VK_ICD_FILENAMES: missing };
    const { ok, stdout, output } = withDriver([], bare);
    expect({ ok, stdout }).toEqual({ ok: false, stdout: '' });
    expect(output).toMatch(/no usable WebGPU adapter.*micromamba.*apt-get install chromium/s);
  });
});
