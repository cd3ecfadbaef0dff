// Attention's two variants on CUDA. Their mainloops are the `.cu` files here. The launches around those, and the exact
// kernel that redoes marked rows, are the WGSL ones, which the back end translates.
import type { Context, Tensor } from '@wgops/core';
import { backendOf } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';
import { GEMMS, isWide, type Pass, type PassConfig } from '../webgpu/common/passes.js';
import { type AttentionCall, isDecoding, packedHeadsOf } from '../webgpu/launch/grid.js';
import { zeroMagnitudes } from '../webgpu/magnitudes.js';
import type { AttentionKernel, Variant } from '../webgpu/variant.js';
import { fusedBackward } from './fused.js';
import { cudaAttention } from './kernel.js';
import { type Family, type KernelConfig, roundedSizes } from './tiling.js';

/** The rows of `mma`'s smallest tile. */
const FEW_ROWS = 64;

function configFor(wanted: Family, config: PassConfig, call: AttentionCall): KernelConfig {
  const { pass, dtype, hasDropout, mods, isPaged } = config;
  const packedHeads = GEMMS[pass].side === 'query' ? packedHeadsOf(call, 'query') : 1;
  const hasFewRows =
    pass === 'forward' && !isWide(config) && isDecoding(call) && call.queryLength * packedHeads <= FEW_ROWS;
  // TMA takes neither an empty tensor nor rows that interleave heads.
  const suitsTma = packedHeads === 1 && call.batch * call.queryHeads * call.queryLength * call.keyLength > 0;
  const [headSize, valueSize] = roundedSizes(config);
  return {
    family: suitsTma && !hasFewRows && !isWide(config) ? wanted : 'mma',
    ...{ pass, dtype, headSize, valueSize, hasDropout, hasFewRows, mods, isPaged },
    hasOutLow: config.results.outLow !== undefined,
    hasNegativeScale: pass === 'forward' && !mods && call.scale < 0,
    wantsF32: dtype === 'f16' && config.results.dk !== undefined && call.wantsF32 === true,
    isFused: false,
  };
}

function variantOf(name: Family, needs: string, suits: (architecture: number) => boolean): Variant {
  return {
    name,
    backend: 'cuda',
    dtypes: ['f16', 'bf16'],
    // A row is loaded 16 bytes at a time.
    widthUnit: 8,
    isExact: false,
    obstacle(context: Context): string | undefined {
      const { architecture } = backendOf<CudaBackend>(context).gpu;
      return suits(architecture) ? undefined : `it needs ${needs}, and the GPU is sm_${architecture}`;
    },
    beatsDecoding: (): boolean => true,
    // Only f16's dS is scaled, and by the size of dOut alone.
    measure: (context, visits, { q }, isForward): Tensor | undefined =>
      isForward || q.dtype === 'bf16' ? undefined : zeroMagnitudes(context, visits, q.shape[0]),
    keyPasses: (sizes): Pass[] => (roundedSizes(sizes)[0] === 256 ? ['dk', 'dv'] : ['dkv']),
    kernel: (_context, config, call): AttentionKernel => cudaAttention(configFor(name, config, call)),
    fusedKernel: (context, config, call, splits) => fusedBackward(context, configFor(name, config, call), call, splits),
  };
}

export const cudaVariants: readonly Variant[] = [
  /* @__PURE__ */ variantOf('hopper', 'sm_90', (architecture) => architecture === 90),
  /* @__PURE__ */ variantOf('mma', 'sm_80 or later', (architecture) => architecture >= 80),
];
