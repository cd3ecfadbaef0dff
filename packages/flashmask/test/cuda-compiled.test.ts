// What NVRTC makes of the CUDA kernels. Each tiling is compiled once, with dtypes, dropout and architectures in rotation.
// With WGOPS_ALL_CASES set, it is compiled with every combination of them.

import { compileKernel } from '@wgops/cuda';
import { expect, test } from 'vitest';
import { cudaKernelOf } from '../src/cuda/kernel.js';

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

/** `mma` keeps a few loop invariants in local memory at these sizes, where smaller tiles would be 4 to 10% slower. */
const spillsAllowed = ({ family, headSize }) => (family === 'mma' && [128, 192].includes(headSize) ? 128 : 0);

function tilingsOf(family) {
  return SIZES.flatMap(([headSize, valueSize]) => {
    const passes = ['forward', 'dq', ...(headSize < 256 ? ['dkv'] : ['dk', 'dv'])].map((pass) => ({ pass }));
    if (family === 'mma') passes.push({ pass: 'forward', hasFewRows: true });
    return passes.map((own) => ({ family, headSize, valueSize, hasFewRows: false, ...own }));
  });
}

const builds = Object.entries(FAMILIES).flatMap(([family, { architectures }]) => {
  const choices = architectures.flatMap((architecture) =>
    ['f16', 'bf16'].flatMap((dtype) => [false, true].map((hasDropout) => ({ architecture, dtype, hasDropout }))),
  );
  return tilingsOf(family).flatMap((tiling, at) =>
    (process.env.WGOPS_ALL_CASES ? choices : [choices[(5 * at) % choices.length]]).map((one) => ({
      ...tiling,
      ...one,
    })),
  );
});

test.runIf(process.env.WGOPS_NVRTC).for(builds)(
  '$family $pass at $headSize in $dtype for sm_$architecture (dropout $hasDropout, few rows $hasFewRows)',
  async ({ architecture, ...config }) => {
    process.env.WGOPS_CUDA_PATH = process.env.WGOPS_NVRTC;
    const hasOutLow = config.pass === 'forward' && config.dtype === 'bf16';
    const kernel = cudaKernelOf({ ...config, hasOutLow, hasNegativeScale: false, wantsF32: false });
    const { log } = await compileKernel(
      { ...kernel, options: [...kernel.options, '--ptxas-options=-v'] },
      architecture,
    );
    expect(log).not.toMatch(/warning|serialized/i);
    expect(Number(/(\d+) bytes spill stores/.exec(log)[1])).toBeLessThanOrEqual(spillsAllowed(config));
    expect(kernel.sharedBytes).toBeLessThanOrEqual(FAMILIES[config.family].sharedBytes);
  },
);
