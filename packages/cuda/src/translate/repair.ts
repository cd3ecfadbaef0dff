// Corrections to what `wesl` 0.7 parses, made before anything reads it.
import type {
  BinaryExpression,
  BinaryOperator,
  ExpressionElem,
  LetElem,
  Literal,
  Scope,
  ScopeItem,
  WeslAST,
} from 'wesl/core';

/** Loosest first, as in C++, so that the translation needs no parentheses but the shader's own. */
const PRECEDENCE = ['||', '&&', '|', '^', '&', '== !=', '< <= > >=', '<< >>', '+ -', '* / %'].map((level) =>
  level.split(' '),
);

function precedenceOf({ value }: BinaryOperator): number {
  return PRECEDENCE.findIndex((level) => level.includes(value));
}

/**
 * `wesl` ends a right operand too early when its operators get looser, and so reads `a && b * c < d` as
 * `(a && b * c) < d`. This lists the chain's operands again, and groups them by operator precedence.
 */
function regroup(root: BinaryExpression): void {
  const operands: ExpressionElem[] = [];
  const pending: BinaryOperator[] = [];
  const reduce = (least: number): void => {
    while (pending.length > 0 && precedenceOf(pending[pending.length - 1]) >= least) {
      const [left, right] = operands.splice(-2);
      const operator = pending.pop() as BinaryOperator;
      operands.push({ kind: 'binary-expression', operator, left, right, start: left.start, end: right.end });
    }
  };
  const read = (node: ExpressionElem): void => {
    if (node.kind !== 'binary-expression') {
      repairNode(node);
      operands.push(node);
      return;
    }
    read(node.left);
    reduce(precedenceOf(node.operator));
    pending.push(node.operator);
    read(node.right);
  };
  read(root);
  reduce(0);
  Object.assign(root, operands[0]);
}

/** `wesl` cannot evaluate a hexadecimal float, so it becomes the decimal of the same double. */
function toDecimal(literal: Literal): void {
  const match = /^0x(?=.*[.p])([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d+)([fh]?))?$/i.exec(literal.value);
  if (!match) return;
  const [, whole, fraction, power = '0', suffix = ''] = match;
  const value = Number(BigInt(`0x0${whole}${fraction}`)) * 2 ** (Number(power) - 4 * fraction.length);
  literal.value = value.toExponential() + suffix;
}

function repairNode(node: object): void {
  const { kind } = node as { kind?: string };
  if (kind === 'binary-expression') regroup(node as BinaryExpression);
  else if (kind === 'literal') toDecimal(node as Literal);
  else {
    // Identifiers and scopes, which lead back up the tree, have no position.
    for (const [key, child] of Object.entries(node)) {
      if (Array.isArray(child) || child?.start !== undefined || key === 'attribute') repairNode(child);
    }
  }
}

/** `wesl` lists a local name before its type and initializer, and so binds the second `x` of `let x = x + 1` to the first. */
function repairScope({ contents }: Scope): void {
  for (const item of contents) if ('contents' in item) repairScope(item);
  for (let at = contents.length - 1; at >= 0; at--) {
    const item = contents[at];
    if (item.kind !== 'decl' || item.isGlobal) continue;
    const { name, end } = item.declElem as LetElem;
    const isWithin = (next?: ScopeItem): boolean =>
      next?.kind === 'ref' ? next.refIdentElem.start < end : next !== undefined && next === name.typeScope;
    let to = at;
    for (; isWithin(contents[to + 1]); to++) contents[to] = contents[to + 1];
    contents[to] = item;
  }
}

/** Corrects a shader in place, before its names are bound. */
export function repair({ moduleElem, rootScope }: WeslAST): void {
  repairNode(moduleElem);
  repairScope(rootScope);
}
