// WGSL's operators and conversions. C++'s own is used wherever it means the same, and a helper where C++ leaves the
// result undefined: signed overflow, division by zero, wide shifts, and floats outside an integer's range.
import { boolType, elemScalar, type ScalarKind, type Type, vecType } from 'wesl/core';
import { type Library, type Operand, partOf, times } from './library.js';

/** The scalar of a scalar, a vector or a matrix. */
export function scalarOf(type: Type): ScalarKind | undefined {
  return elemScalar(type)?.scalar;
}

/** A helper's name, and its body in `a` and `b`. */
type Helper = readonly [name: string, body: string];

const OVERFLOWS = 'b == 0 || (a == -2147483647 - 1 && b == -1)';

const HELPERS: Partial<Record<ScalarKind, Record<string, Helper>>> = {
  i32: {
    '+': ['add', 'i32(u32(a) + u32(b))'],
    '-': ['subtract', 'i32(u32(a) - u32(b))'],
    '*': ['multiply', 'i32(u32(a) * u32(b))'],
    '/': ['divide', `a / (${OVERFLOWS} ? 1 : b)`],
    '%': ['remainder', `a % (${OVERFLOWS} ? 1 : b)`],
    '<<': ['shiftLeft', 'i32(u32(a) << (b & 31u))'],
    '>>': ['shiftRight', 'a >> (b & 31u)'],
  },
  u32: {
    '/': ['divide', 'a / (b > 1u ? b : 1u)'],
    '%': ['remainder', 'a % (b > 1u ? b : 1u)'],
    '<<': ['shiftLeft', 'a << (b & 31u)'],
    '>>': ['shiftRight', 'a >> (b & 31u)'],
  },
  f32: { '%': ['remainder', 'fmodf(a, b)'] },
};

/** The operators that compare, and so give bools. */
export const COMPARISONS: readonly string[] = ['==', '!=', '<', '<=', '>', '>='];

/** Whether the right operand is a literal for which C++ defines the operator. */
function isSafeLiteral(operator: string, left: Operand, { code }: Operand): boolean {
  const value = /^\d+u?$/.test(code) ? Number.parseInt(code, 10) : Number.NaN;
  if (operator === '/' || operator === '%') return value > 0;
  return value < 32 && (operator === '>>' || (operator === '<<' && scalarOf(left.type) === 'u32'));
}

/** `left operator right`, of the type `result`. The operands bind at least as tightly as the operator. */
export function binary(library: Library, operator: string, left: Operand, right: Operand, result: Type): string {
  const infix = `${left.code} ${operator} ${right.code}`;
  if (result.kind === 'scalar') {
    // C++ promotes bools to ints.
    if (result.scalar === 'bool' && ['&', '|'].includes(operator)) return `bool(${infix})`;
    const helper = HELPERS[result.scalar]?.[operator];
    if (!helper || isSafeLiteral(operator, left, right)) return infix;
    return library.call(helper[0], [left, right], result, () => helper[1]);
  }
  const isProduct =
    operator === '*' &&
    [left, right].some(({ type }) => type.kind === 'matrix') &&
    [left, right].every(({ type }) => type.kind !== 'scalar');
  const part = partOf({ code: '', type: result }, 0).type;
  library.define(
    `operator${operator}`,
    [left, right],
    result,
    isProduct
      ? (a, b) => matrixProduct(library, a, b, result)
      : library.componentwise(result, (a, b) => binary(library, operator, a, b, part)),
  );
  return infix;
}

/** The sum of the products of two named operands' parts, from the first. */
export function sumOfProducts(library: Library, a: Operand, b: Operand, count: number, type: Type): string {
  const terms = times(count, (at) => binary(library, '*', partOf(a, at), partOf(b, at), type));
  return terms.reduce((sum, term) => binary(library, '+', { code: sum, type }, { code: term, type }, type));
}

function matrixProduct(library: Library, a: Operand, b: Operand, result: Type): string {
  if (b.type.kind === 'vector') return sumOfProducts(library, a, b, b.type.size, result);
  const { cols = 0, rows = 0 } = b.type.kind === 'matrix' ? b.type : {};
  const part = partOf({ code: '', type: result }, 0).type;
  const parts = times(cols, (at) =>
    a.type.kind === 'vector'
      ? sumOfProducts(library, a, partOf(b, at), rows, part)
      : binary(library, '*', a, partOf(b, at), part),
  );
  return library.construct(result, parts);
}

/** `-`, `~` or `!` of an operand. */
export function unary(library: Library, operator: string, operand: Operand): string {
  const { code, type } = operand;
  if (type.kind === 'vector') {
    const each = library.componentwise(type, (a) => unary(library, operator, a));
    library.define(`operator${operator}`, [operand], type, each);
  } else if (operator === '-' && scalarOf(type) === 'i32') {
    return library.call('negate', [operand], type, () => 'i32(0u - u32(a))');
  }
  return code.startsWith('-') ? `${operator}(${code})` : `${operator}${code}`;
}

/** The hardware saturates at the integer's limit, and WGSL at the last f32 below it. Both take NaN to 0. */
const FROM_FLOAT: Partial<Record<ScalarKind, string>> = {
  i32: 'min(__float2int_rz(a), 2147483520)',
  u32: 'min(__float2uint_rz(a), 4294967040u)',
};

/** A scalar or a vector converted to another of the same shape. */
export function convert(library: Library, operand: Operand, result: Type): string {
  const name = library.nameOf(result);
  if (result.kind === 'vector') {
    const each = library.componentwise(result, (a) => convert(library, a, result.elem));
    return library.call(`to_${name}`, [operand], result, each);
  }
  const saturating = scalarOf(operand.type) === 'f32' && FROM_FLOAT[name as ScalarKind];
  return saturating ? library.call(`to_${name}`, [operand], result, () => saturating) : `${name}(${operand.code})`;
}

/** The same bits as another type of the same shape. */
export function bitcast(library: Library, operand: Operand, result: Type): string {
  const [from, to] = [scalarOf(operand.type), scalarOf(result)];
  if (from === to) return `(${operand.code})`;
  const body = to === 'f32' ? '__uint_as_float(u32(a))' : `${to}(${from === 'f32' ? '__float_as_uint(a)' : 'a'})`;
  return library.lift(`bitcast_${to}`, [operand], result, () => body);
}

/** The type of the result of comparing operands of this type. */
export function comparisonType(type: Type): Type {
  return type.kind === 'vector' ? vecType(type.size, boolType) : boolType;
}
