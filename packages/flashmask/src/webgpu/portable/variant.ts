import { defineShader, FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Sweep, Variant } from '../variant.js';
import { portableSource } from './shader.js';
import { portableTiling } from './tiling.js';

const portableShader = /* @__PURE__ */ defineShader('attention portable', portableSource);

/** f32 arithmetic in registers, within WebGPU's default limits. */
export const portableVariant: Variant = {
  name: 'portable',
  dtypes: FLOAT_DTYPES,
  widthUnit: 4,
  needsRanges: false,
  keyPasses: () => ['dkv'],
  sweep(_context, config): Sweep {
    return portableShader(Object.assign(portableTiling(config), config)) as Sweep;
  },
};
