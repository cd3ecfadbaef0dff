import type { Context } from '@wgops/core';
import { deviceInfoOf } from '@wgops/core/kernel';
import type { Pass } from '../common/passes.js';
import type { AttentionSource } from '../common/shader.js';
import { type AttentionKernel, defineKernels, type Variant } from '../variant.js';
import { dkvSource } from './dkv.js';
import { dqSource } from './dq.js';
import { forwardSource } from './forward.js';
import { type MatrixConfig, matrixTile } from './smem.js';
import { areUsable, type MatrixTarget, matrixConfig, type TilingChoice } from './tiling.js';

function sourceOf(config: MatrixConfig): AttentionSource {
  return (config.pass === 'forward' ? forwardSource : config.pass === 'dq' ? dqSource : dkvSource)(config);
}

export const matrixKernel: (choice: TilingChoice) => AttentionKernel = /* @__PURE__ */ defineKernels(
  'attention matrix',
  matrixConfig,
  matrixTile,
  sourceOf,
);

/** What the smallest tiling needs at the largest head size, and what the backward binds. */
const LEAST_SHARED_BYTES = 32768;
const LEAST_BINDINGS = 10;

/** Asked of the device once, since every call needs it. */
const targets = new WeakMap<Context, MatrixTarget | string>();

/** What the context's device offers, or why that is not enough. */
function targetOf(context: Context): MatrixTarget | string {
  const target = targets.get(context) ?? describeDevice(context);
  targets.set(context, target);
  return target;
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
  dtypes: ['f16', 'bf16'],
  widthUnit: 16,
  isExact: false,
  obstacle,
  // Wider heads leave a warp no registers for both accumulators, and a pair of warps can divide only equal ones.
  keyPasses: ({ headSize, valueSize }): Pass[] =>
    headSize + valueSize <= 256 || headSize === valueSize ? ['dkv'] : ['dk', 'dv'],
  kernel: (context, config, hasFewRows): AttentionKernel =>
    matrixKernel({ config, target: targetOf(context) as MatrixTarget, hasFewRows }),
};
