import type { FloatDType } from '@wgops/core';
import type { Expression } from '../generator/expression.js';
import type { ElementwiseFunction, NumericDType } from '../generator/types.js';

/** An operator of one operand, whose dtype is one of `A`. */
export type Unary<A extends NumericDType = FloatDType> = ElementwiseFunction<['x'], Expression, A>;

/** An operator of two operands that share one of the dtypes `A`. Either may be a number. */
export type Binary<A extends NumericDType = FloatDType> = ElementwiseFunction<['a', 'b'], Expression, A>;

/** An operator that compares two operands of one dtype, and gives bools. Either may be a number. */
export type Comparison = ElementwiseFunction<['a', 'b'], Expression<'bool'>, NumericDType>;

/** An operator of two bool operands, which gives bools. */
export type Logical = ElementwiseFunction<
  [{ name: 'a'; dtypes: ['bool'] }, { name: 'b'; dtypes: ['bool'] }],
  Expression<'bool'>,
  NumericDType
>;
