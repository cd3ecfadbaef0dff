// The types that turn a definition's list of inputs into the signatures of its function.
import type { BroadcastRank, DType, FloatDType, Tensor } from '@wgops/core';
import type { Expression, Kind } from './expression.js';

/** The dtypes that have arithmetic. */
export type NumericDType = Exclude<DType, 'bool'>;

/**
 * An input of an operator. A bare name stands for one in the dtype that the operands share. Otherwise `dtypes` is
 * `['bool']`, for a condition, or lists floats, where `'shared'` is that dtype.
 */
export type Input =
  | string
  | {
      /** The name in error messages. */
      readonly name: string;
      /** The dtypes that a tensor may have here. */
      readonly dtypes: readonly ['bool'] | readonly (FloatDType | 'shared')[];
    };

/** What a formula gives: one result, or several. */
export type Formula = Expression<Kind> | readonly Expression<Kind>[];

/** The arguments of a formula with inputs `I`. `Also` is what may stand for a number. */
export type Expressions<I extends readonly Input[], Also = never> = {
  -readonly [K in keyof I]: I[K] extends { dtypes: readonly ['bool'] } ? Expression<'bool'> : Expression | Also;
};

/** The arguments of a call in dtype `D`. The first few that can have only that dtype are the `Leading` ones. */
export type Operands<I extends readonly Input[], D extends DType, Leading = []> = I extends readonly [
  infer Head,
  ...infer Tail extends readonly Input[],
]
  ? Head extends { dtypes: readonly (infer Own)[] }
    ? [
        Tensor<Extract<Own, DType> | ('shared' extends Own ? D : never)> | (Own extends 'bool' ? never : number),
        ...Operands<Tail, D, Leading>,
      ]
    : Leading extends [infer First, ...infer Others]
      ? [First, ...Operands<Tail, D, Others>]
      : [Tensor<D> | number, ...Operands<Tail, D>]
  : [];

/**
 * A call's arguments, which are inferred whole as `T`: `Given`, and then `{ out }`. TypeScript would let any other option
 * through the intersection, so each is refused by name.
 */
export type Arguments<T extends unknown[], Given extends unknown[], Out> = T &
  [...Given, options?: { readonly out?: Out } & NoInfer<{ [K in Exclude<keyof T[Given['length']], 'out'>]: never }>];

/** The rank that the tensors among arguments `T` broadcast to. `R` holds that of the earlier ones, if there are any. */
export type ResultRank<T, R extends number[] = []> = T extends readonly [infer Head, ...infer Tail]
  ? Head extends { readonly shape: { readonly length: infer Own extends number } }
    ? ResultRank<Tail, [R extends [] ? Own : BroadcastRank<R[0], Own>]>
    : ResultRank<Tail, R>
  : T extends readonly []
    ? R extends []
      ? number
      : R[0]
    : number;

/** The tensors that a formula gives in dtype `D` and rank `R`. */
export type Results<F, D extends DType, R extends number = number> =
  F extends Expression<infer K>
    ? Tensor<K extends 'bool' ? 'bool' : D, R>
    : { -readonly [K in keyof F]: Results<F[K], D, R> };

/**
 * An operator with inputs `I`, which gives `F` and whose operands share one of the dtypes `A`. On tensors and numbers
 * it queues a kernel. On expressions, inside a formula, it becomes part of that formula.
 */
export interface ElementwiseFunction<
  I extends readonly Input[],
  F extends Formula = Expression,
  A extends NumericDType = FloatDType,
> {
  /** Inside a formula. */
  (...operands: Expressions<I, number>): F;
  /** With two numbers first. */
  <D extends A = A & 'f32', T extends unknown[] = unknown[]>(
    ...operands: Arguments<T, Operands<I, D, [number, number]>, Results<F, NoInfer<D>>>
  ): Results<F, D, ResultRank<T>>;
  /** With a number, and then a tensor, which decides the dtype. */
  <D extends A, T extends unknown[] = unknown[]>(
    ...operands: Arguments<T, Operands<I, NoInfer<D>, [number, Tensor<D>]>, Results<F, NoInfer<D>>>
  ): Results<F, D, ResultRank<T>>;
  /** With a tensor first, which decides the dtype. */
  <D extends A, T extends unknown[] = unknown[]>(
    ...operands: Arguments<T, Operands<I, NoInfer<D>, [Tensor<D>]>, Results<F, NoInfer<D>>>
  ): Results<F, D, ResultRank<T>>;
  /** The same with plain parameters. TypeScript uses the last signature where the operator is passed as a value. */
  <D extends A, R extends number>(
    ...operands: [...Operands<I, NoInfer<D>, [Tensor<D, R>]>, options?: { readonly out?: Results<F, NoInfer<D>> }]
  ): Results<F, D, I extends readonly [Input] ? R : number>;
}

/** What `defineElementwise` takes. */
export interface ElementwiseDefinition<I extends readonly Input[], F extends Formula, A extends NumericDType> {
  /** The name in error messages. */
  readonly name: string;
  /** The operands, in order. */
  readonly inputs: I;
  /** The dtypes that the operands may share: the floats, unless this says otherwise. */
  readonly dtypes?: readonly A[];
  /** One element of the result, or of each result, written with operators. It is called once, with expressions. */
  formula(...operands: Expressions<I>): F;
  /**
   * The gradient of each operand, given that of a lone result: `undefined` where there is none. Without this, the
   * formula is differentiated.
   */
  gradient?(cotangent: Expression, ...operands: Expressions<I>): readonly (Expression | undefined)[];
}
