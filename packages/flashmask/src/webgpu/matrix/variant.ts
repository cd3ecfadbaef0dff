import type { Context, Tensor } from '@wgops/core';
import { createMemo, deviceInfoOf } from '@wgops/core/kernel';
import type { Pass } from '../common/passes.js';
import type { AttentionSource } from '../common/shader.js';
import { MOST_ROWS } from '../decode/tiling.js';
import { hasFewRows } from '../launch/grid.js';
import { measureMagnitudes } from '../magnitudes.js';
import { portableVariant } from '../portable/variant.js';
import { type AttentionKernel, defineKernels, type ShaderKernel, type Variant } from '../variant.js';
import { dkvSource } from './dkv.js';
import { dqSource } from './dq.js';
import { forwardSource } from './forward.js';
import { type MatrixConfig, matrixTile } from './smem.js';
import { areUsable, type MatrixTarget, matrixConfig, type TilingChoice } from './tiling.js';

function sourceOf(config: MatrixConfig): AttentionSource {
  return (config.pass === 'forward' ? forwardSource : config.pass === 'dq' ? dqSource : dkvSource)(config);
}

export const matrixKernel: (choice: TilingChoice) => ShaderKernel = /* @__PURE__ */ defineKernels(
  'attention matrix',
  matrixConfig,
  matrixTile,
  sourceOf,
);

/** What the smallest tiling needs at the largest head size, and what the backward binds. */
const LEAST_SHARED_BYTES = 32768;
const LEAST_BINDINGS = 10;

const targets = /* @__PURE__ */ createMemo<MatrixTarget | string>();

/** What the context's device offers, or why that is not enough. */
function targetOf(context: Context): MatrixTarget | string {
  return targets(undefined, () => describeDevice(context), context);
}

function describeDevice(context: Context): MatrixTarget | string {
  const { matrixUnits: units, maxSharedBytes, maxBindings, maxThreads, isSoftware } = deviceInfoOf(context);
  if (typeof units === 'string') return units;
  if (!areUsable(units)) return `no tiling suits subgroups of ${units.lanes} with fragments of ${units.fragment}`;
  if (maxSharedBytes < LEAST_SHARED_BYTES) return `the device's workgroup storage is below ${LEAST_SHARED_BYTES} bytes`;
  if (maxBindings < LEAST_BINDINGS) return `the device binds fewer than ${LEAST_BINDINGS} storage buffers`;
  return { ...units, maxBytes: maxSharedBytes, maxThreads, isSoftware };
}

function obstacle(context: Context): string | undefined {
  const target = targetOf(context);
  return typeof target === 'string' ? target : undefined;
}

/** f16 operands and f32 accumulators, on tensor cores. */
export const matrixVariant: Variant = {
  name: 'matrix',
  backend: 'wgsl',
  dtypes: ['f16', 'bf16'],
  widthUnit: 16,
  whenWide: portableVariant,
  isExact: false,
  obstacle,
  // Past half of that kernel's rows its arithmetic shows, and tensor cores win unless they must measure their operands.
  beatsDecoding: (rows, dtype): boolean => rows > MOST_ROWS / 2 && dtype === 'f16',
  measure: (context, visits, operands, isForward): Tensor | undefined =>
    isForward && operands.q.dtype === 'f16' ? undefined : measureMagnitudes(context, visits, operands),
  // Wider heads leave a warp no registers for both accumulators, and a pair of warps can divide only equal ones. A bias
  // leaves no binding for both.
  keyPasses: ({ headSize, valueSize, mods }): Pass[] =>
    (headSize + valueSize <= 256 || headSize === valueSize) && !mods?.bias ? ['dkv'] : ['dk', 'dv'],
  kernel: (context, config, call): AttentionKernel =>
    matrixKernel({
      config,
      target: targetOf(context) as MatrixTarget,
      hasFewRows: config.pass === 'forward' && hasFewRows(call),
    }),
};
