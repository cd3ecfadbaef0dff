import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { SweepConfig } from '../sweep/roles.js';
import { defineSweep, type Variant } from '../variant.js';
import { portableSource } from './shader.js';
import { portableTiling } from './tiling.js';

const portableSweep = /* @__PURE__ */ defineSweep(
  'attention portable',
  (config: SweepConfig) => ({ ...config, ...portableTiling(config) }),
  (config) => config,
  portableSource,
);

/** f32 arithmetic in registers, within WebGPU's default limits. */
export const portableVariant: Variant = {
  name: 'portable',
  dtypes: FLOAT_DTYPES,
  widthUnit: 4,
  needsRanges: false,
  keyPasses: () => ['dkv'],
  sweep: (_context, config) => portableSweep(config),
};
