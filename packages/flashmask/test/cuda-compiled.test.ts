// What NVRTC makes of the CUDA kernels: every tiling, in each dtype, with and without dropout, for each architecture.
import { join } from 'node:path';
import { compileKernel } from '@wgops/cuda';
import { temporaryFolder } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { cudaKernelOf } from '../src/cuda/kernel.js';
import { mainloopOf } from './mainloop.js';

const FAMILIES = {
  hopper: { architectures: [90], sharedBytes: 227 * 1024 },
  mma: { architectures: [80, 86, 89, 120], sharedBytes: 99 * 1024 },
};
const SIZES = [
  [64, 64],
  [128, 128],
  [192, 128],
  [256, 256],
];

function tilingsOf(family, hasDropout) {
  return SIZES.flatMap(([headSize, valueSize]) => {
    const passes = ['forward', 'dq', ...(headSize < 256 ? ['dkv'] : ['dk', 'dv'])].map((pass) => ({ pass }));
    if (family === 'mma') passes.push({ pass: 'forward', hasFewRows: true });
    else if (headSize <= 128 && !hasDropout) passes.push({ pass: 'dkv', isFused: true }, { pass: 'dq', isFused: true });
    return passes.map((own) => ({
      family,
      headSize,
      valueSize,
      hasDropout,
      hasFewRows: false,
      isFused: false,
      ...own,
    }));
  });
}

const builds = Object.entries(FAMILIES).flatMap(([family, { architectures }]) =>
  [...tilingsOf(family, false), ...tilingsOf(family, true)].flatMap((tiling) =>
    architectures.flatMap((architecture) => ['f16', 'bf16'].map((dtype) => ({ ...tiling, architecture, dtype }))),
  ),
);

const folder = temporaryFolder();

test.runIf(process.env.WGOPS_NVRTC).for(builds)(
  '$family $pass at $headSize in $dtype for sm_$architecture (dropout $hasDropout, few rows $hasFewRows, fused $isFused)',
  async ({ architecture, ...config }) => {
    process.env.WGOPS_CUDA_PATH = process.env.WGOPS_NVRTC;
    const hasOutLow = config.pass === 'forward' && config.dtype === 'bf16';
    const kernel = cudaKernelOf({ ...config, hasOutLow, hasNegativeScale: false, wantsF32: false });
    const options = [...kernel.options, '--ptxas-options=-v'];
    const { log, cubin } = await compileKernel({ ...kernel, options }, architecture);
    expect(log).not.toMatch(/warning|serialized/i);
    expect(kernel.sharedBytes).toBeLessThanOrEqual(FAMILIES[config.family].sharedBytes);
    if (/ 0 bytes spill stores/.test(log)) return;
    const mainloop = mainloopOf(cubin, join(process.env.WGOPS_NVRTC, 'bin/nvdisasm'), folder);
    expect(mainloop.length).toBeGreaterThan(0);
    expect(mainloop.filter((line) => /\b(LDL|STL)\b/.test(line))).toEqual([]);
  },
);
