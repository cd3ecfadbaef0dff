// The commands on the mock driver, which tests them and the back end short of a GPU.
import { temporaryFolder } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { buildMock } from '../../packages/cuda/test/mock/index.js';
import { capture } from '../host/process.js';
import { root, toolScript } from '../workspace.js';

const folder = temporaryFolder();
const mock = buildMock(folder);

function run(args, env = {}) {
  const options = { cwd: root, env: { ...process.env, ...mock.env, ...env } };
  return capture(process.execPath, [toolScript('tsx'), ...args], options);
}

test('the checks of `npm run test:cuda` pass, but for those that need hardware', () => {
  const { ok, output } = run(['tools/cuda/test-cuda.ts', '--mock']);
  expect(output).toMatch(/^(ok .*\n){28}28 of 28 checks passed.\n$/);
  expect(ok).toBe(true);
});

test("matmul's conformance cases pass on cuBLASLt", () => {
  const { ok, output } = run([
    'tools/conformance.ts',
    ...'--backend cuda --suite matmul --variant cublas --jobs 1'.split(' '),
  ]);
  expect(output).toMatch(/cuda\/cublas.*\n\d\d+ passed and 0 failed/s);
  expect(ok).toBe(true);
});

test('`npm start` chooses CUDA where it works, and says why not where a library is missing', () => {
  const args = ['examples/start.ts', '--tokens', '64', 'LICENSE'];
  // The mock cannot run attention's PTX, so its GPU is one that gets the portable kernels.
  expect(run(args, { MOCK_MAJOR: '7' }).output).toMatch(/^adapter +Mock GPU 0.*on the CUDA back end$.*check +passed/ms);
  const without = { WGOPS_CUDA_PATH: `${folder}/none` };
  expect(run(args, without).output).toMatch(/not using CUDA.*found no NVRTC/);
  expect(run([...args, '--backend', 'cuda'], without)).toMatchObject({ ok: false, stdout: '' });
});
