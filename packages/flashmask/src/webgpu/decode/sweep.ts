import type { FloatDType } from '@wgops/core';
import type { SweepConfig } from '../sweep/roles.js';
import { defineSweep, type Sweep } from '../variant.js';
import { decodeSource } from './shader.js';
import { type DecodeTiling, decodeTile, decodeTiling, tileRows } from './tiling.js';

/** Every call turns this into the cache's key, and a decoding call is short enough to feel a longer one. */
type Choice = [
  dtype: FloatDType,
  headSize: number,
  valueSize: number,
  hasDropout: boolean,
  hasSink: boolean,
  hasOutLow: boolean,
  rows: number,
];

function configOf([dtype, headSize, valueSize, hasDropout, hasSink, hasOutLow, rows]: Choice): SweepConfig &
  DecodeTiling {
  const results = hasOutLow ? { outLow: dtype } : {};
  const config: SweepConfig = { pass: 'forward', results, dtype, headSize, valueSize, hasDropout, hasSink };
  return { ...config, ...decodeTiling(config, rows) };
}

const sweepFor = /* @__PURE__ */ defineSweep('attention decode', configOf, decodeTile, decodeSource);

/** The forward sweep for `rows` rows to a key head, up to `MOST_ROWS`. It runs within WebGPU's default limits. */
export function decodeSweep(config: SweepConfig, rows: number): Sweep {
  const { dtype, results, headSize, valueSize, hasDropout, hasSink } = config;
  return sweepFor([dtype, headSize, valueSize, hasDropout, hasSink, !!results.outLow, tileRows(rows)]);
}
