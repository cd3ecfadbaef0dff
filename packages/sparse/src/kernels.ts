import type { DType } from '@wgops/core';
import type { Kernel, KernelCall, Layout, Signature } from '@wgops/core/kernel';

type Run<S extends Signature> = (call: KernelCall<S>) => void;

/** An operator's kernels: for each of `layouts`, one on WebGPU and one on the CPU. */
export function kernelsFor<S extends Signature>(
  dtypes: readonly DType[],
  { webgpu, cpu }: { webgpu: Run<S>; cpu: Run<S> },
  layouts: readonly Layout[] = ['coo', 'csr'],
): Kernel<S>[] {
  return layouts.flatMap((layout) => [
    { backend: 'wgsl', dtypes, layout, variant: 'portable', run: webgpu },
    { backend: 'cpu', dtypes, layout, variant: 'reference', run: cpu },
  ]);
}
