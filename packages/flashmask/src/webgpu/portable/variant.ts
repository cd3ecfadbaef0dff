import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { SweepConfig } from '../sweep/roles.js';
import { defineSweep, type Sweep, type Variant } from '../variant.js';
import { portableSource } from './shader.js';
import { type PortableConfig, portableTiling } from './tiling.js';

function portableFamily(name: string, isRedo: boolean): (config: SweepConfig) => Sweep {
  const configure = (config: SweepConfig): PortableConfig => ({ ...config, ...portableTiling(config), isRedo });
  return defineSweep(name, configure, (config) => config, portableSource);
}

const portableSweep = /* @__PURE__ */ portableFamily('attention portable', false);

/** The portable sweep of the marked rows alone. */
export const redoSweep: (config: SweepConfig) => Sweep = /* @__PURE__ */ portableFamily('attention redo', true);

/** f32 arithmetic in registers, within WebGPU's default limits. */
export const portableVariant: Variant = {
  name: 'portable',
  dtypes: FLOAT_DTYPES,
  widthUnit: 4,
  isExact: true,
  keyPasses: () => ['dkv'],
  sweep: (_context, config) => portableSweep(config),
};
