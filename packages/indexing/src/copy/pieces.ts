// Copies between a tensor and the consecutive pieces that it is cut into along an axis: a split, or a concat.
// The whole is seen as a matrix whose rows begin at that axis, so that each piece is a range of its columns.
import type { Context, Shape, Tensor } from '@wgops/core';
import { elementBytes, sizeOf, unroll } from '@wgops/core/internal';
import { defineShader, dispatch, reads, type TensorSpec, wgsl, writes } from '@wgops/core/kernel';
import { slice } from '../items.js';
import { selectAt } from '../selection/numpy.js';
import type { Selection } from '../selection/selection.js';
import { gatherOnGpu, scatterOnGpu } from './launch.js';

type Direction = 'split' | 'concat';
type ByName<T> = Readonly<Record<string, T>>;

const THREADS = 128;
const UNIT_BYTES = 16;
const UNITS_PER_THREAD = 2;
/** With the whole, these take the eight bindings that every device has. */
const PIECES_PER_LAUNCH = 7;

/** The slice of a tensor of this shape that each piece is, by the piece's name. */
export function slicesOf(caller: string, shape: Shape, axis: number, pieces: ByName<TensorSpec>): ByName<Selection> {
  const slices: Record<string, Selection> = {};
  let start = 0;
  for (const name in pieces) {
    const stop = start + pieces[name].shape[axis];
    slices[name] = selectAt(caller, shape, axis, slice(start, stop));
    start = stop;
  }
  return slices;
}

/** Moves `columns` columns of the whole, from `start` on. All lengths are in units. */
const piecesShader = /* @__PURE__ */ defineShader('copyPieces', (config: { direction: Direction; count: number }) => {
  const isSplit = config.direction === 'split';
  const names = Array.from({ length: config.count }, (_, at) => `piece${at}`);
  const accessPiece = (name: string): string => {
    const unit = `${name}[at.x * params.${name}Columns + column]`;
    return wgsl`
      if (column < params.${name}Columns) { ${isSplit ? `${unit} = data; return;` : `return ${unit};`} }
      column -= params.${name}Columns;`;
  };
  const inWhole = 'whole[at.x * params.rowLength + params.start + at.y]';
  return {
    bindings: {
      whole: (isSplit ? reads : writes)('vec4u'),
      ...Object.fromEntries(names.map((name) => [name, (isSplit ? writes : reads)('vec4u')])),
    },
    uniforms: {
      ...Object.fromEntries(names.map((name) => [`${name}Columns`, 'u32' as const])),
      ...({ rowLength: 'u32', start: 'u32', columns: 'u32', units: 'u32' } as const),
    },
    threads: THREADS,
    declarations: wgsl`
      fn rowAndColumn(unit: u32) -> vec2u {
        return vec2u(unit / params.columns, unit % params.columns);
      }
      fn load(at: vec2u) -> vec4u {
        ${isSplit ? `return ${inWhole};` : ['var column = at.y;', names.map(accessPiece), 'return vec4u();']}
      }
      fn store(at: vec2u, data: vec4u) {
        ${isSplit ? ['var column = at.y;', names.map(accessPiece)] : `${inWhole} = data;`}
      }`,
    main: [
      unroll(
        UNITS_PER_THREAD,
        (turn) => wgsl`
          let unit${turn} = (group * ${UNITS_PER_THREAD}u + ${turn}u) * ${THREADS}u + thread;
          let at${turn} = rowAndColumn(min(unit${turn}, params.units - 1u));
          let data${turn} = load(at${turn});`,
      ),
      unroll(UNITS_PER_THREAD, (turn) => `if (unit${turn} < params.units) { store(at${turn}, data${turn}); }`),
    ],
  };
});

/** Several pieces share a launch if their rows are whole units. Otherwise each is copied as any slice is. */
export function copyPiecesOnGpu(
  context: Context,
  direction: Direction,
  whole: Tensor,
  pieces: ByName<Tensor>,
  slices: ByName<Selection>,
): void {
  const filled = Object.values(pieces).filter(({ size }) => size > 0);
  if (filled.length > 1) {
    const axis = whole.shape.findIndex((length, at) => length !== filled[0].shape[at]);
    const columnsOf = ({ shape, dtype }: Tensor): number =>
      (sizeOf(shape.slice(axis)) * elementBytes(dtype)) / UNIT_BYTES;
    if (filled.every((piece) => Number.isInteger(columnsOf(piece)))) {
      copyTogether(context, direction, whole, filled, columnsOf);
      return;
    }
  }
  for (const name in pieces) {
    if (direction === 'split') gatherOnGpu(context, slices[name], {}, whole, pieces[name]);
    else scatterOnGpu(context, slices[name], {}, whole, pieces[name]);
  }
}

function copyTogether(
  context: Context,
  direction: Direction,
  whole: Tensor,
  pieces: readonly Tensor[],
  columnsOf: (tensor: Tensor) => number,
): void {
  const rowLength = columnsOf(whole);
  const rows = whole.byteLength / UNIT_BYTES / rowLength;
  for (let first = 0, start = 0; first < pieces.length; first += PIECES_PER_LAUNCH) {
    const batch = pieces.slice(first, first + PIECES_PER_LAUNCH);
    const bindings: Record<string, Tensor> = { whole };
    const widths: Record<string, number> = {};
    let columns = 0;
    for (const [at, piece] of batch.entries()) {
      bindings[`piece${at}`] = piece;
      widths[`piece${at}Columns`] = columnsOf(piece);
      columns += columnsOf(piece);
    }
    const units = rows * columns;
    dispatch(context, piecesShader({ direction, count: batch.length }), {
      bindings,
      uniforms: Object.assign(widths, { rowLength, start, columns, units }),
      groups: Math.ceil(units / (THREADS * UNITS_PER_THREAD)),
    });
    start += columns;
  }
}
