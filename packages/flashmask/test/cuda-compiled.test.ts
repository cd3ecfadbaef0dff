// What NVRTC makes of the CUDA kernels: every tiling, in each dtype, with and without dropout, for each architecture.
import { join } from 'node:path';
import { compileKernel } from '@wgops/cuda';
import { temporaryFolder } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { cudaKernelOf } from '../src/cuda/kernel.js';
import { sharedBytesOf } from '../src/cuda/tiling.js';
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
const EVERY_MOD = { hasSoftcap: true, hasAlibi: true, hasPositions: true, bias: 'f32' };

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

const WIDE = [
  ['forward', 512],
  ['dq', 512],
  ['dkv', 512],
  ['forward', 576],
].map(([pass, headSize]) => ({ family: 'mma', pass, headSize, valueSize: 512, hasFewRows: false, isFused: false }));

const builds = Object.entries(FAMILIES).flatMap(([family, { architectures }]) =>
  [...tilingsOf(family, false), ...tilingsOf(family, true)].flatMap((tiling) =>
    architectures.flatMap((architecture) => ['f16', 'bf16'].map((dtype) => ({ ...tiling, architecture, dtype }))),
  ),
);

/** The options multiply the builds, so these have them all at once, in the dtype that takes the most registers. */
const withMods = [...tilingsOf('hopper', true), ...tilingsOf('mma', true), ...WIDE].map((tiling) => ({
  ...tiling,
  ...{ architecture: tiling.family === 'hopper' ? 90 : 86, dtype: 'bf16', hasDropout: true },
  ...{ mods: EVERY_MOD, isPaged: tiling.pass === 'forward' },
}));

const folder = temporaryFolder();

/** Checks a build, and gives its mainloop's instructions if it spills anywhere. */
async function compile({ architecture, ...config }) {
  process.env.WGOPS_CUDA_PATH = process.env.WGOPS_NVRTC;
  const hasOutLow = config.pass === 'forward' && config.dtype === 'bf16';
  const kernel = cudaKernelOf({ ...config, hasOutLow, hasNegativeScale: false, wantsF32: false });
  const options = [...kernel.options, '--ptxas-options=-v'];
  const { log, cubin } = await compileKernel({ ...kernel, options }, architecture);
  expect(log).not.toMatch(/warning|serialized/i);
  expect(kernel.sharedBytes).toBeLessThanOrEqual(FAMILIES[config.family].sharedBytes);
  if (/ 0 bytes spill stores/.test(log)) return [];
  const mainloop = mainloopOf(cubin, join(process.env.WGOPS_NVRTC, 'bin/nvdisasm'), folder);
  expect(mainloop.length).toBeGreaterThan(0);
  return mainloop;
}

const spillsIn = (mainloop) => mainloop.filter((line) => /\b(LDL|STL)\b/.test(line));

test.runIf(process.env.WGOPS_NVRTC).for(builds)(
  '$family $pass at $headSize in $dtype for sm_$architecture (dropout $hasDropout, few rows $hasFewRows, fused $isFused)',
  async (build) => expect(spillsIn(await compile(build))).toEqual([]),
);

test.runIf(process.env.WGOPS_NVRTC).for(withMods)(
  'with every option, under 1% of the mainloop is spills: $family $pass at $headSize (few rows $hasFewRows)',
  async (build) => {
    const mainloop = await compile(build);
    expect(spillsIn(mainloop).length).toBeLessThanOrEqual(mainloop.length / 100);
  },
);

test('every tiling has room for positions, with or without dropout', () => {
  const tooLarge = builds.filter(
    (build) => sharedBytesOf({ ...build, mods: EVERY_MOD }) > FAMILIES[build.family].sharedBytes,
  );
  expect(tooLarge).toEqual([]);
});
