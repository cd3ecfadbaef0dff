// What translating an expression gives, and the order in which expressions are evaluated.
import type { ConstValue, Type } from 'wesl/core';
import type { Operand } from './library.js';
import type { Scope } from './names.js';

/** Evaluation gives the same whenever it happens. */
export const PURE = 0;
/** It reads memory that can change. */
export const READS = 1;
/** It changes memory, or waits for other threads. */
export const WRITES = 2;

/** The memory that a reference names. */
export interface Place {
  /** WGSL's address space. */
  readonly space: string;
  readonly isWritable: boolean;
  /** Whether it is a variable of the current function, so that no caller sees it change. */
  readonly isLocal?: boolean;
}

/** An expression that is evaluated on the device. */
export interface Value extends Operand {
  /** `PURE`, `READS` or `WRITES`. For a reference, it is that of finding the place and not of loading from it. */
  readonly effect: number;
  /** Makes it a reference, and `code` an lvalue. */
  readonly place?: Place;
}

/** An expression whose value is known. It has no code until its use says which concrete type it takes. */
export interface Constant {
  readonly constant: ConstValue;
  readonly type: Type;
  /** How it was written, if as a hexadecimal integer. */
  readonly hex?: string;
}

/** The value at a reference. Any other value is returned as it is. */
export function load({ code, type, effect, place }: Value): Value {
  return { code, type, effect: Math.max(effect, place?.isWritable ? READS : PURE) };
}

/** The strongest effect among values. */
export function effectOf(values: readonly Value[]): number {
  return Math.max(PURE, ...values.map(({ effect }) => effect));
}

/** Whether a result could depend on the order in which these values are evaluated. */
export function dependsOnOrder(values: readonly Value[]): boolean {
  return effectOf(values) === WRITES && values.filter(({ effect }) => effect !== PURE).length > 1;
}

/**
 * `write(values)`, with the values evaluated once each and from left to right. C++ promises no order for operands and
 * arguments, so they become the variables of a lambda, which unlike a statement can stand wherever an expression does.
 */
export function inOrder(
  scope: Scope,
  values: readonly Value[],
  write: (...values: Value[]) => string,
  isReference = false,
): string {
  const steps: string[] = [];
  const named = values.map((value) => {
    if (value.effect === PURE) return value;
    const code = scope.declare('operand');
    steps.push(`${value.place ? 'auto&' : 'const auto'} ${code} = ${value.code};`);
    return { ...value, code, effect: PURE };
  });
  // Without the parentheses, an index would start with `[[`, which opens an attribute.
  return `([&]${isReference ? '() -> auto&' : ''} { ${steps.join(' ')} return ${write(...named)}; })()`;
}
