import type { FloatDType } from '@wgops/core';
import type { PassConfig } from '../common/passes.js';
import type { ScoreMods } from '../common/score-mods.js';
import { type AttentionKernel, defineKernels } from '../variant.js';
import { decodeSource } from './forward.js';
import { blockFor, type DecodeTiling, decodeTile, decodeTiling } from './tiling.js';

/** Every call turns this into the cache's key, and a decoding call is short enough to feel a longer one. */
type Choice = [
  dtype: FloatDType,
  headSize: number,
  valueSize: number,
  hasDropout: boolean,
  hasSink: boolean,
  results: PassConfig['results'],
  rows: number,
  isPaged: boolean,
  mods: ScoreMods | false,
];

function configOf([dtype, headSize, valueSize, hasDropout, hasSink, results, rows, isPaged, mods]: Choice): PassConfig &
  DecodeTiling {
  const config: PassConfig = {
    pass: 'forward',
    results,
    dtype,
    headSize,
    valueSize,
    hasDropout,
    hasSink,
    isPaged,
    mods: mods || undefined,
  };
  return { ...config, ...decodeTiling(config, rows) };
}

const kernelFor = /* @__PURE__ */ defineKernels('attention decode', configOf, decodeTile, decodeSource);

/** The forward for `rows` rows to a key head, up to `MOST_ROWS`. It runs within WebGPU's default limits. */
export function decodeKernel(config: PassConfig, rows: number): AttentionKernel {
  const { dtype, results, headSize, valueSize, hasDropout, hasSink, isPaged = false, mods = false } = config;
  return kernelFor([dtype, headSize, valueSize, hasDropout, hasSink, results, blockFor(rows), isPaged, mods]);
}
