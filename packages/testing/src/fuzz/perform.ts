// Makes a planned call in a context.
import { type Context, type DType, mapTensors, type Tensor, tensorsOf, vjpAsync } from '@wgops/core';
import { isFloat } from '../arrays.js';
import { normals } from '../random.js';
import { CONTEXT, mapChildren, PlannedCall, PlannedTensor, tensorsIn } from './plan.js';

const [COPY_SRC, COPY_DST, STORAGE] = [0x04, 0x08, 0x80];

/** The tensors of a plan, in one context. */
export class Stage {
  readonly tensors = new Map<PlannedTensor, Tensor>();
  private readonly buffers: GPUBuffer[] = [];

  /** @param foreign Another context, for the tensors that are planned to be there. */
  constructor(
    readonly context: Context,
    private readonly planned: PlannedCall,
    foreign: Context = context,
  ) {
    for (const plan of tensorsIn(planned)) {
      const tensor = (plan.place === 'foreign' ? foreign : context).tensor(plan.values, plan.shape, plan.dtype);
      this.tensors.set(plan, plan.place === 'wrapped' && context.backend === 'webgpu' ? this.wrap(tensor) : tensor);
      if (plan.place === 'disposed') tensor.dispose();
    }
  }

  /** Makes the call. It frees what the inner calls make, such as prepared masks, and relies on no scope. */
  run(tensors: ReadonlyMap<PlannedTensor, Tensor> = this.tensors, beforeCall?: () => void): unknown {
    const inner: unknown[] = [];
    const build = (node: unknown): unknown => {
      if (node === CONTEXT) return this.context;
      if (node instanceof PlannedTensor) return tensors.get(node);
      if (!(node instanceof PlannedCall)) return mapChildren(node, build);
      const made = node.run(...node.args.map(build));
      inner.push(made);
      return made;
    };
    try {
      const args = this.planned.args.map(build);
      beforeCall?.();
      const result = this.planned.run(...args);
      if (result instanceof Promise) {
        const pending = inner.splice(0);
        return result.finally(() => free(pending));
      }
      return result;
    } finally {
      free(inner);
    }
  }

  /** The call's result, with its gradients up to `order` for all its float tensors. */
  differentiate(order: number): unknown {
    const floats = [...this.tensors].filter(
      ([{ dtype, place }]) => isFloat(dtype) && place !== 'foreign' && place !== 'disposed',
    );
    let f = (...xs: Tensor[]): unknown =>
      this.run(new Map([...this.tensors, ...floats.map(([plan], at) => [plan, xs[at]] as const)]));
    for (let times = 0; times < order; times++) f = withGradients(f);
    return f(...floats.map(([, tensor]) => tensor));
  }

  dispose(): void {
    for (const tensor of this.tensors.values()) tensor.dispose();
    if (this.buffers.length > 0 && !this.context.disposed) this.context.flush();
    for (const buffer of this.buffers) buffer.destroy();
  }

  /** The same values on a buffer with no room to spare, as another library might hand over. */
  private wrap(tensor: Tensor): Tensor {
    const { device } = this.context;
    const buffer = device.createBuffer({ size: tensor.byteLength, usage: STORAGE | COPY_SRC | COPY_DST });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(tensor.buffer, 0, buffer, 0, tensor.byteLength);
    device.queue.submit([encoder.finish()]);
    this.buffers.push(buffer);
    tensor.dispose();
    return this.context.wrap(buffer, tensor.shape, tensor.dtype);
  }
}

/** Disposes of all that can be, in a tree. */
export function free(tree: unknown): void {
  const { dispose } = Object(tree) as { dispose?: () => void };
  if (dispose) dispose.call(tree);
  else mapChildren(tree, free);
}

function cotangentFor({ context, shape, dtype, size }: Tensor, seed: number): Tensor<DType> {
  return isFloat(dtype) ? context.tensor(normals(size, seed, { dtype }), shape, dtype) : context.zeros(shape, dtype);
}

/** A function that gives the result of `f`, and its gradients under seeded cotangents. */
export function withGradients(f: (...xs: Tensor[]) => unknown): (...xs: Tensor[]) => Promise<unknown> {
  return async (...xs) => {
    const { output, pullback } = await vjpAsync(f, xs);
    const cotangent = mapTensors(output, cotangentFor);
    try {
      return [output, await pullback(cotangent as never)];
    } catch (error) {
      free(output);
      throw error;
    } finally {
      pullback.dispose();
      for (const tensor of tensorsOf(cotangent)) tensor.dispose();
    }
  };
}
