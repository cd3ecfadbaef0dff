import type { Kernel } from '@wgops/core/kernel';
import type { MatmulSignature } from '../product.js';

/** Stands in for `cublas.ts` outside Node, where there is no CUDA. */
export const cudaMatmuls: readonly Kernel<MatmulSignature>[] = [];
