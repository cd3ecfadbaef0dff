import type { Context } from '../context.js';
import type { DType, FloatDType } from '../dtype.js';
import type { Structured } from '../structure.js';
import type { Tensor } from '../tensor.js';

/** The gradient of a tree: the same form, with `undefined` for each leaf that is not a float tensor. */
export type Gradient<T> = T extends Tensor<infer D extends DType> | Structured<infer D extends DType>
  ? D extends FloatDType
    ? T
    : undefined
  : T extends Context | ((...args: never) => unknown)
    ? undefined
    : T extends ReadonlyMap<infer Key, infer Child>
      ? Map<Key, Gradient<Child>>
      : T extends ReadonlySet<infer Child>
        ? Set<Gradient<Child>>
        : T extends object
          ? { -readonly [K in keyof T]: Gradient<T[K]> }
          : undefined;

/** A cotangent for a tree: the same form, in which any part may be absent and is then zero. */
export type Cotangent<T> =
  | undefined
  | (T extends Tensor<infer D extends DType>
      ? Tensor<D>
      : T extends Structured<infer D extends DType>
        ? T | Tensor<D>
        : T extends ReadonlyMap<infer Key, infer Child>
          ? ReadonlyMap<Key, Cotangent<Child>>
          : T extends ReadonlySet<infer Child>
            ? ReadonlySet<Cotangent<Child>>
            : T extends (...args: never) => unknown
              ? unknown
              : T extends object
                ? { readonly [K in keyof T]?: Cotangent<T[K]> }
                : never);

/** Turns a cotangent of a function's output into the gradients of its inputs. It can be called many times. */
export interface Pullback<Output, Result> {
  (cotangent: Cotangent<Output>): Result;
  /** Frees the tensors that it saved. The end of the scope that it was made in does the same. */
  dispose(): void;
  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void;
}

/** What `vjp` and `vjpAsync` give. */
export interface VjpResult<Output, Gradients> {
  /** What the function returned. */
  readonly output: Output;
  /** The way back from a cotangent of `output`. */
  readonly pullback: Pullback<Output, Gradients>;
}

/** What has a gradient: a tensor of one element, or an object with one as its `loss`. The other fields are auxiliary. */
export type Objective = Tensor<FloatDType> | { readonly loss: Tensor<FloatDType> };

/** What the functions from `valueAndGrad` and `valueAndGradAsync` give. */
export interface ValueAndGrad<Value, Input> {
  /** What the function returned. */
  readonly value: Value;
  /** Its gradient with respect to the first argument. */
  readonly grad: Gradient<Input>;
}
