// Tensors on memory that other code owns or uses.
import type { Backend } from './backend.js';
import type { Context } from './context.js';
import type { DType } from './dtype.js';
import { argumentError, WgopsError } from './errors.js';
import { checkTensor, Tensor, type TensorSpec } from './tensor.js';
import { checkOutsideWarmUp } from './warm-up.js';

/** A back end's block for memory that a caller hands over. The same memory must give the same block each time. */
export interface BorrowedMemory<Memory extends object = object> {
  /** The block. `release` is called for it too, and must free only what `allocate` gave. */
  readonly memory: Memory;
  /** Whether it came from `allocate`, and so is the caller's only while the tensor that it was taken from lives. */
  readonly isAllocated: boolean;
}

/** For back ends: a tensor on a caller's memory, with no copy. `borrow` checks that the memory has room for `bytes`. */
export function wrapMemory<D extends DType, R extends number = number>(
  operator: string,
  context: Context,
  spec: TensorSpec<D>,
  borrow: (bytes: number) => BorrowedMemory,
): Tensor<D, R> {
  const bytes = context.checkSpec(operator, spec);
  const { memory, isAllocated } = borrow(bytes);
  if (isAllocated && !context.heap.isShared(memory)) {
    throw new WgopsError('DISPOSED', operator, 'buffer must be in use, got that of a tensor that has been disposed');
  }
  // An empty buffer cannot be bound.
  if (bytes === 0) return context.zeros(spec.shape, spec.dtype) as Tensor<D, R>;
  return Tensor.on(context, context.heap.borrow(memory), spec);
}

/** For back ends: a tensor's block, to hand to a caller. From then on the garbage collector does not free it. */
export function shareMemory<Memory extends object>(operator: string, tensor: Tensor): Memory {
  checkTensor(operator, 'the tensor', tensor);
  checkOutsideWarmUp(operator, tensor.context);
  tensor.context.heap.share(tensor.storage);
  return tensor.storage.memory as Memory;
}

/** What `ctx.device` and `ctx.wrap` need of the back end named `'webgpu'`. */
export interface WebGpuInterop {
  readonly device: GPUDevice;
  borrow(buffer: GPUBuffer, bytes: number): BorrowedMemory;
}

export function checkWebGpu(operator: string, backend: Backend): asserts backend is Backend & WebGpuInterop {
  if (backend.name === 'webgpu') return;
  throw argumentError('INVALID_ARGUMENT', operator, "the context's back end", '"webgpu"', backend.name);
}
