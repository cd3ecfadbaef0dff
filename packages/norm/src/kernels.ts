import { FLOAT_DTYPES, type Kernel, type KernelCall, type Signature } from '@wgops/core/kernel';

/** The kernels that each operator here has: one for each back end, in every float dtype. */
export function floatKernels<S extends Signature>(
  webgpu: (call: KernelCall<S>) => void,
  cpu: (call: KernelCall<S>) => void,
): Kernel<S>[] {
  return [
    { backend: 'wgsl', dtypes: FLOAT_DTYPES, variant: 'portable', run: webgpu },
    { backend: 'cpu', dtypes: FLOAT_DTYPES, variant: 'reference', run: cpu },
  ];
}
