// Reverse-mode differentiation of formulas. The result is a formula again, and so has a derivative in its turn.
import { NUMERIC_DTYPES } from '@wgops/core/internal';
import { call, type Expression, input, type Node, type Primitive, rewrite, stepsOf } from './expression.js';

/** Addition, which also gathers the gradients of a value that is used twice. */
export const SUM: Primitive = {
  name: 'add',
  dtypes: NUMERIC_DTYPES,
  wgsl: (_, a, b) => `${a} + ${b}`,
  cpu: () => (a, b) => a + b,
  gradient: (cotangent) => [cotangent, cotangent],
};

/**
 * The gradient of each `wanted` input that has one, by position. `seeds` gives, for each result, the position of the
 * input that holds its cotangent, if it has one.
 */
export function derive(
  results: readonly Node[],
  seeds: readonly (number | undefined)[],
  wanted: readonly boolean[],
): Map<number, Node> {
  const cotangents = new Map<Node, Expression>();
  const gather = (node: Node, term: Expression | undefined): void => {
    const sum = cotangents.get(node);
    if (term && node.kind === 'number') cotangents.set(node, sum ? call('number', SUM, [sum, term]) : term);
  };
  for (const [at, seed] of seeds.entries()) if (seed !== undefined) gather(results[at], input('number', seed));

  const gradients = new Map<number, Node>();
  for (const node of stepsOf(results).reverse()) {
    const { term } = node;
    const cotangent = cotangents.get(node);
    if (!cotangent) continue;
    if (term.kind === 'input' && wanted[term.index]) gradients.set(term.index, cotangent);
    if (term.kind !== 'call') continue;
    const terms = term.primitive.gradient?.(cotangent, ...(term.operands as Expression[])) ?? [];
    for (const [at, operand] of term.operands.entries()) gather(operand, terms[at]);
  }
  const merged = rewrite([...gradients.values()]);
  return new Map([...gradients.keys()].map((index, at) => [index, merged[at]]));
}
