// A definition as the generator uses it: with its formula traced into a program.
import type { DType } from '@wgops/core';
import { argumentError, checkDType } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import {
  call,
  constant,
  Expression,
  type GradientRule,
  input,
  type Kind,
  type Node,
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

export function parameterOf(given: Input): Parameter {
  const { name, dtypes }: Omit<Parameter, 'kind'> =
    typeof given === 'string' ? { name: given, dtypes: ['shared'] } : { ...given };
  return { name, dtypes, kind: Array.isArray(dtypes) && `${dtypes}` === 'bool' ? 'bool' : 'number' };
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
    const { name, inputs, dtypes = FLOAT_DTYPES, formula, gradient } = given;
    this.name = name;
    this.dtypes = [...dtypes];
    this.parameters = inputs.map(parameterOf);
    this.formula = formula as Definition['formula'];
    this.wrapper = gradient && {
      name: 'first',
      gradient: (cotangent, _result, ...operands) => [undefined, ...(gradient as GradientRule)(cotangent, ...operands)],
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
    const formula = this.formula(...operands);
    return formula instanceof Expression && wrapper ? call(formula.kind, wrapper, [formula, ...operands]) : formula;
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
