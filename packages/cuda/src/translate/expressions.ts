// Expressions. `wesl` gives the type of each; this adds what it leaves out: abstract values become concrete where they
// are used, operands are checked, and references are told from values.
import {
  type BinaryExpression,
  boolType,
  type ComponentExpression,
  type ComponentMemberExpression,
  commonType,
  concretize,
  convertValue,
  type DeclIdent,
  type ExpressionElem,
  elemScalar,
  evalConstExpr,
  type PtrType,
  type RefIdentElem,
  refDecl,
  type ScalarType,
  sameType,
  scalarToNumber,
  type Type,
  typeOfDecl,
  typeOfExpr,
  typeToString,
  type UnaryExpression,
  u32Type,
  type VectorType,
} from 'wesl/core';
import { translateCall } from './calls.js';
import { COMPONENTS, isWritableSpace, partOf } from './library.js';
import type { Module } from './module.js';
import { identifier, Scope } from './names.js';
import { binary, COMPARISONS, comparisonType, scalarOf, unary } from './operators.js';
import type { Located } from './source.js';
import { type Constant, dependsOnOrder, effectOf, inOrder, load, PURE, type Value, WRITES } from './value.js';

/** The result of translating an expression. */
export type Term = Value | Constant;

/** A scalar, vector or matrix type with another scalar. */
export function withScalar(type: Type, elem: ScalarType): Type {
  return type.kind === 'vector' || type.kind === 'matrix' ? { ...type, elem } : type.kind === 'scalar' ? elem : type;
}

/** Whether a value lives in a thread's registers, which a variable index would move to memory. */
export function isInRegisters({ place }: Value): boolean {
  return !place || place.space === 'function' || place.space === 'private';
}

/** Which scalars an operator takes. The others take every number. */
const OPERAND_SCALARS: readonly (readonly [operators: RegExp, scalars: RegExp])[] = [
  [/^(&&|\|\||!)$/, /bool/],
  [/^(==|!=)$/, /./],
  [/^[&|]$/, /bool|[iu]32/],
  [/^(\^|~|<<|>>)$/, /[iu]32/],
  [/./, /32/],
];

/** Translates the expressions of one function. */
export class Expressions {
  /** The function's parameters and declarations so far. */
  readonly locals = new Map<DeclIdent, Value>();
  /** Whether the function changes anything but its own variables. */
  hasEffects = false;
  scope: Scope;

  constructor(readonly module: Module) {
    this.scope = new Scope(module.scope);
  }

  /** An expression as a loaded value, of `type` or else of its own concrete type. */
  value(node: ExpressionElem, type?: Type): Value {
    return this.concrete(node, this.translate(node), type);
  }

  /** A term as a loaded value, of `type` or else of its own concrete type. */
  concrete(at: Located, term: Term, type: Type = concretize(term.type)): Value {
    const { source, library } = this.module;
    if ('constant' in term) {
      const converted = convertValue(term.constant, this.module.checked(at, type));
      if (!converted) throw source.invalid(at, `this ${typeToString(term.type)} cannot be a ${typeToString(type)}`);
      const suffix = { i32: '', u32: 'u' }[typeToString(type)];
      return {
        code: term.hex && suffix !== undefined ? term.hex + suffix : library.literal(converted),
        type,
        effect: PURE,
      };
    }
    if (!sameType(withAccess(term.type), withAccess(type)) || type.kind === 'void') {
      throw source.invalid(at, `expected ${typeToString(type)}, got ${typeToString(term.type)}`);
    }
    return load(term);
  }

  /** The type of an expression that is evaluated on the device, which is never abstract. */
  typeOf(node: ExpressionElem): Type {
    return this.module.checked(node, concretize(typeOfExpr(node, this.module.source.context)));
  }

  /** The constant that `node` is, if all its operands are constants and `wesl` can evaluate it. */
  fold(node: ExpressionElem, operands: readonly Term[]): Constant | undefined {
    const constant = operands.every((term) => 'constant' in term) && evalConstExpr(node, this.module.source.context);
    return constant ? { constant, type: constant.type } : undefined;
  }

  /** The value that `write` makes of `operands`, which are evaluated from left to right. */
  combine(operands: Value[], type: Type, write: (...operands: Value[]) => string, place?: Value['place']): Value {
    const code = dependsOnOrder(operands) ? inOrder(this.scope, operands, write, !!place) : write(...operands);
    return { code, type, effect: effectOf(operands), place };
  }

  /** Marks a value as one that has side effects, and the function with it. */
  effectful(value: Value): Value {
    this.hasEffects = true;
    return { ...value, effect: WRITES };
  }

  /** An expression, which may be a constant or a reference. */
  translate(node: ExpressionElem): Term {
    switch (node.kind) {
      case 'literal': {
        const folded = this.fold(node, []);
        if (!folded) throw this.module.source.invalid(node, `${node.value} is out of range`);
        return { ...folded, hex: /^0x[\da-f]+/i.exec(node.value)?.[0] };
      }
      case 'ref':
        return this.identifier(node);
      case 'parenthesized-expression': {
        const inner = this.translate(node.expression);
        return 'constant' in inner ? inner : { ...inner, code: `(${inner.code})` };
      }
      case 'unary-expression':
        return this.unary(node);
      case 'binary-expression': {
        const operands = [this.translate(node.left), this.translate(node.right)] as const;
        return this.fold(node, operands) ?? this.binary(node, node.operator.value, ...operands);
      }
      case 'component-expression':
        return this.element(node);
      case 'component-member-expression':
        return this.member(node);
      case 'call-expression':
        return translateCall(this, node);
      case 'type':
        throw this.module.source.invalid(node, `the type ${node.name.originalName} is not a value`);
    }
  }

  /** `left operator right`, for an expression or a compound assignment. */
  binary(at: Located, operator: BinaryExpression['operator']['value'], left: Term, right: Term): Value {
    const { source, library } = this.module;
    const mismatch = (): Error =>
      source.invalid(at, `there is no ${typeToString(left.type)} ${operator} ${typeToString(right.type)}`);
    const isShift = operator === '<<' || operator === '>>';
    const [ofLeft, ofRight] = [elemScalar(left.type), elemScalar(right.type)];
    const common = ofLeft && ofRight && (isShift ? ofLeft : commonType(ofLeft, ofRight));
    if (!common) throw mismatch();
    const scalar = concretize(common) as ScalarType;
    const a = this.concrete(at, left, withScalar(left.type, scalar));
    const b = this.concrete(at, right, withScalar(right.type, isShift ? u32Type : scalar));
    const type = takes(operator, scalar) && resultOf(operator, a.type, b.type);
    if (!type) throw mismatch();
    // These two have an order in C++ too, and may not evaluate their right operand at all.
    if (operator === '&&' || operator === '||') {
      return { code: `${a.code} ${operator} ${b.code}`, type, effect: effectOf([a, b]) };
    }
    return this.combine([a, b], type, (x, y) => binary(library, operator, x, y, type));
  }

  /** What is indexed or has a member taken. A pointer there stands for what it points to. */
  base(node: ExpressionElem): Term {
    const term = this.translate(node);
    return 'code' in term && term.type.kind === 'ptr' ? dereference(term, `(*${term.code})`) : term;
  }

  /** An index of either integer type, as C++ converts it to a `u32`. */
  index(node: ExpressionElem, term: Term, into: Value): Value {
    const index = this.concrete(node, term);
    if (!/^[iu]32$/.test(typeToString(index.type)))
      throw this.module.source.invalid(node, 'an index must be an integer');
    if (isInRegisters(into)) this.module.unrolling.noteIndex(node, into.type);
    return index;
  }

  /** A vector's component at a variable index, by selects, which leave the vector in registers. */
  component(vector: Value, index: Value): Value {
    const { size, elem } = vector.type as VectorType;
    const choices = [...COMPONENTS.slice(0, size)].map(
      (name, at) => `${at + 1 < size ? `b == ${at} ? ` : ''}a.${name}`,
    );
    const pick = (v: Value, i: Value): string =>
      this.module.library.call('component', [v, i], elem, () => choices.join(' : '));
    // A call in the index may write to the vector, which is loaded after it.
    const isOrdered = index.effect === WRITES || dependsOnOrder([vector, index]);
    const code = isOrdered ? inOrder(this.scope, [vector, index], pick) : pick(vector, index);
    return { code, type: elem, effect: effectOf([load(vector), index]) };
  }

  private identifier(node: RefIdentElem): Term {
    const { source } = this.module;
    const declared = refDecl(node.ident, source.context.bindings);
    const elem = declared?.declElem;
    if (declared && elem?.kind === 'const' && elem.init) {
      // A constant that `wesl` cannot evaluate, such as a bitcast, is left to NVRTC at each use.
      const { init } = elem;
      const term = this.fold(node, []) ?? this.module.once(node, elem, () => this.translate(init));
      if ('constant' in term) return term;
      return this.concrete(node, { ...term, code: `(${term.code})` }, concretize(typeOfDecl(declared, source.context)));
    }
    const value = declared && (elem?.kind === 'gvar' ? this.module.variable(elem) : this.locals.get(declared));
    if (!value) throw source.invalid(node, `${node.ident.originalName} is not a value`);
    return value;
  }

  private unary(node: UnaryExpression): Term {
    const { source, library } = this.module;
    const operator = node.operator.value;
    const term = this.translate(node.expression);
    const folded = this.fold(node, [term]);
    if (folded) return folded;
    if (operator === '&' && 'place' in term && term.place) {
      const { space, isWritable } = term.place;
      const type: PtrType = { kind: 'ptr', space, elem: term.type, access: isWritable ? 'read_write' : 'read' };
      return { code: `&${term.code}`, type, effect: term.effect };
    }
    const operand = this.concrete(node, term);
    const { type } = operand;
    if (operator === '*' && type.kind === 'ptr') return dereference(operand, `*${operand.code}`);
    if (operator === '&' || operator === '*' || type.kind === 'matrix' || !takes(operator, type)) {
      throw source.invalid(node, `there is no ${operator} of this ${typeToString(type)}`);
    }
    return { ...operand, code: unary(library, operator, operand) };
  }

  private element(node: ComponentExpression): Term {
    const { source } = this.module;
    const [indexed, term] = [this.base(node.base), this.translate(node.access)];
    const folded = this.fold(node, [indexed, term]);
    if (folded) return folded;
    const base = 'constant' in indexed ? this.constantBase(node, indexed) : indexed;
    const { type, place } = base;
    if (type.kind !== 'vector' && type.kind !== 'matrix' && type.kind !== 'array') {
      throw source.invalid(node, `a ${typeToString(type)} has no elements`);
    }
    const count = type.kind === 'vector' ? type.size : type.kind === 'matrix' ? type.cols : (type.count ?? Infinity);
    const part = type.kind === 'array' ? type.elem : partOf(base, 0).type;
    const at = 'constant' in term ? scalarToNumber(term.constant) : undefined;
    if (at !== undefined && (at < 0 || at >= count)) throw source.invalid(node, `the index ${at} is out of range`);
    const index = this.index(node.access, term, base);

    if (type.kind !== 'vector') return this.combine([base, index], part, (a, i) => `${a.code}[${i.code}]`, place);
    if (at !== undefined) return { ...base, ...partOf(base, at) };
    if (!isInRegisters(base)) {
      return this.combine(
        [base, index],
        part,
        (v, i) => `(&${v.code}.x)[wgsl_bounded(${i.code}, ${count - 1}u)]`,
        place,
      );
    }
    return this.component(base, index);
  }

  /** A constant that is indexed on the device. An array goes to a table, so that no thread builds its own copy. */
  private constantBase(at: Located, term: Constant): Value {
    const value = this.concrete(at, term);
    return value.type.kind === 'array' ? this.module.table(value) : value;
  }

  private member(node: ComponentMemberExpression): Term {
    const { source, library } = this.module;
    const term = this.base(node.base);
    const folded = this.fold(node, [term]);
    if (folded) return folded;
    const base = 'constant' in term ? this.concrete(node, term) : term;
    const { name } = node.access;
    const type = this.typeOf(node);
    if (base.type.kind !== 'vector') return { ...base, code: `${base.code}.${identifier(name)}`, type };

    const { size } = base.type;
    const picks = [...name].map((letter) => 'xyzwrgba'.indexOf(letter) % 4);
    if (picks.some((at) => at >= size)) throw source.invalid(node, `a ${typeToString(base.type)} has no .${name}`);
    if (picks.length === 1) return { ...base, ...partOf(base, picks[0]) };
    const parts = picks.map((at) => `a.${COMPONENTS[at]}`);
    return { ...load(base), type, code: library.call(name, [base], type, () => library.construct(type, parts)) };
  }
}

function dereference(pointer: Value, code: string): Value {
  const { space, access, elem } = pointer.type as PtrType;
  return { code, type: elem, effect: pointer.effect, place: { space, isWritable: isWritableSpace(space, access) } };
}

/** A pointer type with its default access mode written out. */
function withAccess(type: Type): Type {
  if (type.kind !== 'ptr') return type;
  return { ...type, access: isWritableSpace(type.space, type.access) ? 'read_write' : 'read' };
}

function takes(operator: string, type: Type): boolean {
  return OPERAND_SCALARS.find(([operators]) => operators.test(operator))?.[1].test(scalarOf(type) ?? '') ?? false;
}

/** The type of a binary operator's result, if the shapes of its operands allow one. */
function resultOf(operator: string, a: Type, b: Type): Type | undefined {
  const isSameShape = sameType(withScalar(a, boolType), withScalar(b, boolType));
  if (a.kind === 'matrix' || b.kind === 'matrix') {
    if (operator !== '*') return isSameShape && (operator === '+' || operator === '-') ? a : undefined;
    if (a.kind === 'scalar' || b.kind === 'scalar') return a.kind === 'scalar' ? b : a;
    if (a.kind === 'matrix' && b.kind === 'matrix') return a.cols === b.rows ? { ...a, cols: b.cols } : undefined;
    if (a.kind === 'matrix' && b.kind === 'vector') return a.cols === b.size ? { ...b, size: a.rows } : undefined;
    return a.kind === 'vector' && b.kind === 'matrix' && a.size === b.rows ? { ...a, size: b.cols } : undefined;
  }
  if (operator === '&&' || operator === '||') return a.kind === 'scalar' && isSameShape ? a : undefined;
  if (isSameShape) return COMPARISONS.includes(operator) ? comparisonType(a) : a;
  if (!'+-*/%'.includes(operator)) return undefined;
  return a.kind === 'scalar' ? b : b.kind === 'scalar' ? a : undefined;
}
