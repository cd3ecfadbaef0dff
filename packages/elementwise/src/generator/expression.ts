import { type DType, WgopsError } from '@wgops/core';

/** The type that a formula computes in: `f32` for every float dtype. */
export type Scalar = 'f32' | 'i32' | 'u32';

/** Gives a gradient for each operand from that of the result. An operand that has none gets `undefined`. */
export type GradientRule = (cotangent: Expression, ...operands: Expression[]) => readonly (Expression | undefined)[];

/** An operation that is not made of others. */
export interface Primitive {
  /**
   * That of the operator which it is, or one of three that only formulas use: `logOnePlusExp`, `normalCdf`, and
   * `first`, whose value is its first operand.
   */
  readonly name: string;
  /** @internal The dtypes that it works on. */
  readonly dtypes?: readonly DType[];
  /** @internal The WGSL functions that `wgsl` calls. */
  readonly functions?: readonly string[];
  /** @internal An expression in the operands, which are variables. Absent if the result is the first operand. */
  wgsl?(scalar: Scalar, ...operands: string[]): string;
  /** @internal The same on the CPU, where a bool is 0 or 1. The result is then rounded, or wrapped, to `scalar`. */
  cpu?(scalar: Scalar): (a: number, b: number, c: number) => number;
  /** @internal */
  readonly gradient?: GradientRule;
}

/** What an expression is: a constant, an input by its position, or a primitive of earlier expressions. */
export type Term =
  | { readonly kind: 'constant'; readonly value: number }
  | { readonly kind: 'input'; readonly index: number }
  | { readonly kind: 'call'; readonly primitive: Primitive; readonly operands: readonly Expression<Kind>[] };

/** What an expression's value is. */
export type Kind = 'number' | 'bool';

/** One element's value inside a formula. Operators take it in place of a tensor, and then give another. */
export class Expression<K extends Kind = 'number'> {
  /** What its value is. */
  readonly kind: K;
  /** How it is computed, for a back end to translate. */
  readonly term: Term;
  /** @internal The steps on its longest path from an input or a constant. */
  readonly depth: number;

  /** @internal */
  constructor(kind: K, term: Term) {
    this.kind = kind;
    this.term = term;
    this.depth = depthOf(operandsOf(this)) + Number(term.kind === 'call');
  }

  /** @internal Without this, `x * 2` or `x > 0` in a formula would quietly give NaN or false. */
  valueOf(): never {
    const detail = "a formula cannot use JavaScript's operators on an expression: call add, mul, greater and so on";
    throw new WgopsError('INVALID_ARGUMENT', 'defineElementwise', detail);
  }

  /** @internal What an error message shows. */
  toString(): string {
    return `a ${this.kind} expression`;
  }
}

/** An expression of either kind. */
export type Node = Expression<Kind>;

export function constant(value: number): Expression {
  return new Expression('number', { kind: 'constant', value });
}

export function input<K extends Kind>(kind: K, index: number): Expression<K> {
  return new Expression(kind, { kind: 'input', index });
}

export function call<K extends Kind>(kind: K, primitive: Primitive, operands: readonly Node[]): Expression<K> {
  return new Expression(kind, { kind: 'call', primitive, operands });
}

export function operandsOf({ term }: Node): readonly Node[] {
  return term.kind === 'call' ? term.operands : [];
}

export function depthOf(nodes: readonly Node[]): number {
  return nodes.reduce((most, { depth }) => Math.max(most, depth), 0);
}

/** `results` and all that they are made of, each once and after its operands. */
export function stepsOf(results: readonly Node[]): Node[] {
  const steps = new Set<Node>();
  // The stack is explicit, since a formula may be deeper than JavaScript's.
  const pending = results.toReversed();
  for (let node = pending.at(-1); node; node = pending.at(-1)) {
    const operand = operandsOf(node).find((each) => !steps.has(each));
    if (operand) pending.push(operand);
    else steps.add(pending.pop() as Node);
  }
  return [...steps];
}

/** The positions of the inputs that `results` read, ascending. */
export function inputsOf(results: readonly Node[]): number[] {
  const indices = stepsOf(results).flatMap(({ term }) => (term.kind === 'input' ? [term.index] : []));
  return [...new Set(indices)].sort((a, b) => a - b);
}

/**
 * `results` with equal parts merged, which keeps higher derivatives from growing exponentially. `replace` may give
 * a stand-in for any part, whose operands have been rewritten already.
 */
export function rewrite(
  results: readonly Node[],
  replace?: (original: Node, operands: readonly Node[]) => Node | undefined,
): Node[] {
  const ids = new Map<object, number>();
  const idOf = (part: object): number => ids.get(part) ?? ids.set(part, ids.size).size - 1;
  const byKey = new Map<string, Node>();
  const rewritten = new Map<Node, Node>();
  const merge = (node: Node, operands: readonly Node[]): Node => {
    const { kind, term } = node;
    const key =
      term.kind === 'call'
        ? `${idOf(term.primitive)}(${operands.map(idOf)})`
        : term.kind === 'input'
          ? `x${term.index}`
          : `${Object.is(term.value, -0) ? '-' : ''}${term.value}`;
    if (!byKey.has(key)) byKey.set(key, term.kind === 'call' ? call(kind, term.primitive, operands) : node);
    return byKey.get(key) as Node;
  };
  for (const node of stepsOf(results)) {
    const operands = operandsOf(node).map((operand) => rewritten.get(operand) as Node);
    rewritten.set(node, replace?.(node, operands) ?? merge(node, operands));
  }
  return results.map((result) => rewritten.get(result) as Node);
}
