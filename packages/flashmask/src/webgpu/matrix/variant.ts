import type { Context } from '@wgops/core';
import { deviceInfoOf } from '@wgops/core/kernel';
import type { Pass } from '../sweep/roles.js';
import { defineSweep, type Sweep, type Variant } from '../variant.js';
import { matrixTile } from './arena.js';
import { matrixSource } from './shader.js';
import { areUsable, type MatrixTarget, matrixConfig } from './tiling.js';

const matrixSweep = /* @__PURE__ */ defineSweep('attention matrix', matrixConfig, matrixTile, matrixSource);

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

/** f16 operands and f32 sums, on the matrix units. */
export const matrixVariant: Variant = {
  name: 'matrix',
  dtypes: ['f16', 'bf16'],
  widthUnit: 16,
  isExact: false,
  obstacle,
  // Wider heads leave a subgroup no registers for both sums, and only equal ones can be shared out over a team.
  keyPasses: ({ headSize, valueSize }): Pass[] =>
    headSize + valueSize <= 256 || headSize === valueSize ? ['dkv'] : ['dk', 'dv'],
  sweep: (context, config, hasFewRows): Sweep =>
    matrixSweep({ config, target: targetOf(context) as MatrixTarget, hasFewRows }),
};
