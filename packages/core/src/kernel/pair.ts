import type { DType } from '../dtype.js';
import type { Kernel, Layout, Signature } from '../operator-types.js';

/** The usual kernels of an operator: `portable` for any GPU and `reference` for the CPU, in each of `layouts`. */
export function kernelPair<S extends Signature>(
  dtypes: readonly DType[],
  gpu: Kernel<S>['run'],
  cpu: Kernel<S>['run'],
  { layouts = ['dense'], inPlace }: { layouts?: readonly Layout[]; inPlace?: boolean } = {},
): Kernel<S>[] {
  return layouts.flatMap((layout) => [
    { backend: 'wgsl', dtypes, layout, variant: 'portable', inPlace, run: gpu },
    { backend: 'cpu', dtypes, layout, variant: 'reference', inPlace, run: cpu },
  ]);
}
