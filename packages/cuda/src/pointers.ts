// Sharing tensors with other CUDA code in the process.
import type { Context, DType, Shape, Tensor } from '@wgops/core';
import { argumentError, checkContext } from '@wgops/core/internal';
import { backendOf, checkTensor, shareMemory, wrapMemory } from '@wgops/core/kernel';
import type { StreamBackend } from './backend.js';
import type { Block } from './pool.js';

export function checkCuda(operator: string, { backend }: Context): void {
  if (backend !== 'cuda')
    throw argumentError('INVALID_ARGUMENT', operator, "the context's back end", '"cuda"', backend);
}

/**
 * A tensor on your own device memory, with no copy. `pointer` is a multiple of 16, on the context's GPU. The memory stays
 * yours, and must last until the work queued on the tensor is done.
 */
export function wrapPointer<const S extends Shape, D extends DType = 'f32'>(
  context: Context,
  pointer: bigint,
  shape: S,
  dtype: D = 'f32' as D,
): Tensor<NoInfer<D>, S['length']> {
  checkContext('wrapPointer', context);
  checkCuda('wrapPointer', context);
  const backend = backendOf<StreamBackend>(context);
  return wrapMemory('wrapPointer', context, { shape, dtype }, (bytes) => backend.borrow(pointer, bytes));
}

/**
 * The device address of a tensor's elements, which is reused once the tensor is disposed. Queue work that touches it on
 * the back end's `stream`, or await `ctx.sync()` first. Once it has been asked for, the garbage collector no longer frees
 * the tensor.
 */
export function pointerOf(tensor: Tensor): bigint {
  checkTensor('pointerOf', 'the tensor', tensor);
  checkCuda('pointerOf', tensor.context);
  return shareMemory<Block>('pointerOf', tensor).pointer;
}
