// An array stays in registers only if every index into it is a constant once loops are unrolled. NVRTC unrolls by the
// size of a loop's body, and gives up on the large ones that hold a tile of accumulators. So we tell it which to unroll.
import {
  type DeclIdent,
  type ExpressionElem,
  evalConstExpr,
  type FnElem,
  type ForElem,
  refDecl,
  scalarToNumber,
  type Type,
  type TypeContext,
} from 'wesl/core';

/** A thread has 255 registers, so a longer array is in memory whatever we do, and a longer loop cannot be walking one. */
const MOST_STEPS = 256;

/** Finds the loops whose counters reach an index into registers, also through `let`s and calls. */
export class Unrolling {
  private readonly indices = new Set<DeclIdent>();

  constructor(private readonly context: TypeContext) {}

  /** Takes note of an index into a value of this type that a thread holds for itself. */
  noteIndex(index: ExpressionElem, into: Type): void {
    if (into.kind !== 'array' || (into.count ?? 0) <= MOST_STEPS) this.follow(index);
  }

  /** Takes note of a call of a function that has been translated. */
  noteCall({ params }: FnElem, args: readonly ExpressionElem[]): void {
    for (const [at, { name }] of params.entries())
      if (args[at] && this.indices.has(name.decl.ident)) this.follow(args[at]);
  }

  /** Whether to unroll a loop whose body has been translated: it counts up between constants, and indexes registers. */
  isNeeded({ init, condition, update }: ForElem): boolean {
    if (init?.kind !== 'var' || !this.indices.has(init.name.decl.ident)) return false;
    if (condition?.kind !== 'binary-expression' || !['<', '<='].includes(condition.operator.value)) return false;
    const isSum = update?.kind === 'assign' && update.op.value === '+=';
    const step = update?.kind === 'increment' ? 1 : isSum ? this.numberOf(update.rhs) : Number.NaN;
    return (this.numberOf(condition.right) - (init.init ? this.numberOf(init.init) : 0)) / step <= MOST_STEPS;
  }

  private numberOf(node: ExpressionElem): number {
    const value = evalConstExpr(node, this.context);
    return (value && scalarToNumber(value)) ?? Number.NaN;
  }

  private follow(node: ExpressionElem): void {
    if (node.kind === 'ref') {
      const declared = refDecl(node.ident, this.context.bindings);
      if (!declared || this.indices.has(declared)) return;
      this.indices.add(declared);
      if (declared.declElem?.kind === 'let' && declared.declElem.init) this.follow(declared.declElem.init);
    } else if (node.kind === 'binary-expression') {
      this.follow(node.left);
      this.follow(node.right);
    } else if (node.kind === 'parenthesized-expression' || node.kind === 'unary-expression') {
      this.follow(node.expression);
    } else if (node.kind === 'call-expression') {
      for (const argument of node.arguments) this.follow(argument);
    }
  }
}
