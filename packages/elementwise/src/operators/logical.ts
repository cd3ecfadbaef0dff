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

/** True where both `a` and `b` are. */
export const logicalAnd: Logical = /* @__PURE__ */ logical('logicalAnd', '&', (a, b) => a & b);

/** True where `a` or `b` is. */
export const logicalOr: Logical = /* @__PURE__ */ logical('logicalOr', '|', (a, b) => a | b);

/** True where exactly one of `a` and `b` is. */
export const logicalXor: Logical = /* @__PURE__ */ logical('logicalXor', '!=', (a, b) => a ^ b);

/** True where `x` is false. */
export const logicalNot: ElementwiseFunction<
  [{ name: 'x'; dtypes: ['bool'] }],
  Expression<'bool'>,
  NumericDType
> = /* @__PURE__ */ definePrimitive(
  [{ name: 'x', dtypes: ['bool'] }],
  { name: 'logicalNot', dtypes: NUMERIC_DTYPES, wgsl: (_, x) => `!${x}`, cpu: () => (x) => 1 - x },
  'bool',
);
