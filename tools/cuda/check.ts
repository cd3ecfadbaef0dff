// What the checks of `test-cuda.ts` share.
import assert from 'node:assert/strict';
import type { Context, DType, ErrorCode, Tensor } from '@wgops/core';
import { backendOf, Operator, type TensorSpec } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';

export interface Check {
  readonly name: string;
  /** It is too large for the mock driver, or needs what only a GPU has. */
  readonly needsHardware?: boolean;
  /** Gets a context of its own. It throws if it fails, and may give a remark. */
  run(context: Context, cuda: CudaBackend): Promise<unknown>;
}

export async function assertValues(tensor: Tensor, expected: ArrayLike<number>): Promise<void> {
  assert.deepEqual([...(await tensor.read())], Array.from(expected));
}

/** For `assert.throws` and `assert.rejects`. */
export const errorOf = (code: ErrorCode, message: RegExp = /./): object => ({ code, message });

/** Runs `kernel` as that of an operator named `own`, and gives the result. */
export function runKernel<D extends DType>(
  context: Context,
  out: TensorSpec<D>,
  kernel: (cuda: CudaBackend, out: Tensor) => void,
): Tensor<D> {
  const operator = new Operator<{ inputs: Record<string, never>; outputs: { out: Tensor }; attributes: undefined }>({
    name: 'own',
    kernels: [
      {
        backend: 'cuda',
        dtypes: [out.dtype],
        variant: 'own',
        run: ({ outputs }) => kernel(backendOf(context), outputs.out),
      },
    ],
  });
  return operator.run(context, { dtype: out.dtype, inputs: {}, outputs: { out }, attributes: undefined })
    .out as Tensor<D>;
}
