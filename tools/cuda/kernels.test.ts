import { compileKernel } from '@wgops/cuda';
import { expect, test, vi } from 'vitest';
import { KERNELS } from './kernels.js';

// `npm test` says when there is no NVRTC, and fails in CI.
const { WGOPS_NVRTC } = process.env;
vi.stubEnv('WGOPS_CUDA_PATH', WGOPS_NVRTC);

test.runIf(WGOPS_NVRTC).each(KERNELS)('NVRTC compiles the kernel $label of the checks', async (kernel) => {
  const { cubin, log } = await compileKernel(
    { ...kernel, options: [...(kernel.options ?? []), '--ptxas-options=-v'] },
    90,
  );
  expect(Buffer.from(cubin).toString('latin1', 1, 4)).toBe('ELF');
  expect(log).toContain(`'${kernel.entry}' for 'sm_90${kernel.architectureSpecific ? 'a' : ''}'`);
});
