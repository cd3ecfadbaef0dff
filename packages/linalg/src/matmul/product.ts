import type { Tensor } from '@wgops/core';

/** How one operand of a product is stored. */
export interface Factor {
  /** Whether memory holds the transpose of the matrix that is multiplied. */
  readonly transposed: boolean;
  /** Whether one matrix serves the whole batch. */
  readonly shared: boolean;
}

/** `count` products of `rows × inner` by `inner × columns`. Kernels go by this, and not by their tensors' shapes. */
export interface Product {
  readonly count: number;
  readonly rows: number;
  readonly columns: number;
  readonly inner: number;
  readonly a: Factor;
  readonly b: Factor;
}

/**
 * What the kernels of `matmul` take. `a`, `b` and `out` have the kernel's dtype, but any one of them may be f32 instead:
 * `out` if the caller asks for that, and an operand in the gradient of such a call.
 */
export type MatmulSignature = {
  inputs: { a: Tensor; b: Tensor };
  outputs: { out: Tensor };
  attributes: Product;
};

const flipped = ({ transposed, shared }: Factor): Factor => ({ transposed: !transposed, shared });

/** The product whose result is the transpose of this one's: its operands change places. */
export function transposeOf({ count, rows, columns, inner, a, b }: Product): Product {
  return { count, rows: columns, columns: rows, inner, a: flipped(b), b: flipped(a) };
}

/** `G · Bᵀ` and `Aᵀ · G`: the gradients of the matrices as they are multiplied, which may not be as they are stored. */
export function gradientProducts({ count, rows, columns, inner, a, b }: Product): Record<'a' | 'b', Product> {
  const cotangent = { transposed: false, shared: false };
  return {
    a: { count, rows, columns: inner, inner: columns, a: cotangent, b: flipped(b) },
    b: { count, rows: inner, columns, inner: rows, a: flipped(a), b: cotangent },
  };
}
