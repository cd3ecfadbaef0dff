// Statements, and the functions that they make up. Each gives lines of C++.
import {
  type AssignElem,
  type BinaryOperator,
  type BlockElem,
  boolType,
  type DecrementElem,
  type ExpressionElem,
  type FnElem,
  type ForElem,
  type ForUpdate,
  type IfElem,
  type IncrementElem,
  type LetElem,
  type LoopElem,
  resolveTypeRef,
  type Statement,
  type SwitchElem,
  scalarType,
  type Type,
  type TypeRefElem,
  type VarElem,
  voidType,
} from 'wesl/core';
import { Expressions, isInRegisters, type Term } from './expressions.js';
import { COMPONENTS } from './library.js';
import type { Module } from './module.js';
import { Scope } from './names.js';
import { dependsOnOrder, effectOf, inOrder, PURE, type Value, WRITES } from './value.js';

/** A translated function. */
export interface Routine {
  readonly name: string;
  readonly parameters: readonly Type[];
  readonly result: Type;
  /** Whether it changes anything but its own variables. */
  readonly hasEffects: boolean;
  readonly lines: readonly string[];
}

/** Lines, one level deeper. */
export function indent(lines: readonly string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

const ONE: Term = {
  constant: { kind: 'scalar', type: scalarType('abstract-int'), value: 1n },
  type: scalarType('abstract-int'),
};

/** Whether control surely gets past a statement on some path. Whether it leaves a loop is not looked into. */
function fallsThrough(node: Statement): boolean {
  if (node.kind === 'block') return node.body.every(fallsThrough);
  if (node.kind === 'if') return !node.else || fallsThrough(node.body) || fallsThrough(node.else);
  if (node.kind === 'switch') return node.clauses.some(({ body }) => fallsThrough(body));
  return node.kind === 'for' ? node.condition !== undefined : node.kind !== 'return' && node.kind !== 'loop';
}

/** Translates a function. Every one is inlined, as WGSL has no recursion. */
export function translateFunction(module: Module, node: FnElem, name: string): Routine {
  return new Statements(module, node.returnType).function(node, name);
}

class Statements {
  private readonly expressions: Expressions;
  private readonly result: Type;
  /** The lines for a `continue` of the innermost loop. */
  private continueLines = (): string[] => ['continue;'];
  /** What a `break if` of the innermost loop jumps to. */
  private exit = '';
  private exits = 0;

  constructor(
    private readonly module: Module,
    result: TypeRefElem | undefined,
  ) {
    this.expressions = new Expressions(module);
    this.result = result ? this.resolve(result) : voidType;
  }

  function(node: FnElem, name: string): Routine {
    const { expressions, result } = this;
    const { library, source } = this.module;
    // C++ would only warn, and then return anything.
    if (result.kind !== 'void' && fallsThrough(node.body)) throw source.invalid(node, `${name} must return a value`);
    const parameters = node.params.map(({ name: { decl, typeRef } }) => {
      if (!typeRef) throw source.invalid(decl, `${decl.ident.originalName} needs a type`);
      const value = {
        code: expressions.scope.declare(decl.ident.originalName),
        type: this.resolve(typeRef),
        effect: PURE,
      };
      expressions.locals.set(decl.ident, value);
      return value;
    });
    const list = parameters.map(({ code, type }) => `${library.nameOf(type)} ${code}`).join(', ');
    const head = `__forceinline__ ${library.nameOf(result)} ${name}(${list})`;
    const lines = [...source.comments(node), `${head} {`, ...this.block(node.body), '}'];
    return { name, parameters: parameters.map(({ type }) => type), result, hasEffects: expressions.hasEffects, lines };
  }

  private resolve(typeRef: TypeRefElem): Type {
    return this.module.sized(typeRef, resolveTypeRef(typeRef, this.module.source.context));
  }

  private nested<T>(write: () => T): T {
    const { scope } = this.expressions;
    this.expressions.scope = new Scope(scope);
    const written = write();
    this.expressions.scope = scope;
    return written;
  }

  /** What stands between a block's braces. */
  private block({ body }: BlockElem): string[] {
    const { source } = this.module;
    return this.nested(() => indent(body.flatMap((node) => [...source.comments(node), ...this.statement(node)])));
  }

  private condition(node: ExpressionElem): string {
    const inner = node.kind === 'parenthesized-expression' ? node.expression : node;
    return `(${this.expressions.value(inner, boolType).code})`;
  }

  private statement(node: Statement): string[] {
    const { expressions, module } = this;
    module.source.checkSupported(node);
    switch (node.kind) {
      case 'let':
      case 'var':
        return [`${this.declaration(node)};`];
      case 'assign':
      case 'increment':
      case 'decrement':
      case 'call':
        return [`${this.update(node)};`];
      case 'block':
        return ['{', ...this.block(node), '}'];
      case 'if':
        return this.if(node, 'if');
      case 'switch':
        return this.switch(node);
      case 'for':
        return this.nested(() => this.for(node));
      case 'while':
        return [`while ${this.condition(node.condition)} {`, ...this.loopBody(node.body), '}'];
      case 'loop':
        return this.loop(node);
      case 'continuing':
        return ['{', ...this.block(node.body), '}'];
      case 'continue':
        return this.continueLines();
      case 'break':
        return [node.condition ? `if ${this.condition(node.condition)} goto ${this.exit};` : 'break;'];
      case 'return':
        return [node.value ? `return ${expressions.value(node.value, this.result).code};` : 'return;'];
      case 'assert':
        module.assert(node);
        return [];
      // A constant is written out where it is used.
      case 'const':
      case 'empty':
        return [];
      case 'discard':
        throw module.source.unsupported(node, 'discard');
    }
  }

  private declaration(node: LetElem | VarElem): string {
    const { expressions } = this;
    const { library, source } = this.module;
    const { decl, typeRef } = node.name;
    const declared = typeRef && this.resolve(typeRef);
    const initial = node.init && expressions.value(node.init, declared);
    const type = initial?.type ?? declared;
    if (!type) throw source.invalid(node, `${decl.ident.originalName} needs a type or a value`);
    const code = expressions.scope.declare(decl.ident.originalName);
    const place = node.kind === 'var' ? { space: 'function', isWritable: true, isLocal: true } : undefined;
    expressions.locals.set(decl.ident, { code, type, effect: PURE, place });
    const qualifier = place || type.kind === 'ptr' ? '' : 'const ';
    return `${qualifier}${library.nameOf(type)} ${code}${initial ? ` = ${initial.code}` : '{}'}`;
  }

  /** A statement that may also end a `for`'s header, and so must be an expression in C++. */
  private update(node: ForUpdate): string {
    if (node.kind !== 'call') return this.assignment(node);
    const term = this.expressions.translate(node.call);
    const { code } = 'constant' in term ? this.expressions.concrete(node, term) : term;
    return term.type.kind === 'void' ? code : `(void)${code}`;
  }

  private assignment(node: AssignElem | IncrementElem | DecrementElem): string {
    const { expressions } = this;
    const { library, source } = this.module;
    const target = node.kind === 'assign' ? node.lhs : node.target;
    const term = node.kind === 'assign' ? expressions.translate(node.rhs) : ONE;
    if (target.kind === 'phony') return `(void)(${expressions.concrete(node, term).code})`;
    const sign = node.kind === 'assign' ? node.op.value.slice(0, -1) : node.kind === 'increment' ? '+' : '-';
    const isLoose = sign && node.kind === 'assign' && node.rhs.kind === 'binary-expression';
    const right = isLoose && 'code' in term ? { ...term, code: `(${term.code})` } : term;

    const parts = this.target(target);
    const { place } = parts[0];
    if (!place?.isWritable) throw source.invalid(target, 'this cannot be assigned to');
    if (!place.isLocal) expressions.hasEffects = true;

    const write = (reference: Value, index?: Value): string => {
      const current = index ? expressions.component(reference, index) : reference;
      const next = sign ? expressions.binary(node, sign as BinaryOperator['value'], current, right) : right;
      const value = expressions.concrete(node, next, current.type);
      if (index && reference.type.kind === 'vector') {
        const { size } = reference.type;
        const steps = [...COMPONENTS.slice(0, size)].map(
          (name, at) => `a->${name} = u32(b) ${at + 1 < size ? '==' : '>='} ${at}u ? c : a->${name};`,
        );
        const pointer: Type = { kind: 'ptr', space: 'function', elem: reference.type };
        const operands = [{ code: `&${reference.code}`, type: pointer }, index, value];
        return library.call('setComponent', operands, voidType, () => steps.join(' '));
      }
      const plain = `${current.code} ${sign} `;
      const isPlain = sign && current.type.kind === 'scalar' && value.code.startsWith(plain);
      return isPlain ? `${current.code} ${sign}= ${value.code.slice(plain.length)}` : `${current.code} = ${value.code}`;
    };
    // WGSL finds the place first and once. C++ evaluates the right side first, and `write` may name the place twice.
    const isOrdered = effectOf(parts) === WRITES || dependsOnOrder([...parts, ...('code' in term ? [term] : [])]);
    return isOrdered ? inOrder(expressions.scope, parts, write) : write(parts[0], parts[1]);
  }

  /** The reference that is assigned to, or else a vector in registers and the variable index of its component. */
  private target(node: ExpressionElem): [reference: Value, index?: Value] & Value[] {
    const { expressions } = this;
    if (node.kind === 'parenthesized-expression') return this.target(node.expression);
    if (node.kind === 'component-expression') {
      const [base, index] = [expressions.base(node.base), expressions.translate(node.access)];
      if ('code' in base && base.type.kind === 'vector' && isInRegisters(base) && 'code' in index) {
        return [base, expressions.index(node.access, index, base)];
      }
    }
    const term = expressions.translate(node);
    return ['code' in term ? term : expressions.concrete(node, term)];
  }

  private if(node: IfElem, opening: string): string[] {
    const lines = [`${opening} ${this.condition(node.condition)} {`, ...this.block(node.body)];
    if (node.else?.kind === 'if') return [...lines, ...this.if(node.else, '} else if')];
    return [...lines, ...(node.else ? ['} else {', ...this.block(node.else)] : []), '}'];
  }

  private switch({ selector, clauses }: SwitchElem): string[] {
    const { expressions } = this;
    const cases = clauses.flatMap(({ selectors }) => selectors.filter((each) => each !== 'default'));
    const isUnsigned = [selector, ...cases].some((each) => expressions.typeOf(each) === scalarType('u32'));
    const codeOf = (node: ExpressionElem): string =>
      expressions.value(node, scalarType(isUnsigned ? 'u32' : 'i32')).code;
    const lines = clauses.flatMap(({ selectors, body }) => {
      const labels = selectors.map((each) => (each === 'default' ? 'default:' : `case ${codeOf(each)}:`));
      return [`${labels.join(' ')} {`, ...this.block(body), '  break;', '}'];
    });
    return [`switch (${codeOf(selector)}) {`, ...indent(lines), '}'];
  }

  private for(node: ForElem): string[] {
    const init = node.init ? (this.statement(node.init)[0] ?? ';') : ';';
    const condition = node.condition ? this.expressions.value(node.condition, boolType).code : '';
    const head = `for (${init} ${condition}; ${node.update ? this.update(node.update) : ''}) {`;
    const body = this.loopBody(node.body);
    return [...(this.module.unrolling.isNeeded(node) ? ['#pragma unroll'] : []), head, ...body, '}'];
  }

  /**
   * `continuing` is written at the end of the body and again at each `continue`, since C++ cannot jump past the
   * declarations between. No name hides another, so it means the same in each place.
   */
  private loop({ body, continuing }: LoopElem): string[] {
    const outer = this.exit;
    const exit = continuing?.breakIf ? `wgsl_exit${++this.exits}` : '';
    this.exit = exit;
    const lines = this.loopBody(body, () => [...(continuing ? this.statement(continuing) : []), 'continue;']);
    this.exit = outer;
    return ['while (true) {', ...lines, '}', ...(exit ? [`${exit}:;`] : [])];
  }

  private loopBody(body: BlockElem, continueLines = (): string[] => ['continue;']): string[] {
    const outer = this.continueLines;
    this.continueLines = continueLines;
    const lines = this.block(body);
    this.continueLines = outer;
    return lines;
  }
}
