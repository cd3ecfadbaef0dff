// Finding the driver and the libraries, and the disk cache.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { add, createContext } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { temporaryFolder, wgopsError, writeFiles } from '@wgops/testing/vitest';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { listGpus, openCuda } from '../src/index.js';
import { findLibrary } from '../src/libraries.js';
import { buildMock } from './mock/index.js';

const folder = temporaryFolder();
const mock = buildMock(folder);
Object.assign(process.env, mock.env);

let made = 0;
const newFolder = () => join(folder, `folder ${made++}`);

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe('openCuda says what is missing, and how to get it', () => {
  const expectUnavailable = (message, options) =>
    expect(openCuda(options)).rejects.toThrow(wgopsError('BACKEND_UNAVAILABLE', message));

  test('with no driver', async () => {
    vi.stubEnv('WGOPS_CUDA_DRIVER', join(folder, 'none.so'));
    await expectUnavailable(/no NVIDIA driver: .*none\.so did not load.*ubuntu-drivers install/);
    expect(listGpus()).toEqual([]);
  });

  test.each([
    ['driverVersion', 11_080, /runs CUDA 11.8, not 12.*525 or later/],
    [
      'driverVersion',
      12_040,
      /libnvrtc.so.13 will not do: it needs driver 580.*CUDA 12.4.*pip install nvidia-cuda-nvrtc-cu12/,
    ],
    ['initStatus', 100, /found no GPU, with CUDA_VISIBLE_DEVICES set to "7".*nvidia-smi -L/],
    ['initStatus', 803, /did not start: MOCK_ERROR_803/],
    ['major', 12, /NVRTC 13.0 cannot compile for this GPU, which is sm_120/],
    ['poolStatus', 801, /Mock GPU 0 cannot be used: cuMemPoolCreate gave MOCK_ERROR_801/],
  ])('with a driver whose %s is %i', async (name, value, message) => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', '7');
    mock.setForTest(name, value);
    const objects = mock.get('objects');
    await expectUnavailable(message);
    expect(mock.get('objects')).toBe(objects);
  });

  test('with no such GPU', async () => {
    await expectUnavailable(/no GPU 2.* 0 \(Mock GPU 0\), 1 \(Mock GPU 1\)/, { device: 2 });
    expect(listGpus()[1]).toMatchObject({
      device: 1,
      uuid: 'GPU-10111213-1415-1617-1819-1a1b1c1d1e1f',
      architecture: 90,
    });
  });

  test('with no NVRTC, no cuBLASLt, or a damaged one', async () => {
    const libraryPath = newFolder();
    await expectUnavailable(new RegExp(`no NVRTC .* in ${libraryPath}\\. .*pip install "nvidia-cuda-nvrtc==13`), {
      libraryPath,
    });
    mkdirSync(libraryPath);
    symlinkSync(mock.path, join(libraryPath, 'libnvrtc.so.13'));
    await expectUnavailable(/no cuBLASLt .*nvidia-cublas==13/, { libraryPath });
    writeFiles(libraryPath, { 'libcublasLt.so.13': 'not a library' });
    await expectUnavailable(/libcublasLt.so.13 will not do/, { libraryPath });
    (await openCuda({ libraryPath: `${libraryPath}${delimiter}${folder}` })).dispose();
  });

  test.each([{ device: -1 }, { gpu: 0 }, { libraryPath: [] }, { cacheDirectory: true }, { cacheDirectory: '' }])(
    'and refuses the options %j',
    (options) => expect(openCuda(options)).rejects.toThrow(wgopsError('INVALID_ARGUMENT')),
  );
});

describe('a library is found', () => {
  const SITE = 'lib/python3.12/site-packages/nvidia';

  function found(library, files, variable, value = '', search = {}) {
    const prefix = newFolder();
    writeFiles(prefix, Object.fromEntries(files.map((file) => [file, ''])));
    for (const name of ['WGOPS_CUDA_PATH', 'CUDA_HOME', 'CUDA_PATH', 'CONDA_PREFIX', 'VIRTUAL_ENV', 'LD_LIBRARY_PATH'])
      vi.stubEnv(name, '');
    vi.stubEnv(variable, join(prefix, value));
    return findLibrary(library, search, (path) => path).replace(`${prefix}/`, '');
  }

  test.each([
    ['a toolkit', 'NVRTC', 'lib64/libnvrtc.so.12', 'CUDA_HOME'],
    ['a conda prefix', 'cuBLASLt', 'lib/libcublasLt.so.13', 'CONDA_PREFIX'],
    ['the wheels of CUDA 13', 'NVRTC', `${SITE}/cu13/lib/libnvrtc.so.13`, 'VIRTUAL_ENV'],
    ['the wheels of CUDA 12', 'cuBLASLt', `${SITE}/cublas/lib/libcublasLt.so.12`, 'CONDA_PREFIX'],
    ['the Python on PATH', 'NVRTC', `${SITE}/cuda_nvrtc/lib/libnvrtc.so.12`, 'PATH', 'bin'],
    ['a named site-packages', 'NVRTC', 'nvidia/cu13/lib/libnvrtc.so.13', 'WGOPS_CUDA_PATH'],
  ])('in %s', (_, library, file, variable, value) => {
    expect(found(library, [file, 'bin/python3'], variable, value)).toBe(file);
  });

  test('in the newest version that the driver runs', () => {
    const files = ['lib/libnvrtc.so.12', 'lib/libnvrtc.so.13'];
    const withDriver = (driverVersion) => found('NVRTC', files, 'CUDA_HOME', '', { driverVersion });
    expect([12_090, 13_000].map(withDriver)).toEqual(files);
  });
});

describe('the disk cache', () => {
  /** How a new back end comes by the kernel of a sum. */
  async function sumWith(cacheDirectory) {
    const backend = await openCuda({ cacheDirectory });
    const ctx = await createContext({ backend });
    onTestFinished(() => ctx.dispose());
    const x = ctx.tensor([1, 2], [2]);
    expect(await valuesOf(add(x, x))).toEqual([2, 4]);
    return Object.keys(backend.compilations).filter((kind) => backend.compilations[kind] === 1);
  }
  const filesIn = (directory) =>
    readdirSync(join(directory, 'cubins-1')).map((name) => join(directory, 'cubins-1', name));

  test('is keyed by the architecture and the compiler', async () => {
    const directory = newFolder();
    expect([await sumWith(directory), await sumWith(directory)]).toEqual([['compiled'], ['cached']]);
    mock.setForTest('major', 8);
    expect(await sumWith(directory)).toEqual(['compiled']);
    mock.setForTest('nvrtcMinor', 1);
    expect(await sumWith(directory)).toEqual(['compiled']);
    expect(filesIn(directory)).toHaveLength(3);
  });

  test('replaces a file that is cut short, changed or empty', async () => {
    const directory = newFolder();
    await sumWith(directory);
    const [file] = filesIn(directory);
    const sound = readFileSync(file);
    for (const damaged of [sound.subarray(0, 1000), Buffer.from(sound).fill(1, 500, 504), '']) {
      writeFileSync(file, damaged);
      expect([await sumWith(directory), await sumWith(directory)]).toEqual([['compiled'], ['cached']]);
    }
  });

  // Permissions would not stop root.
  test('warns once of a folder that cannot be made or written, and leaves no draft', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    expect(await sumWith(join(mock.path, 'under a file'))).toEqual(['compiled']);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/not kept.*WGOPS_CACHE_DIR/)]]);

    const directory = newFolder();
    await sumWith(directory);
    const [file] = filesIn(directory);
    rmSync(file);
    writeFiles(file, { 'in the way': '' });
    expect(await sumWith(directory)).toEqual(['compiled']);
    await expect.poll(() => filesIn(directory)).toEqual([file]);
  });

  test('shows processes that write one key at once nothing but whole files', async () => {
    const directory = newFolder();
    const script = `
      import { CubinCache } from ${JSON.stringify(new URL('../src/cubin-cache.ts', import.meta.url))};
      const cache = new CubinCache(process.argv[1]);
      const id = process.argv[2];
      cache.write(id, new Uint8Array(1));
      for (const until = Date.now() + 60_000; Date.now() < until && !['1', '2', '3'].every((other) => cache.read(other)); );
      let misses = 0;
      for (let round = 0; round < 300; round++) {
        cache.write('key', new Uint8Array(100_000).fill(+id));
        if (!cache.read('key')) misses++;
      }
      console.log(misses);`;
    const start = (id) =>
      promisify(execFile)(process.execPath, ['--import=tsx', '--input-type=module', '--eval', script, directory, id]);
    const outputs = await Promise.all(['1', '2', '3'].map(start));
    expect(outputs).toEqual(new Array(3).fill({ stdout: '0\n', stderr: '' }));
    expect(filesIn(directory)).toHaveLength(4);
  });
});
