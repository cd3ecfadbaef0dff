// The checks of a user's definition. This package's own need none, so a bundle of those leaves this file out.
import { WgopsError } from '@wgops/core';
import { argumentError, checkDType, checkOptions, isFloat, NUMERIC_DTYPES } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Given, parameterOf } from './definition.js';
import { depthOf, Expression, type GradientRule, type Node, operandsOf } from './expression.js';
import type { Formula, Input } from './types.js';

/** A driver's time to compile a chain of steps grows faster than its length. */
const MAX_DEPTH = 5000;

/** An operator inside a formula runs its own formula, so each level of that takes JavaScript's stack. */
const MAX_NESTING = 500;
let nesting = 0;

function refuse(argument: string, expected: string, actual: unknown): Error {
  return argumentError('INVALID_ARGUMENT', 'defineElementwise', argument, expected, actual);
}

function isFilled(list: unknown): list is readonly unknown[] {
  return Array.isArray(list) && list.length > 0;
}

/** Gives the input's name. */
function checkInput(given: Input, at: number, takesIntegers: boolean): string {
  const { name, dtypes, kind } = parameterOf(given);
  if (typeof name !== 'string' || !isFilled(dtypes)) throw refuse(`inputs[${at}]`, 'a name or { name, dtypes }', given);
  if (kind === 'bool' || dtypes.every((dtype) => dtype === 'shared' || (!takesIntegers && isFloat(dtype)))) return name;
  throw refuse(`the dtypes of ${name}`, `["bool"], or ${takesIntegers ? '' : 'floats and '}"shared"`, dtypes);
}

function checkResults(name: string, what: string, results: readonly Node[], operands: readonly Node[]): void {
  const depth = depthOf(results) - depthOf(operands);
  if (depth > MAX_DEPTH) throw argumentError('TOO_LARGE', name, what, `at most ${MAX_DEPTH} steps deep`, depth);
  // An expression from elsewhere would stand for whichever input has its position in the formula being traced.
  const seen = new Set(operands);
  const pending = [...results];
  for (const node of pending) {
    if (seen.has(node)) continue;
    if (node.term.kind === 'input') {
      throw argumentError('INVALID_ARGUMENT', name, `the result of ${what}`, 'made from its own arguments', node);
    }
    seen.add(node);
    pending.push(...operandsOf(node));
  }
}

type Apply = (...operands: Node[]) => Formula;

function checkedFormula(name: string, apply: Apply, hasGradient: boolean): Apply {
  return (...operands) => {
    if (nesting === MAX_NESTING) {
      const detail = `operators may be defined through one another at most ${MAX_NESTING} deep`;
      throw new WgopsError('TOO_LARGE', name, detail);
    }
    let formula: Formula;
    nesting++;
    try {
      formula = apply(...operands);
    } finally {
      nesting--;
    }
    const isList = isFilled(formula) && formula.every((result) => result instanceof Expression);
    if (!(formula instanceof Expression || (isList && !hasGradient))) {
      const expected = hasGradient ? 'one expression, since it has a gradient' : 'an expression or an array of them';
      throw argumentError('INVALID_ARGUMENT', name, 'the result of formula', expected, formula);
    }
    checkResults(name, 'formula', [formula].flat(), operands);
    return formula;
  };
}

function checkedGradient(name: string, rule: GradientRule): GradientRule {
  return (cotangent, ...operands) => {
    const terms = rule(cotangent, ...operands);
    const isTerm = (term: unknown): boolean =>
      term === undefined || (term instanceof Expression && term.kind === 'number');
    if (!Array.isArray(terms) || terms.length !== operands.length || !terms.every(isTerm)) {
      const expected = `an array of ${operands.length}, each a number expression or undefined`;
      throw argumentError('INVALID_ARGUMENT', name, 'the result of gradient', expected, terms);
    }
    checkResults(name, 'gradient', terms.filter(Boolean), [cotangent, ...operands]);
    return terms;
  };
}

/** Checks a definition, and gives it with a formula and a gradient that check their own results. */
export function checkDefinition(given: Given): Given {
  checkOptions('defineElementwise', given, ['name', 'inputs', 'dtypes', 'formula', 'gradient']);
  const { name, inputs, dtypes = FLOAT_DTYPES, formula, gradient } = given;
  if (typeof name !== 'string') throw refuse('name', 'a string', name);
  if (!isFilled(inputs)) throw refuse('inputs', 'an array with an input in it', inputs);
  if (!isFilled(dtypes)) throw refuse('dtypes', 'an array with a dtype in it', dtypes);
  for (const dtype of dtypes) checkDType('defineElementwise', 'each of dtypes', dtype, NUMERIC_DTYPES);
  if (typeof formula !== 'function') throw refuse('formula', 'a function', formula);
  if (gradient !== undefined && typeof gradient !== 'function') throw refuse('gradient', 'a function', gradient);
  const names = inputs.map((each, at) => checkInput(each, at, !dtypes.every(isFloat)));
  if (new Set(names).size < names.length) throw refuse('inputs', 'inputs with different names', names);
  return {
    name,
    inputs,
    dtypes,
    formula: checkedFormula(name, formula as Apply, gradient !== undefined),
    gradient: gradient && checkedGradient(name, gradient),
  } as Given;
}
