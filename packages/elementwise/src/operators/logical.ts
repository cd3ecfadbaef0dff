import { NUMERIC_DTYPES } from '@wgops/core/internal';
import { definePrimitive } from '../generator/define.js';
import type { Expression } from '../generator/expression.js';
import type { ElementwiseFunction, NumericDType } from '../generator/types.js';
import type { Logical } from './signatures.js';

function logical(name: string, symbol: string, holds: (a: number, b: number) => number): Logical {
  const wgsl = (_: unknown, a: string, b: string): string => `${a} ${symbol} ${b}`;
  const primitive = { name, dtypes: NUMERIC_DTYPES, wgsl, cpu: () => holds };
  return definePrimitive(
    [
      { name: 'a', dtypes: ['bool'] },
      { name: 'b', dtypes: ['bool'] },
    ],
    primitive,
    'bool',
  );
}

/**
 * True where both `a` and `b` are.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([0, 0, 1, 1], [4], 'bool');
 * const b = ctx.tensor([0, 1, 0, 1], [4], 'bool');
 * console.log(await logicalAnd(a, b).read()); // [0, 0, 0, 1]
 * ```
 */
export const logicalAnd: Logical = /* @__PURE__ */ logical('logicalAnd', '&', (a, b) => a & b);

/**
 * True where `a` or `b` is.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([0, 0, 1, 1], [4], 'bool');
 * const b = ctx.tensor([0, 1, 0, 1], [4], 'bool');
 * console.log(await logicalOr(a, b).read()); // [0, 1, 1, 1]
 * ```
 */
export const logicalOr: Logical = /* @__PURE__ */ logical('logicalOr', '|', (a, b) => a | b);

/**
 * True where exactly one of `a` and `b` is.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([0, 0, 1, 1], [4], 'bool');
 * const b = ctx.tensor([0, 1, 0, 1], [4], 'bool');
 * console.log(await logicalXor(a, b).read()); // [0, 1, 1, 0]
 * ```
 */
export const logicalXor: Logical = /* @__PURE__ */ logical('logicalXor', '!=', (a, b) => a ^ b);

/**
 * True where `x` is false.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 1], [2], 'bool');
 * console.log(await logicalNot(x).read()); // [1, 0]
 * ```
 */
export const logicalNot: ElementwiseFunction<
  [{ name: 'x'; dtypes: ['bool'] }],
  Expression<'bool'>,
  NumericDType
> = /* @__PURE__ */ definePrimitive(
  [{ name: 'x', dtypes: ['bool'] }],
  { name: 'logicalNot', dtypes: NUMERIC_DTYPES, wgsl: (_, x) => `!${x}`, cpu: () => (x) => 1 - x },
  'bool',
);
