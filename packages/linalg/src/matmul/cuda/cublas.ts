// `matmul` on CUDA. Only types come from `@wgops/cuda`, so this package works without it.
import { cast, type FloatDType, type Tensor } from '@wgops/core';
import { backendOf, type Kernel, type KernelCall, scratch } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';
import type { MatmulSignature } from '../product.js';

const FIRST_ARCHITECTURE_WITH_BF16 = 80;

function run({ context, inputs: { a, b }, outputs: { out }, attributes: product }: KernelCall<MatmulSignature>): void {
  const cuda = backendOf<CudaBackend>(context);
  if (a.dtype === b.dtype) return void cuda.gemm(product, a, b, out);
  // One operand is an f32 cotangent, and cuBLASLt takes no mixed pair. Widening the other loses nothing.
  const wide = (x: Tensor): Tensor => (x.dtype === 'f32' ? x : cast(x, 'f32'));
  const sums = scratch(context, out.shape, 'f32');
  cuda.gemm(product, wide(a), wide(b), sums);
  cast(sums, out.dtype as FloatDType, { out: out as Tensor<FloatDType> });
}

export const cudaMatmuls: readonly Kernel<MatmulSignature>[] = [
  { backend: 'cuda', variant: 'cublas', dtypes: ['f32', 'f16'], run },
  {
    backend: 'cuda',
    variant: 'cublas',
    dtypes: ['bf16'],
    obstacle(context): string | undefined {
      const { architecture } = backendOf<CudaBackend>(context).gpu;
      return architecture < FIRST_ARCHITECTURE_WITH_BF16 ? `sm_${architecture} has no bf16 tensor cores` : undefined;
    },
    run,
  },
];
