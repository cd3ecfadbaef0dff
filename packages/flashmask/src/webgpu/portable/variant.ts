import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { PassConfig } from '../common/passes.js';
import type { AttentionSource } from '../common/shader.js';
import { type AttentionKernel, defineKernels, type Variant } from '../variant.js';
import { backwardSource } from './backward.js';
import { forwardSource, statsSource } from './forward.js';
import { type PortableConfig, portableTiling } from './tiling.js';

function sourceOf(config: PortableConfig): AttentionSource {
  return (config.pass === 'forward' ? forwardSource : config.pass === 'stats' ? statsSource : backwardSource)(config);
}

function family(name: string, isRedo: boolean): (config: PassConfig) => AttentionKernel {
  const configure = (config: PassConfig): PortableConfig => ({ ...config, ...portableTiling(config), isRedo });
  return defineKernels(name, configure, (config) => config, sourceOf);
}

const wholeKernel = /* @__PURE__ */ family('attention portable', false);

/** The portable kernel for the marked rows alone. */
export const redoKernel: (config: PassConfig) => AttentionKernel = /* @__PURE__ */ family('attention redo', true);

/** f32 arithmetic in registers, within WebGPU's default limits. */
export const portableVariant: Variant = {
  name: 'portable',
  backend: 'wgsl',
  dtypes: FLOAT_DTYPES,
  widthUnit: 4,
  isExact: true,
  beatsDecoding: () => false,
  // With a bias, both gradients would take a ninth binding.
  keyPasses: ({ mods }) => (mods?.bias ? ['dk', 'dv'] : ['dkv']),
  kernel: (_context, config) => wholeKernel(config),
};
