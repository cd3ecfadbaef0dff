import type { FloatDType } from '@wgops/core';
import { defineShader } from '@wgops/core/kernel';
import type { SweepConfig } from '../sweep/roles.js';
import type { Sweep } from '../variant.js';
import { decodeSource } from './shader.js';
import { decodeTiling, tileRows } from './tiling.js';

/** Every call turns this into the cache's key, and a decoding call is short enough to feel a longer one. */
type Choice = [
  dtype: FloatDType,
  headSize: number,
  valueSize: number,
  hasDropout: boolean,
  hasSink: boolean,
  rows: number,
];

const decodeShader = /* @__PURE__ */ defineShader('attention decode', (choice: Choice) => {
  const [dtype, headSize, valueSize, hasDropout, hasSink, rows] = choice;
  const config: SweepConfig = { pass: 'forward', results: {}, dtype, headSize, valueSize, hasDropout, hasSink };
  return decodeSource({ ...config, ...decodeTiling(config, rows) });
});

/** The forward sweep for `rows` rows to a key head, up to `MOST_ROWS`. It runs within WebGPU's default limits. */
export function decodeSweep({ dtype, headSize, valueSize, hasDropout, hasSink }: SweepConfig, rows: number): Sweep {
  return decodeShader([dtype, headSize, valueSize, hasDropout, hasSink, tileRows(rows)]) as Sweep;
}
