import type { Variant } from '../webgpu/variant.js';

/** Stands in for `variants.ts` outside Node, where there is no CUDA. */
export const cudaVariants: readonly Variant[] = [];
