// What the variants share: which tile a workgroup computes, and how it reads operands and writes results. Operands are
// read as they are stored, in items: runs of neighbours in one stored row.
import type { FloatDType } from '@wgops/core';
import { isHalf, unroll, vec4Type } from '@wgops/core/internal';
import { type Code, FLOAT_FUNCTIONS, reads, type ShaderSource, wgsl, writes } from '@wgops/core/kernel';

export type Operand = 'a' | 'b';
export const OPERANDS: readonly Operand[] = ['a', 'b'];

/** All about a product that its shader depends on. */
export interface Form {
  /** They differ only if one is f32. */
  readonly dtypes: Readonly<Record<Operand, FloatDType>>;
  readonly resultDType: FloatDType;
  /** Whether an operand's stored rows run along the inner axis. */
  readonly alongInner: Readonly<Record<Operand, boolean>>;
  /** Whether the operands' stored rows are all whole items, which are then one load each. */
  readonly hasWholeItems: boolean;
  /** Whether the result's rows are whole quads. If not, it must be f32. */
  readonly hasWholeQuads: boolean;
}

export type OperandForm = Omit<Form, 'resultDType' | 'hasWholeQuads'>;

/** A workgroup's share of the result, and how far it goes along the inner axis between barriers. */
export interface Tile {
  readonly rows: number;
  readonly columns: number;
  readonly step: number;
}

/** A variant's part of the shader. */
export interface Parts {
  readonly tile: Tile;
  readonly threads: number;
  /** Elements in an item. */
  readonly itemLength: number;
  readonly usesMatrices?: boolean;
  /** Binds the `ranges` of ranges.ts. */
  readonly isScaled?: boolean;
  /** Must have `fn packQuad(values: vec4f)`, which gives four halves, if the result has them. */
  readonly declarations: Code;
  /** It has `task`. */
  readonly main: Code;
}

const UNIFORMS = {
  count: 'u32',
  rows: 'u32',
  columns: 'u32',
  inner: 'u32',
  /** The length of each part of the inner axis, in whole steps of the tile. */
  span: 'u32',
  /** Stored rows from one of the batch's matrices to the next. */
  aStride: 'u32',
  bStride: 'u32',
} as const;

export type ProductUniforms = Readonly<Record<keyof typeof UNIFORMS, number>>;
export type ProductSource = ShaderSource<Operand | 'ranges' | 'out', keyof typeof UNIFORMS>;

/** Workgroups go down bands of this many tiles, so that those that run together share their operands in the cache. */
const BAND = 8;

const TASK = /* @__PURE__ */ wgsl`
  struct Task {
    // The matrix of the result. Each part of a split inner axis has a batch of its own.
    plane: u32,
    row: u32,
    column: u32,
    start: u32,
    end: u32,
    aFirst: u32,
    bFirst: u32,
  }`;

function declareTask({ rows, columns }: Tile): string {
  return wgsl`
    fn taskOf(group: u32) -> Task {
      let down = (params.rows + ${rows - 1}u) / ${rows}u;
      let across = (params.columns + ${columns - 1}u) / ${columns}u;
      let plane = group / (down * across);
      let tile = group % (down * across);
      let top = tile / (${BAND}u * across) * ${BAND}u;
      let height = min(${BAND}u, down - top);
      let within = tile - top * across;
      let item = plane % params.count;
      let start = plane / params.count * params.span;
      return Task(
        plane, (top + within % height) * ${rows}u, within / height * ${columns}u,
        start, min(start + params.span, params.inner), item * params.aStride, item * params.bStride);
    }`;
}

function wordsOf(dtype: FloatDType, itemLength: number): number {
  return isHalf(dtype) ? itemLength / 2 : itemLength;
}

/** The WGSL type of an item's bits. Eight f32 take two vectors. */
export function itemType(dtype: FloatDType, itemLength: number): string {
  const words = wordsOf(dtype, itemLength);
  return words > 4 ? 'array<vec4u, 2>' : `vec${words}u`;
}

/** WGSL for the two `vec4f` of an item of eight elements. */
export function quadsOf(name: Operand, { dtypes }: OperandForm, item: string): string[] {
  return (isHalf(dtypes[name]) ? ['.xy', '.zw'] : ['[0]', '[1]']).map((part) => `unpack_${name}(${item}${part})`);
}

/** An item of f32, given each of its vectors. */
function joinQuads(itemLength: number, quad: (at: number) => string): string {
  return itemLength > 4 ? `array(${quad(0)}, ${quad(1)})` : quad(0);
}

/** An item that starts at any element, with zeros past the `left` that its row still has. */
function raggedItem(name: Operand, dtype: FloatDType, itemLength: number): string {
  const words = Math.min(wordsOf(dtype, itemLength), 4);
  const type = `vec${words}u`;
  const each = (word: (at: number) => string): string =>
    `${type}(${Array.from({ length: words }, (_, at) => word(at)).join(', ')})`;
  if (!isHalf(dtype)) {
    return `return ${joinQuads(itemLength, (quad) => {
      const loads = each((at) => `${name}[first + min(${4 * quad + at}u, left - 1u)]`);
      return `select(vec4u(), ${loads}, ${each((at) => `${4 * quad + at}u`)} < vec4u(left))`;
    })};`;
  }
  const places = each((at) => `${2 * at}u`);
  return wgsl`
    let last = (first + left - 1u) / 2u;
    ${unroll(words + 1, (at) => `let word${at} = ${name}[min(first / 2u + ${at}u, last)];`)}
    let even = ${each((at) => `word${at}`)};
    let odd = (even >> ${type}(16u)) | (${each((at) => `word${at + 1}`)} << ${type}(16u));
    let low = select(${type}(), ${type}(0xffffu), ${places} < ${type}(left));
    return select(even, odd, first % 2u == 1u) & select(low, ${type}(0xffffffffu), ${places} + 1u < ${type}(left));`;
}

/**
 * Declares `fetch_a(task, outer, inner)`: the bits of the item at that place in the tile and on the inner axis, or of
 * the nearest that exists. It has no branch, so that a thread's loads are all in flight together. The caller must make
 * zeros of what lies past `task.end`. Past the outer length any item will do, since no result from it is stored.
 */
function declareFetch(name: Operand, form: OperandForm, itemLength: number): string {
  const dtype = form.dtypes[name];
  const [origin, length] = name === 'a' ? ['task.row', 'params.rows'] : ['task.column', 'params.columns'];
  const axes = [
    { place: `${origin} + outer`, length },
    { place: 'inner', length: 'params.inner' },
  ];
  const [down, across] = form.alongInner[name] ? axes : axes.toReversed();
  const index = `row * (width / ${itemLength}u) + column / ${itemLength}u`;
  const wholeItem = isHalf(dtype)
    ? `${name}[${index}]`
    : joinQuads(itemLength, (quad) => `${name}[(${index}) * ${itemLength / 4}u + ${quad}u]`);
  return wgsl`
    fn fetch_${name}(task: Task, outer: u32, inner: u32) -> ${itemType(dtype, itemLength)} {
      let row = task.${name}First + min(${down.place}, ${down.length} - 1u);
      let column = min(${across.place}, (${across.length} - 1u) / ${itemLength}u * ${itemLength}u);
      let width = ${across.length};
      ${
        form.hasWholeItems
          ? `return ${wholeItem};`
          : ['let first = row * width + column;', 'let left = width - column;', raggedItem(name, dtype, itemLength)]
      }
    }`;
}

/** Declares `unpack_a(bits)`, which gives four elements. */
function declareUnpack(name: Operand, dtype: FloatDType): string {
  return wgsl`
    fn unpack_${name}(bits: ${itemType(dtype, 4)}) -> vec4f {
      return ${isHalf(dtype) ? `vec4f(unpack_${dtype}(bits.x), unpack_${dtype}(bits.y))` : 'bitcast<vec4f>(bits)'};
    }`;
}

/** Guards the loads of the step at `next`. That also pins them in place: compilers would move each down to its use. */
export function ifStepIsLeft(loads: Code): string {
  return wgsl`
    if (next < task.end) {
      ${loads}
    }`;
}

/** Declares `storeQuad(task, down, across, sums)`, for four neighbours in one row of the tile. */
function declareStore({ resultDType, hasWholeQuads }: Form): string {
  return wgsl`
    fn storeQuad(task: Task, down: u32, across: u32, sums: vec4f) {
      let column = task.column + across;
      if ((task.row + down >= params.rows) | (column >= params.columns)) { return; }
      let first = (task.plane * params.rows + task.row + down) * params.columns + column;
      ${
        hasWholeQuads
          ? `out[first / 4u] = ${isHalf(resultDType) ? 'packQuad(sums)' : 'sums'};`
          : unroll(4, (at) => `if (column + ${at}u < params.columns) { out[first + ${at}u] = sums[${at}]; }`)
      }
    }`;
}

/** What a shader needs to fetch items of the operands. */
export function operandSource(
  form: OperandForm,
  itemLength: number,
): Omit<ShaderSource<Operand, keyof typeof UNIFORMS>, 'threads' | 'main'> {
  const { dtypes, hasWholeItems } = form;
  const [a, b] = OPERANDS.map((name) =>
    reads(hasWholeItems ? `vec${Math.min(wordsOf(dtypes[name], itemLength), 4)}u` : 'u32'),
  );
  const functions = OPERANDS.map((name) => [declareFetch(name, form, itemLength), declareUnpack(name, dtypes[name])]);
  return { bindings: { a, b }, uniforms: UNIFORMS, declarations: [FLOAT_FUNCTIONS, TASK, functions] };
}

export function productSource(form: Form, parts: Parts): ProductSource {
  const { tile, threads, itemLength, usesMatrices, isScaled = false } = parts;
  const { bindings, uniforms, declarations } = operandSource(form, itemLength);
  const out = writes(form.hasWholeQuads ? vec4Type(form.resultDType) : 'f32');
  return {
    bindings: { ...bindings, ranges: isScaled && reads('vec2u'), out },
    uniforms,
    threads,
    usesMatrices,
    declarations: [declarations, declareTask(tile), declareStore(form), parts.declarations],
    main: ['let task = taskOf(group);', parts.main],
  };
}
