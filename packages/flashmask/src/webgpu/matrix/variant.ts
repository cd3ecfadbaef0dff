import type { Context } from '@wgops/core';
import { defineShader, type MatrixUnits, matrixUnitsOf } from '@wgops/core/kernel';
import type { Pass, SweepConfig } from '../sweep/roles.js';
import type { Sweep, Variant } from '../variant.js';
import { matrixSource } from './shader.js';
import { type MatrixTarget, matrixConfig } from './tiling.js';

const matrixShader = /* @__PURE__ */ defineShader(
  'attention matrix',
  (config: SweepConfig & { target: MatrixTarget }) => matrixSource(matrixConfig(config, config.target)),
);

/** What the smallest tiling needs at the largest head size, and what the backward binds. */
const LEAST_LIMITS = { maxComputeWorkgroupStorageSize: 32768, maxStorageBuffersPerShaderStage: 9 } as const;

function obstacle(context: Context): string | undefined {
  const units = matrixUnitsOf(context);
  if (typeof units === 'string') return units;
  const { limits } = context.device;
  const short = Object.entries(LEAST_LIMITS).find(
    ([limit, least]) => limits[limit as keyof typeof LEAST_LIMITS] < least,
  );
  return short && `the device's ${short[0]} is below ${short[1]}`;
}

/** f16 operands and f32 sums, on the matrix units. */
export const matrixVariant: Variant = {
  name: 'matrix',
  dtypes: ['f16', 'bf16'],
  widthUnit: 16,
  needsRanges: true,
  obstacle,
  // Wider heads leave a subgroup no registers for both sums, and only equal ones can be shared out over a team.
  keyPasses: ({ headSize, valueSize }): Pass[] =>
    headSize + valueSize <= 256 || headSize === valueSize ? ['dkv'] : ['dk', 'dv'],
  sweep(context, config, ownedRows = Number.POSITIVE_INFINITY): Sweep {
    const { limits, adapterInfo } = context.device;
    const target = {
      ...(matrixUnitsOf(context) as MatrixUnits),
      maxBytes: limits.maxComputeWorkgroupStorageSize,
      maxThreads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      isSoftware: adapterInfo.isFallbackAdapter,
      hasFewRows: ownedRows <= 32,
    };
    return matrixShader({ ...config, target }) as Sweep;
  },
};
