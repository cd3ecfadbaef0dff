import type { Context } from '@wgops/core';
import { defineShader, type MatrixUnits, matrixUnitsOf } from '@wgops/core/kernel';
import type { Pass, SweepConfig } from '../sweep/roles.js';
import type { Sweep, Variant } from '../variant.js';
import { laneRows, type MatrixConfig, type MatrixTiling, matrixTile, workgroupBytes } from './arena.js';
import { dividesEvenly } from './jobs.js';
import { matrixSource } from './shader.js';

export const matrixShader = /* @__PURE__ */ defineShader('attention matrix', matrixSource);

/** What the smallest tiling needs at the largest head size, and what the backward binds. */
const LEAST_LIMITS = { maxComputeWorkgroupStorageSize: 32768, maxStorageBuffersPerShaderStage: 9 } as const;

function tiling(subgroups: number, bands: number, step: number, overlaps: boolean): MatrixTiling {
  return { subgroups, team: 1, bands, step, overlaps };
}

function preferred(_config: SweepConfig, hasFewRows: boolean): MatrixTiling[] {
  if (hasFewRows) return [tiling(2, 1, 16, true)];
  return [tiling(8, 1, 16, true), tiling(4, 1, 16, true)];
}

function fits(config: MatrixConfig, { limits }: GPUDevice): boolean {
  const { threads } = matrixTile(config);
  return (
    Number.isInteger(laneRows(config)) &&
    dividesEvenly(config) &&
    workgroupBytes(config) <= limits.maxComputeWorkgroupStorageSize &&
    threads <= Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX)
  );
}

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
  keyPasses: ({ headSize, valueSize }): Pass[] => (headSize + valueSize <= 256 ? ['dkv'] : ['dk', 'dv']),
  sweep(context, config, ownedRows = Number.POSITIVE_INFINITY): Sweep {
    const units = matrixUnitsOf(context) as MatrixUnits;
    const smallest = tiling(2, Math.ceil(units.lanes / 2 / units.fragment), 16, config.pass === 'forward');
    const candidates = preferred(config, ownedRows <= 32).map((candidate) => ({ ...config, ...units, ...candidate }));
    const chosen = candidates.find((candidate) => fits(candidate, context.device)) ?? {
      ...config,
      ...units,
      ...smallest,
    };
    return { shader: matrixShader(chosen), tile: matrixTile(chosen) };
  },
};
