// The types and helpers of one translation. Each is written when it is first used, for just the types that it is
// used with, which NVRTC compiles several times faster than a header of templates.
import {
  type ArrayType,
  type ConstValue,
  type ScalarValue,
  type StructType,
  type Type,
  type VectorType,
  vecType,
} from 'wesl/core';
import { type Layout, layoutOf, strideOf } from './layout.js';
import { identifier } from './names.js';

/** A C++ expression, and the concrete WGSL type that it has. */
export interface Operand {
  readonly code: string;
  readonly type: Type;
}

/** Writes an expression in its operands. */
export type Formula = (...operands: Operand[]) => string;

/** The components of a vector, in order. */
export const COMPONENTS = 'xyzw';

/** What the library needs to know of a struct that the shader declares. */
export type StructDeclarer = (type: StructType) => { readonly name: string; readonly layout: Layout };

/** `write` for each of `0` to `count - 1`. */
export function times<T>(count: number, write: (at: number) => T): T[] {
  return Array.from({ length: count }, (_, at) => write(at));
}

/** One component of a vector, or column of a matrix, that has a name. A scalar stands for each of its own. */
export function partOf({ code, type }: Operand, at: number): Operand {
  if (type.kind === 'vector') return { code: `${code}.${COMPONENTS[at]}`, type: type.elem };
  if (type.kind === 'matrix') return { code: `${code}[${at}]`, type: vecType(type.rows, type.elem) };
  return { code, type };
}

function scalarLiteral({ type, value }: ScalarValue): string {
  if (type.scalar === 'u32') return `${value}u`;
  // C++ would negate 2147483648, which is not an int.
  if (type.scalar === 'i32') return value === -(2 ** 31) ? '(-2147483647 - 1)' : String(value);
  if (type.scalar !== 'f32') return String(value);
  // Nine digits identify any f32. Six, where they do, are what the author wrote.
  const short = Number(Number(value).toPrecision(6));
  const decimal = Math.fround(short) === value ? short : Number(Number(value).toPrecision(9));
  const text = Object.is(value, -0) ? '-0' : String(decimal);
  return /[.e]/.test(text) ? `${text}f` : `${text}.0f`;
}

/** Definitions in C++, each after those that it uses. */
export class Library {
  private readonly definitions = new Map<string, string>();

  constructor(private readonly declareStruct: StructDeclarer) {}

  /** Everything that has been used. */
  get code(): string {
    return [...this.definitions.values()].join('\n');
  }

  /** Adds a fixed piece of C++, once. */
  include(code: string): void {
    this.definitions.set(code, code);
  }

  /** The size and alignment that WGSL gives a type. */
  layoutOf(type: Type): Layout {
    return layoutOf(type, (struct) => this.declareStruct(struct).layout);
  }

  /** The distance between an array's elements. */
  strideOf({ elem }: ArrayType): number {
    return strideOf(this.layoutOf(elem));
  }

  /** The C++ name of a concrete type. `isWritable` is for an array in a storage binding. */
  nameOf(type: Type, isWritable = true): string {
    switch (type.kind) {
      case 'scalar':
        return type.scalar;
      case 'atomic':
        return type.elem.scalar;
      case 'vector':
        return this.declareVector(type);
      case 'matrix': {
        const name = `mat${type.cols}x${type.rows}f`;
        this.include(`using ${name} = array<${this.nameOf(vecType(type.rows, type.elem))}, ${type.cols}>;`);
        return name;
      }
      case 'array':
        if (type.count !== undefined) return `array<${this.nameOf(type.elem)}, ${type.count}>`;
        return `Storage<${isWritable ? '' : 'const '}${this.nameOf(type.elem)}, ${this.strideOf(type)}>`;
      case 'struct': {
        if (type.structElem) return this.declareStruct(type).name;
        const name = `wgsl${type.name.replace(/\W+|_+/g, '_')}`;
        const members = type.members.map((member) => `${this.nameOf(member.type)} ${identifier(member.name)};`);
        this.include(`struct ${name} { ${members.join(' ')} };`);
        return name;
      }
      case 'ptr': {
        const canWrite = isWritableSpace(type.space, type.access);
        const isView = type.elem.kind === 'array' && type.elem.count === undefined;
        return `${canWrite && !isView ? '' : 'const '}${this.nameOf(type.elem, canWrite)}*`;
      }
      default:
        return 'void';
    }
  }

  /** A value of a concrete type. */
  literal(value: ConstValue): string {
    if (value.kind === 'scalar') return scalarLiteral(value);
    const elements = value.elements.map((element) => this.literal(element));
    const isZero = elements.every((element) => /^(0|0u|0\.0f|false|[^{]*\{\})$/.test(element));
    return this.construct(value.type, isZero ? [] : elements);
  }

  /** A vector, matrix, array or struct of exactly these parts, or its zero value if there are none. */
  construct(type: Type, parts: readonly string[]): string {
    return `${this.nameOf(type)}{${parts.join(', ')}}`;
  }

  /** Calls the overload of `wgsl_name` for these operands. `body` gives its result, or its statements. */
  call(name: string, operands: readonly Operand[], result: Type, body: Formula): string {
    this.define(`wgsl_${name}`, operands, result, body);
    return `wgsl_${name}(${operands.map(({ code }) => code).join(', ')})`;
  }

  /** Defines a function, or an operator, whose parameters are `a`, `b` and so on, with the types of `operands`. */
  define(name: string, operands: readonly Operand[], result: Type, body: Formula): void {
    const parameters = operands.map(({ type }, at) => ({ code: String.fromCharCode(97 + at), type }));
    const list = parameters.map(({ code, type }) => `${this.nameOf(type)} ${code}`).join(', ');
    const head = `__forceinline__ ${this.nameOf(result)} ${name}(${list})`;
    if (this.definitions.has(head)) return;
    const text = body(...parameters);
    this.definitions.set(head, `${head} { ${/[;}]$/.test(text) && text.includes(';') ? text : `return ${text};`} }`);
  }

  /** The formula that applies `each` to the components of a vector, or to the columns of a matrix. */
  componentwise(result: Type, each: Formula): Formula {
    const count = result.kind === 'vector' ? result.size : result.kind === 'matrix' ? result.cols : 0;
    return (...operands) =>
      this.construct(
        result,
        times(count, (at) => each(...operands.map((operand) => partOf(operand, at)))),
      );
  }

  /** Like `call`, for a `body` in scalars that also serves the components of vectors. */
  lift(name: string, operands: readonly Operand[], result: Type, body: Formula): string {
    if (result.kind !== 'vector') return this.call(name, operands, result, body);
    const each: Formula = (...scalars) => this.call(name, scalars, result.elem, body);
    return this.call(name, operands, result, this.componentwise(result, each));
  }

  /** The alignment of a vec2 or a vec4 is what makes its load or store one instruction. */
  private declareVector({ size, elem: { scalar } }: VectorType): string {
    const name = `vec${size}${scalar[0]}`;
    const members = `{ ${scalar} ${[...COMPONENTS.slice(0, size)].join(', ')}; };`;
    if (scalar === 'bool') this.include(`struct ${name} ${members}`);
    else if (size !== 3) this.include(`struct alignas(${4 * size}) ${name} ${members}`);
    else this.include(`struct ${name} ${members}\ntemplate <> constexpr int wgsl_alignment<${name}> = 16;`);
    return name;
  }
}

/** Whether memory in an address space, with an access mode or its default, may be written. */
export function isWritableSpace(space: string, access: string | undefined): boolean {
  return space === 'storage' ? access === 'read_write' : space !== 'uniform';
}
