// What WGSL writes as `name(arguments)`: the shader's functions, constructors, conversions and builtins.
import {
  builtinFnType,
  concretize,
  elemScalar,
  type FnElem,
  type FunctionCallExpression,
  f32Type,
  isAbstract,
  refDecl,
  sameType,
  scalarToNumber,
  scalarType,
  type Type,
  typeToString,
  u32Type,
  vecType,
} from 'wesl/core';
import { builtin, instructionFor, isBarrier, isBuiltin, isOrdered, parameterScalar } from './builtins.js';
import { type Expressions, type Term, withScalar } from './expressions.js';
import { type Formula, partOf, times } from './library.js';
import { bitcast, convert } from './operators.js';
import { READS, type Value } from './value.js';

const CONSTRUCTOR = /^(bool|[fiu]32|f16|array|vec[234][fhiu]?|mat[234]x[234][fh]?)$/;

/** Translates a call of any kind. */
export function translateCall(expressions: Expressions, node: FunctionCallExpression): Term {
  const { source } = expressions.module;
  const callee = node.function.kind === 'type' ? node.function.name : node.function.ident;
  const name = callee.originalName;
  const declared = refDecl(callee, source.context.bindings)?.declElem;
  const isConstructor = declared ? declared.kind === 'struct' || declared.kind === 'alias' : CONSTRUCTOR.test(name);
  if (declared && declared.kind !== 'fn' && !isConstructor) throw source.invalid(node, `${name} is not a function`);
  if (!declared && !isConstructor && name !== 'bitcast' && !isBuiltin(name)) throw source.unsupported(node, name);

  const terms = node.arguments.map((argument) => expressions.translate(argument));
  const call = new Call(expressions, node, name, terms);
  if (declared?.kind === 'fn') return call.ofFunction(declared);
  const folded = expressions.fold(node, terms);
  if (folded) return folded;
  return isConstructor ? call.ofConstructor() : name === 'bitcast' ? call.ofBitcast() : call.ofBuiltin();
}

/** One call, whose arguments have been translated. */
class Call {
  constructor(
    private readonly expressions: Expressions,
    private readonly node: FunctionCallExpression,
    private readonly name: string,
    private readonly terms: readonly Term[],
  ) {}

  ofFunction(declared: FnElem): Value {
    const { expressions, node } = this;
    const { source, library } = expressions.module;
    const instruction = source.hasFloatFunctions && instructionFor(library, this.name);
    if (instruction) return expressions.combine(this.exactly([vecType(2, f32Type)]), u32Type, instruction);
    const { name, parameters, result, hasEffects } = expressions.module.function(node, declared);
    expressions.module.unrolling.noteCall(declared, node.arguments);
    const write: Formula = (...operands) => `${name}(${operands.map(({ code }) => code).join(', ')})`;
    const value = expressions.combine(this.exactly(parameters), result, write);
    return hasEffects ? expressions.effectful(value) : { ...value, effect: Math.max(value.effect, READS) };
  }

  ofBuiltin(): Value {
    const { expressions, name, terms } = this;
    const { module } = expressions;
    const types = terms.map(({ type }) => type);
    const [first] = types;
    const atomic = first?.kind === 'ptr' && first.elem.kind === 'atomic' ? first.elem.elem : undefined;
    const result = name === 'workgroupUniformLoad' && atomic ? atomic : concretize(builtinFnType(name, types));
    const isOfPointer = /^(atomic|arrayLength|workgroupUniformLoad)/.test(name);
    if (result.kind === 'unknown' || isOfPointer !== (first?.kind === 'ptr')) throw this.mismatch();

    const operands = this.converted((type, at) => {
      const fixed = parameterScalar(name, at);
      const scalar = fixed ? scalarType(fixed) : (atomic ?? elemScalar(result));
      return scalar && (isAbstract(type) || atomic) ? withScalar(type, scalar) : concretize(type);
    });
    if (isBarrier(name)) module.hasBarriers = true;
    const value = expressions.combine(operands, result, (...each) => builtin(module.library, name, each, result));
    return isOrdered(name) ? expressions.effectful(value) : value;
  }

  ofBitcast(): Value {
    const { expressions, node, terms } = this;
    const result = expressions.typeOf(node);
    const scalar = elemScalar(result);
    const [term] = terms;
    // An abstract integer is an i32 unless only a u32 holds it.
    const isLarge = term && 'constant' in term && (scalarToNumber(term.constant) ?? 0) >= 2 ** 31;
    const operands = this.converted((type) =>
      isLarge && typeToString(type) === 'abstract-int' ? u32Type : concretize(type),
    );
    const [operand] = operands;
    if (!scalar || operands.length !== 1 || !sameType(withScalar(operand.type, scalar), result)) throw this.mismatch();
    return { ...operand, type: result, code: bitcast(expressions.module.library, operand, result) };
  }

  ofConstructor(): Value {
    const { expressions, terms } = this;
    const { library } = expressions.module;
    const type = expressions.typeOf(this.node);
    const braces: Formula = (...parts) =>
      library.construct(
        type,
        parts.map(({ code }) => code),
      );
    const ofParts = (types: readonly Type[]): Value => expressions.combine(this.exactly(types), type, braces);
    if (terms.length === 0) return ofParts([]);
    if (type.kind === 'struct') return ofParts(type.members.map((member) => member.type));
    if (type.kind === 'array') return ofParts(times(type.count ?? 0, () => type.elem));

    const scalar = elemScalar(type);
    if (!scalar) throw this.mismatch();
    if (terms.length === 1 && sameType(withScalar(terms[0].type, scalar), type)) {
      const [operand] = this.converted(concretize);
      const code = sameType(operand.type, type) ? `(${operand.code})` : convert(library, operand, type);
      return { ...operand, type, code };
    }
    if (type.kind === 'matrix') {
      const isByColumn = terms[0].type.kind === 'vector';
      // C++ gathers a flat list of scalars into the columns by itself.
      if (!isByColumn) return ofParts(times(type.cols * type.rows, () => scalar));
      return ofParts(times(type.cols, () => vecType(type.rows, scalar)));
    }
    if (type.kind !== 'vector') throw this.mismatch();

    const operands = this.converted((each) => withScalar(each, scalar));
    const sizes = operands.map(({ type: each }) =>
      each.kind === 'vector' ? each.size : each.kind === 'scalar' ? 1 : 0,
    );
    if (sizes.join() === '1') sizes[0] = type.size;
    if (sizes.includes(0) || sizes.reduce((sum: number, size) => sum + size, 0) !== type.size) throw this.mismatch();
    if (operands.length === type.size) return expressions.combine(operands, type, braces);
    const flatten: Formula = (...parts) =>
      braces(...parts.flatMap((part, i) => times(sizes[i], (at) => partOf(part, at))));
    return expressions.combine(operands, type, (...parts) => library.call(library.nameOf(type), parts, type, flatten));
  }

  /** The arguments, each as the type that `typeFor` makes of its own. */
  private converted(typeFor: (type: Type, at: number) => Type): Value[] {
    return this.terms.map((term, at) =>
      this.expressions.concrete(this.node.arguments[at], term, typeFor(term.type, at)),
    );
  }

  private exactly(types: readonly Type[]): Value[] {
    if (types.length !== this.terms.length) throw this.mismatch();
    return this.converted((_, at) => types[at]);
  }

  private mismatch(): Error {
    const types = this.terms.map(({ type }) => typeToString(type)).join(', ');
    return this.expressions.module.source.invalid(this.node, `there is no ${this.name}(${types})`);
  }
}
