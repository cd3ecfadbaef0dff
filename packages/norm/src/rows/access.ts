// How a row program's tensors are bound, loaded and stored.
import { unroll } from '@wgops/core/internal';
import { type Binding, type Code, FLOAT_FUNCTIONS, reads, wgsl, writes } from '@wgops/core/kernel';
import { HELPERS } from './helpers.js';
import { entriesOf, mapEntries, type Operand, type RowProgram, type ValueType } from './program.js';
import { type Access, columnAt, isPacked, runsAlongRows, type View, widthOf } from './view.js';

/** The WGSL type in which formulas see a value. */
export function formulaType(type: ValueType): string {
  return isPacked(type) ? 'f32' : type;
}

function storedType(type: ValueType): string {
  return isPacked(type) ? 'u32' : type;
}

/** Bindings for tensors that are written as whole vectors if `access` is wide, and else a value or a word at a time. */
export function writeBindings(
  tensors: Readonly<Record<string, { readonly type: ValueType } | undefined>> | undefined,
  access: Access,
): Record<string, Binding> {
  return mapEntries(tensors, ({ type }) => writes(access === 'wide' ? 'vec4u' : storedType(type)));
}

export function operandBindings({ program, access }: View): Record<string, Binding> {
  return mapEntries(program.operands, (operand) =>
    reads(access === 'wide' && runsAlongRows(operand) ? 'vec4u' : storedType(operand.type)),
  );
}

/** The expression for entry `index` of a binding that is not wide. */
function loadValue(name: string, type: ValueType, index: string): string {
  return isPacked(type) ? `halfAt(unpack_${type}(${name}[(${index}) / 2u]), ${index})` : `${name}[${index}]`;
}

function entryOf(operand: Operand): string {
  if (operand.per === 'element') return 'at';
  if (operand.per === 'column') return operand.start ? `${operand.start} + column` : 'column';
  return operand.index ?? 'row';
}

function operandsWhere({ program }: View, test: (operand: Operand) => boolean): [string, Operand][] {
  return entriesOf(program.operands).filter(([, operand]) => test(operand));
}

/** Declares `RowInfo` and `loadRowInfo(row)`: where a row starts, and the operands that are the same all along it. */
function rowFunctions(view: View): Code {
  const operands = operandsWhere(view, ({ per }) => per === 'row');
  const start =
    view.access === 'strided'
      ? 'row / params.inner * params.length * params.inner + row % params.inner'
      : 'row * params.length';
  const values = operands.map(([name, operand]) => loadValue(name, operand.type, entryOf(operand)));
  return wgsl`
    struct RowInfo {
      index: u32,
      start: u32,
      ${operands.map(([name, { type }]) => `${name}: ${formulaType(type)},`)}
    }
    fn loadRowInfo(row: u32) -> RowInfo {
      return RowInfo(${['row', start, ...values].join(', ')});
    }`;
}

/** Declares `loadElement(rowInfo, column, at)`, where `at` is the element's place in memory. */
export function elementLoad(view: View): Code {
  const values = entriesOf(view.program.operands).map(([name, operand]) =>
    operand.per === 'row' ? `rowInfo.${name}` : loadValue(name, operand.type, entryOf(operand)),
  );
  return wgsl`
    fn loadElement(rowInfo: RowInfo, column: u32, at: u32) -> Element {
      let row = rowInfo.index;
      let first = column;
      return Element(column, ${values.join(', ')});
    }`;
}

function placeOf({ access }: View, column: string): string {
  return `rowInfo.start + ${access === 'strided' ? `(${column}) * params.inner` : column}`;
}

function narrowLoads(view: View): Code {
  return wgsl`
    ${elementLoad(view)}
    alias Fetched = Vector;
    fn fetch(rowInfo: RowInfo, first: u32) -> Fetched {
      ${unroll(view.width, (at) => `let column${at} = min(${columnAt(view, at)}, params.length - 1u);`)}
      return Vector(
        ${unroll(view.width, (at) => `loadElement(rowInfo, column${at}, ${placeOf(view, `column${at}`)}),`)}
      );
    }
    fn unpack(fetched: Fetched, rowInfo: RowInfo, first: u32) -> Vector {
      return fetched;
    }`;
}

/**
 * `fetch` loads only the per-element operands, and leaves halves packed: that takes half the registers, and no
 * instruction waits on the loads. `unpack` adds the per-column operands, which are in the cache.
 */
function wideLoads(view: View): Code {
  const { program, width } = view;
  const partsOf = (name: string, type: ValueType): string[] =>
    Array.from({ length: width / widthOf(type) }, (_, part) => `${name}${part}`);
  const load = ([name, operand]: [string, Operand]): Code =>
    partsOf(name, operand.type).map(
      (part, at) => `let ${part} = ${name}[(${entryOf(operand)}) / ${widthOf(operand.type)}u + ${at}u];`,
    );
  const valueAt = (name: string, operand: Operand, at: number): string => {
    const { per, type } = operand;
    if (per === 'row') return `rowInfo.${name}`;
    if (per === 'lookup') return `lookUp_${name}(row, column + ${at}u, column)`;
    const part = `${per === 'element' ? 'fetched.' : ''}${name}${Math.floor(at / widthOf(type))}`;
    return isPacked(type) ? `unpack_${type}(${part}[${at >> 1}])[${at & 1}]` : `bitcast<f32>(${part}[${at % 4}])`;
  };
  const elements = operandsWhere(view, ({ per }) => per === 'element');
  const parts = elements.flatMap(([name, { type }]) => partsOf(name, type));
  const column = `min(first, params.length - ${width}u)`;
  return wgsl`
    ${operandsWhere(view, ({ per }) => per === 'lookup').map(
      ([name, operand]) => wgsl`
        fn lookUp_${name}(row: u32, column: u32, first: u32) -> ${formulaType(operand.type)} {
          return ${loadValue(name, operand.type, entryOf(operand))};
        }`,
    )}
    struct Fetched {
      ${parts.map((part) => `${part}: vec4u,`)}
    }
    fn fetch(rowInfo: RowInfo, first: u32) -> Fetched {
      let at = rowInfo.start + ${column};
      ${elements.map(load)}
      return Fetched(${parts.join(', ')});
    }
    fn unpack(fetched: Fetched, rowInfo: RowInfo, first: u32) -> Vector {
      let row = rowInfo.index;
      let column = ${column};
      ${operandsWhere(view, ({ per }) => per === 'column').map(load)}
      return Vector(
        ${unroll(width, (at) => {
          const values = entriesOf(program.operands).map(([name, operand]) => valueAt(name, operand, at));
          return `Element(column + ${at}u, ${values.join(', ')}),`;
        })}
      );
    }`;
}

/** Declares `RowInfo`, and `Element`, which is the operands' values at one place. */
export function operandTypes(view: View): Code {
  return wgsl`
    ${FLOAT_FUNCTIONS}
    ${HELPERS}
    fn halfAt(pair: vec2f, index: u32) -> f32 {
      return select(pair.x, pair.y, index % 2u == 1u);
    }
    ${view.program.declarations}
    ${rowFunctions(view)}
    struct Element {
      column: u32,
      ${entriesOf(view.program.operands).map(([name, { type }]) => `${name}: ${formulaType(type)},`)}
    }`;
}

/**
 * Declares `Vector`, which is `width` elements, and the way to load one: `unpack(fetch(rowInfo, first), rowInfo, first)`.
 * Columns past the row's end repeat its last ones.
 */
export function vectorLoads(view: View): Code {
  return [
    `alias Vector = array<Element, ${view.width}>;`,
    view.access === 'wide' ? wideLoads(view) : narrowLoads(view),
  ];
}

/** Statements that give a formula the names of the operands of `element`, and the program's locals. */
export function formulaScope({ operands, locals }: RowProgram): Code {
  return [
    ['column', ...entriesOf(operands).map(([name]) => name)].map((name) => `let ${name} = element.${name};`),
    locals,
  ];
}

/** Statements that store a vector's `values` at column `first` of `rowInfo`. Halves must fill their words. */
export function storeVector(view: View, name: string, type: ValueType, values: readonly string[]): Code {
  const perWord = isPacked(type) ? 2 : 1;
  const words = Array.from({ length: view.width / perWord }, (_, word) =>
    isPacked(type) ? `stored_${type}(vec2f(${values[2 * word]}, ${values[2 * word + 1]}))` : values[word],
  );
  if (view.access === 'wide') {
    return unroll(words.length / 4, (part) => {
      const four = words.slice(4 * part, 4 * part + 4).join(', ');
      const bits = isPacked(type) ? `vec4u(${four})` : `bitcast<vec4u>(vec4f(${four}))`;
      return `${name}[(rowInfo.start + first) / ${widthOf(type)}u + ${part}u] = ${bits};`;
    });
  }
  return words.map((word, at) => {
    const column = columnAt(view, at * perWord);
    return `if (${column} < params.length) { ${name}[(${placeOf(view, column)}) / ${perWord}u] = ${word}; }`;
  });
}
