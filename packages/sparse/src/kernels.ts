import { type Context, type DType, type Shape, WgopsError } from '@wgops/core';
import {
  type Backend,
  backendOf,
  formatShape,
  isHalf,
  type Kernel,
  type KernelCall,
  type Layout,
  type Signature,
  sizeOf,
} from '@wgops/core/kernel';

type Run<S extends Signature> = (call: KernelCall<S>) => void;

/** An operator's kernels: for each of `layouts`, one on WebGPU and one on the CPU. */
export function kernelsFor<S extends Signature>(
  dtypes: readonly DType[],
  { webgpu, cpu }: { webgpu: Run<S>; cpu: Run<S> },
  layouts: readonly Layout[] = ['coo', 'csr'],
): Kernel<S>[] {
  return layouts.flatMap((layout) => [
    { backend: 'webgpu', dtypes, layout, variant: 'portable', run: webgpu },
    { backend: 'cpu', dtypes, layout, variant: 'reference', run: cpu },
  ]);
}

/** Throws if the device cannot hold such a result. An operator finds that out only after a pattern has been sorted. */
export function checkFits(operator: string, context: Context, shape: Shape, dtype: DType): void {
  const bytes = sizeOf(shape) * (isHalf(dtype) ? 2 : 4);
  const limit = backendOf<Backend>(context).maxTensorBytes;
  if (bytes <= limit) return;
  const detail = `${dtype}${formatShape(shape)} takes ${bytes} bytes, and this device's limit for a tensor is ${limit}`;
  throw new WgopsError('TOO_LARGE', operator, detail);
}
