// Bits are moved and never converted. If the last axis stays last, runs are copied as they are. If not, square tiles
// pass through workgroup memory, so that both the reads and the writes are of neighbours.

import type { Context } from '../../context.js';
import { isHalf } from '../../dtype.js';
import { dispatch } from '../../kernel/dispatch.js';
import { defineShader, reads, writes } from '../../kernel/shader.js';
import { type Axis, axesOf, offsetFunction, offsetUniforms, offsetValues } from '../../kernel/strides.js';
import { elementBytes, loadUnit, type UnitBytes, unitType, widestUnit } from '../../kernel/units.js';
import { unroll, wgsl } from '../../kernel/wgsl.js';
import type { KernelCall } from '../../operator-types.js';
import type { Tensor } from '../../tensor.js';
import { type TransposeSignature, walkOf } from './signature.js';

const THREADS = 256;
const ITEMS_PER_THREAD = 2;
/** Words along a tile's side. A tile of halves has twice the rows. */
const SIDE = 32;
/** With a shorter side most of a tile's threads would idle, and the cache serves scattered reads well enough. */
const LEAST_SIDE = 8;

/** Halves that do not pair up are gathered two to a word, so that each word has one writer. */
const gatherShader = /* @__PURE__ */ defineShader(
  'transpose',
  ({ bytes, rank }: { bytes: UnitBytes; rank: number }) => {
    const element = unitType(bytes);
    return {
      bindings: { x: reads(element), out: writes(element) },
      uniforms: { ...offsetUniforms('source', rank), units: 'u32', items: 'u32' },
      threads: THREADS,
      declarations: wgsl`
      ${offsetFunction('source', rank)}
      ${
        bytes === 2 &&
        `fn half(index: u32) -> u32 {
          let at = source(min(index, params.units - 1u));
          return ${loadUnit(2, 'x', 'at')};
        }`
      }
      fn gather(item: u32) {
        if (item >= params.items) { return; }
        out[item] = ${bytes === 2 ? 'half(2u * item) | (half(2u * item + 1u) << 16u)' : 'x[source(item)]'};
      }`,
      main: unroll(ITEMS_PER_THREAD, (at) => `gather((group * ${ITEMS_PER_THREAD}u + ${at}u) * ${THREADS}u + thread);`),
    };
  },
);

function gather(context: Context, x: Tensor, out: Tensor, walk: readonly Axis[]): void {
  const last = walk.at(-1) ?? { length: 1, stride: 1 };
  const run = last.stride === 1 ? last.length : 1;
  const bytes = widestUnit(x.dtype, [run]);
  const size = bytes / elementBytes(x.dtype);
  const inUnits = walk.map(({ length, stride }) =>
    stride === 1 ? { length: length / size, stride } : { length, stride: stride / size },
  );
  const units = out.size / size;
  const items = bytes === 2 ? Math.ceil(units / 2) : units;
  dispatch(context, gatherShader({ bytes, rank: walk.length }), {
    bindings: { x, out },
    uniforms: { ...offsetValues('source', inUnits), units, items },
    groups: Math.ceil(items / (THREADS * ITEMS_PER_THREAD)),
  });
}

/** Turns matrices of `rows × columns` elements. Strides and offsets count words. */
const tileShader = /* @__PURE__ */ defineShader(
  'transpose tiles',
  ({ perWord, rank }: { perWord: number; rank: number }) => {
    const side = SIDE * perWord;
    const stride = SIDE + 1;
    const eachRow = (body: string): string => wgsl`
    for (var turn = 0u; turn < ${(side * SIDE) / THREADS}u; turn++) {
      let line = turn * ${THREADS / SIDE}u + thread / ${SIDE}u;
      ${body}
    }`;
    const halfOf = (row: string): string =>
      `((tile[(${row}) * ${stride}u + line / 2u] >> (line % 2u * 16u)) & 0xffffu)`;
    const turned =
      perWord === 1
        ? `tile[word * ${stride}u + line]`
        : `${halfOf('2u * word')} | (${halfOf('2u * word + 1u')} << 16u)`;
    return {
      bindings: { x: reads('u32'), out: writes('u32') },
      uniforms: {
        ...offsetUniforms('source', rank),
        ...offsetUniforms('destination', rank),
        rows: 'u32',
        columns: 'u32',
        rowStride: 'u32',
        columnStride: 'u32',
      },
      threads: THREADS,
      declarations: [
        offsetFunction('source', rank),
        offsetFunction('destination', rank),
        `var<workgroup> tile: array<u32, ${side * stride}>;`,
      ],
      main: wgsl`
      let down = (params.rows + ${side - 1}u) / ${side}u;
      let across = (params.columns + ${side - 1}u) / ${side}u;
      let row = group / across % down * ${side}u;
      let column = group % across * ${side}u;
      let plane = group / across / down;
      let word = thread % ${SIDE}u;
      let first = source(plane) + column / ${perWord}u + word;
      ${eachRow(`if ((row + line < params.rows) & (column + word * ${perWord}u < params.columns)) {
        tile[line * ${stride}u + word] = x[first + (row + line) * params.rowStride];
      }`)}
      workgroupBarrier();
      let start = destination(plane) + row / ${perWord}u + word;
      ${eachRow(`if ((column + line < params.columns) & (row + word * ${perWord}u < params.rows)) {
        out[start + (column + line) * params.columnStride] = ${turned};
      }`)}`,
    };
  },
);

/** `columnAxis` is the one that is last in `x`. */
function turnTiles(
  context: Context,
  x: Tensor,
  out: Tensor,
  walk: readonly Axis[],
  columnAxis: number,
  perWord: number,
): void {
  const own = axesOf(walk.map(({ length }) => length));
  const [rows, columns] = [walk[walk.length - 1], own[columnAxis]];
  const planes = (axes: readonly Axis[]): Axis[] =>
    axes
      .slice(0, -1)
      .toSpliced(columnAxis, 1)
      .map(({ length, stride }) => ({ length, stride: stride / perWord }));
  const side = SIDE * perWord;
  const tiles = Math.ceil(rows.length / side) * Math.ceil(columns.length / side);
  dispatch(context, tileShader({ perWord, rank: walk.length - 2 }), {
    bindings: { x, out },
    uniforms: {
      ...offsetValues('source', planes(walk)),
      ...offsetValues('destination', planes(own)),
      rows: rows.length,
      columns: columns.length,
      rowStride: rows.stride / perWord,
      columnStride: columns.stride / perWord,
    },
    groups: (tiles * out.size) / (rows.length * columns.length),
  });
}

export function gpuTranspose(call: KernelCall<TransposeSignature>): void {
  const [{ x }, { out }] = [call.inputs, call.outputs];
  if (out.size === 0) return;
  const perWord = isHalf(x.dtype) ? 2 : 1;
  const walk = walkOf(call);
  const columnAxis = walk.findIndex(({ stride }) => stride === 1);
  const suitsTiles = ({ length }: Axis): boolean => length >= LEAST_SIDE && length % perWord === 0;
  if (columnAxis < walk.length - 1 && suitsTiles(walk[columnAxis]) && suitsTiles(walk[walk.length - 1])) {
    turnTiles(call.context, x, out, walk, columnAxis, perWord);
  } else {
    gather(call.context, x, out, walk);
  }
}
