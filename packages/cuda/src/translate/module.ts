// What a shader declares outside its functions. Each declaration is translated when it is first used.
import {
  type ConstAssertElem,
  type ExpressionElem,
  evalConstExpr,
  type FnElem,
  type GlobalVarElem,
  type StructElem,
  type StructType,
  scalarToNumber,
  type Type,
  typeOfDecl,
  typeToString,
} from 'wesl/core';
import { Expressions } from './expressions.js';
import { type Layout, roundUp } from './layout.js';
import { isWritableSpace, Library, times } from './library.js';
import { identifier, Scope } from './names.js';
import { attributeOf, type Located, type Source } from './source.js';
import { indent, type Routine, translateFunction } from './statements.js';
import { Unrolling } from './unrolling.js';
import { type Place, PURE, type Value } from './value.js';

/** A variable that is declared outside the functions. */
export interface Variable extends Value {
  readonly place: Place;
  /** The value that a private variable starts with. */
  readonly initial?: string;
}

interface Struct {
  readonly name: string;
  readonly layout: Layout;
  readonly lines: readonly string[];
}

/** The state of one translation. */
export class Module {
  readonly scope = new Scope();
  readonly library = new Library((type) => this.struct(type));
  readonly unrolling: Unrolling;
  /** What has been used, each after what it uses. */
  readonly structs = new Map<StructElem, Struct>();
  readonly variables = new Map<GlobalVarElem, Variable>();
  readonly functions = new Map<FnElem, Routine>();
  /** Constant arrays: the declaration and the name of each, by its value. */
  readonly tables = new Map<string, Value>();
  /** Whether threads wait for each other, and so may pass values through storage. */
  hasBarriers = false;
  private readonly names = new Map<object, string>();
  private readonly unfinished = new Set<object>();

  constructor(readonly source: Source) {
    this.unrolling = new Unrolling(source.context);
    for (const node of source.declarations) {
      const declared =
        node.kind === 'gvar' ? node.name.decl : (node.kind === 'fn' || node.kind === 'struct') && node.name;
      if (declared) this.names.set(node, this.scope.declare(declared.ident.originalName));
      if (node.kind === 'assert') this.assert(node);
    }
  }

  /** `type`, if it is one that can be translated. */
  checked(at: Located, type: Type): Type {
    if (type.kind === 'unknown') throw this.source.invalid(at, 'this has no valid type');
    if (type.kind === 'texture' || type.kind === 'sampler') throw this.source.unsupported(at, typeToString(type));
    if (type.kind === 'scalar' && type.scalar === 'f16') throw this.source.unsupported(at, 'f16');
    if (type.kind === 'array') this.sized(at, type.elem);
    else if ('elem' in type) this.checked(at, type.elem);
    return type;
  }

  /** The same for a type that must have a size. */
  sized(at: Located, type: Type): Type {
    if (type.kind !== 'array' || type.count !== undefined) return this.checked(at, type);
    throw this.source.unsupported(at, 'an array whose length it cannot evaluate, except as a whole storage binding');
  }

  /** The value of a constant expression that must be a number. */
  numberOf(node: ExpressionElem): number {
    const value = evalConstExpr(node, this.source.context);
    const number = value ? scalarToNumber(value) : undefined;
    if (number === undefined) throw this.source.invalid(node, 'expected a constant number');
    return number;
  }

  /** Throws if a `const_assert` is false. */
  assert(node: ConstAssertElem): void {
    const value = evalConstExpr(node.expression, this.source.context);
    if (value?.kind === 'scalar' && value.value === false) throw this.source.invalid(node, 'the assertion fails');
  }

  /** Runs `translate` for a declaration, which must not depend on itself. */
  once<T>(at: Located, declaration: object, translate: () => T): T {
    if (this.unfinished.has(declaration)) throw this.source.invalid(at, 'this depends on itself');
    this.unfinished.add(declaration);
    const translated = translate();
    this.unfinished.delete(declaration);
    return translated;
  }

  /** The function that is called `at` some place. */
  function(at: Located, node: FnElem): Routine {
    const routine =
      this.functions.get(node) ?? this.once(at, node, () => translateFunction(this, node, this.nameOf(node)));
    this.functions.set(node, routine);
    return routine;
  }

  /** A reference to a variable. */
  variable(node: GlobalVarElem): Variable {
    const known = this.variables.get(node);
    if (known) return known;
    const type = typeOfDecl(node.name.decl.ident, this.source.context);
    const [space = 'handle', access] = (node.template ?? []).map(({ name }) => name);
    if (space === 'storage') this.checked(node, type);
    else this.sized(node, type);
    if (!['uniform', 'storage', 'workgroup', 'private'].includes(space))
      throw this.source.unsupported(node, `var<${space}>`);
    if (space === 'storage' && (type.kind !== 'array' || type.count !== undefined)) {
      throw this.source.unsupported(node, 'a storage binding that is not an array without a length');
    }
    const { init } = node;
    const initial = init && this.once(node, node, () => new Expressions(this).value(init, type).code);
    const place = { space, isWritable: isWritableSpace(space, access) };
    const variable = { code: this.nameOf(node), type, effect: PURE, place, initial };
    this.variables.set(node, variable);
    return variable;
  }

  /** A reference to a constant array in the device's memory. */
  table({ code, type }: Value): Value {
    const place = { space: 'uniform', isWritable: false };
    const table = this.tables.get(code) ?? { code: `wgsl_table${this.tables.size}`, type, effect: PURE, place };
    this.tables.set(code, table);
    return table;
  }

  private nameOf(node: object): string {
    return this.names.get(node) as string;
  }

  /** C++ lays members out as WGSL does, once it is told of a vec3's alignment and of `@align` and `@size`. */
  private struct({ structElem, members }: StructType): Struct {
    const node = structElem as StructElem;
    const known = this.structs.get(node);
    if (known) return known;
    let [end, widest] = [0, 1];
    const lines = node.members.flatMap((member, at) => {
      const type = this.sized(member, members[at].type);
      const natural = this.library.layoutOf(type);
      const [alignment = natural.alignment, size = natural.size] = ['align', 'size'].map(
        (name) => attributeOf(member, name)?.map((argument) => this.numberOf(argument))[0],
      );
      end = roundUp(end, alignment) + size;
      widest = Math.max(widest, alignment);
      const isImplied = alignment === natural.alignment && !(type.kind === 'vector' && type.size === 3);
      // A constructor skips a bit-field that has no name.
      const padding = times(Math.floor((size - natural.size) / 4), () => ' u32 : 32;').join('');
      const declaration = `${this.library.nameOf(type)} ${identifier(member.name.name)};${padding}`;
      return [...this.source.comments(member), isImplied ? declaration : `alignas(${alignment}) ${declaration}`];
    });
    const name = this.nameOf(node);
    const struct = {
      name,
      layout: { size: roundUp(end, widest), alignment: widest },
      lines: [...this.source.comments(node), `struct ${name} {`, ...indent(lines), '};'],
    };
    this.structs.set(node, struct);
    return struct;
  }
}
