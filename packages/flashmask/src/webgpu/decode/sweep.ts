import { defineShader } from '@wgops/core/kernel';
import type { SweepConfig } from '../sweep/roles.js';
import type { Sweep } from '../variant.js';
import { decodeSource } from './shader.js';
import { decodeTiling } from './tiling.js';

const decodeShader = /* @__PURE__ */ defineShader('attention decode', decodeSource);

/** The forward sweep for `rows` rows to a key head, up to `MOST_ROWS`. It runs within WebGPU's default limits. */
export function decodeSweep(config: SweepConfig, rows: number): Sweep {
  return decodeShader(Object.assign(decodeTiling(config, rows), config)) as Sweep;
}
