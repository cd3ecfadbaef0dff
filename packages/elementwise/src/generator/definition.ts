// A definition as the generator uses it: checked, with its formula traced into a program.
import { type DType, WgopsError } from '@wgops/core';
import { argumentError, checkDType, checkOptions, isFloat, NUMERIC_DTYPES } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import {
  call,
  constant,
  depthOf,
  Expression,
  type GradientRule,
  input,
  type Kind,
  type Node,
  operandsOf,
  type Primitive,
  rewrite,
  stepsOf,
} from './expression.js';
import { checkNumber } from './operands.js';
import { inputNames, type Program } from './program.js';
import type { ElementwiseDefinition, Formula, Input, NumericDType } from './types.js';

/** An input, with its defaults filled in. */
export interface Parameter {
  readonly name: string;
  readonly kind: Kind;
  readonly dtypes: readonly (DType | 'shared')[];
}

export type Given = ElementwiseDefinition<readonly Input[], Formula, NumericDType>;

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

function parameterOf(given: Input, at: number, takesIntegers: boolean): Parameter {
  const { name, dtypes }: Omit<Parameter, 'kind'> =
    typeof given === 'string' ? { name: given, dtypes: ['shared'] } : { ...given };
  if (typeof name !== 'string' || !isFilled(dtypes)) throw refuse(`inputs[${at}]`, 'a name or { name, dtypes }', given);
  if (`${dtypes}` === 'bool') return { name, dtypes, kind: 'bool' };
  if (dtypes.every((dtype) => dtype === 'shared' || (!takesIntegers && isFloat(dtype))))
    return { name, dtypes, kind: 'number' };
  throw refuse(`the dtypes of ${name}`, `["bool"], or ${takesIntegers ? '' : 'floats and '}"shared"`, dtypes);
}

export class Definition {
  readonly name: string;
  readonly dtypes: readonly DType[];
  readonly parameters: readonly Parameter[];
  private readonly formula: (...operands: Node[]) => Formula;
  /** Stands between the formula's result and its users, so that the rule replaces the formula's own derivative. */
  private readonly wrapper: Primitive | undefined;
  private traced: Program | undefined;

  constructor(
    given: Given,
    private readonly fastMath: boolean,
  ) {
    checkOptions('defineElementwise', given, ['name', 'inputs', 'dtypes', 'formula', 'gradient']);
    const { name, inputs, dtypes = FLOAT_DTYPES, formula, gradient } = given;
    if (typeof name !== 'string') throw refuse('name', 'a string', name);
    if (!isFilled(inputs)) throw refuse('inputs', 'an array with an input in it', inputs);
    if (!isFilled(dtypes)) throw refuse('dtypes', 'an array with a dtype in it', dtypes);
    for (const dtype of dtypes) checkDType('defineElementwise', 'each of dtypes', dtype, NUMERIC_DTYPES);
    if (typeof formula !== 'function') throw refuse('formula', 'a function', formula);
    if (gradient !== undefined && typeof gradient !== 'function') throw refuse('gradient', 'a function', gradient);
    this.name = name;
    this.dtypes = [...dtypes];
    this.parameters = inputs.map((each, at) => parameterOf(each, at, !dtypes.every(isFloat)));
    const names = this.parameters.map((parameter) => parameter.name);
    if (new Set(names).size < names.length) throw refuse('inputs', 'inputs with different names', names);
    this.formula = formula as Definition['formula'];
    this.wrapper = gradient && {
      name: 'first',
      gradient: (cotangent, _result, ...operands) => [undefined, ...this.applyRule(gradient, cotangent, operands)],
    };
  }

  /** The formula on inputs of its own. It is traced at the first call, so that importing an operator does nothing. */
  get program(): Program {
    this.traced ??= this.trace();
    return this.traced;
  }

  /** The formula on expressions and numbers, as part of another. */
  inline(given: readonly unknown[]): Formula {
    const { name, parameters, wrapper } = this;
    if (given.length > parameters.length && given[parameters.length] !== undefined) {
      throw argumentError('INVALID_ARGUMENT', name, 'options', 'absent inside a formula', given[parameters.length]);
    }
    const operands = parameters.map(({ name: argument, kind }, at) => {
      const operand = typeof given[at] === 'number' ? constant(given[at]) : given[at];
      if (operand instanceof Expression && operand.kind === kind) return operand as Node;
      const expected = kind === 'bool' ? 'a bool expression' : 'a number, or a number expression,';
      throw argumentError('INVALID_ARGUMENT', name, argument, `${expected} inside a formula`, given[at]);
    });
    const formula = this.applyFormula(operands);
    const isLone = formula instanceof Expression;
    if (!isLone && !(isFilled(formula) && formula.every((result) => result instanceof Expression) && !wrapper)) {
      const expected = wrapper ? 'one expression, since it has a gradient' : 'an expression or an array of them';
      throw argumentError('INVALID_ARGUMENT', name, 'the result of formula', expected, formula);
    }
    this.checkResults('formula', [formula].flat(), operands);
    return isLone && wrapper ? call(formula.kind, wrapper, [formula, ...operands]) : formula;
  }

  private applyFormula(operands: readonly Node[]): Formula {
    if (nesting === MAX_NESTING) {
      throw new WgopsError(
        'TOO_LARGE',
        this.name,
        `operators may be defined through one another at most ${MAX_NESTING} deep`,
      );
    }
    nesting++;
    try {
      return this.formula(...operands);
    } finally {
      nesting--;
    }
  }

  private applyRule(rule: GradientRule, cotangent: Expression, operands: Expression[]): ReturnType<GradientRule> {
    const terms = rule(cotangent, ...operands);
    const isTerm = (term: unknown): boolean =>
      term === undefined || (term instanceof Expression && term.kind === 'number');
    if (!Array.isArray(terms) || terms.length !== operands.length || !terms.every(isTerm)) {
      const expected = `an array of ${operands.length}, each a number expression or undefined`;
      throw argumentError('INVALID_ARGUMENT', this.name, 'the result of gradient', expected, terms);
    }
    this.checkResults('gradient', terms.filter(Boolean), [cotangent, ...operands]);
    return terms;
  }

  private checkResults(what: string, results: readonly Node[], operands: readonly Node[]): void {
    const depth = depthOf(results) - depthOf(operands);
    if (depth > MAX_DEPTH) throw argumentError('TOO_LARGE', this.name, what, `at most ${MAX_DEPTH} steps deep`, depth);
    // An expression from elsewhere would stand for whichever input has its position in the formula being traced.
    const seen = new Set(operands);
    const pending = [...results];
    for (const node of pending) {
      if (seen.has(node)) continue;
      if (node.term.kind === 'input') {
        throw argumentError(
          'INVALID_ARGUMENT',
          this.name,
          `the result of ${what}`,
          'made from its own arguments',
          node,
        );
      }
      seen.add(node);
      pending.push(...operandsOf(node));
    }
  }

  private trace(): Program {
    const { name, dtypes, parameters, fastMath } = this;
    const formula = this.inline(parameters.map(({ kind }, at) => input(kind, at)));
    const results = rewrite([formula].flat());
    for (const { term } of stepsOf(results)) {
      for (const dtype of dtypes) {
        if (term.kind === 'constant') checkNumber(name, 'each constant', term.value, dtype);
        if (term.kind !== 'call' || !term.primitive.dtypes) continue;
        checkDType(name, `the dtype of ${term.primitive.name}`, dtype, term.primitive.dtypes);
      }
    }
    const outputs = formula instanceof Expression ? ['out'] : results.map((_, at) => `out[${at}]`);
    return { name, inputs: inputNames(parameters.length), outputs, results, fastMath };
  }
}
