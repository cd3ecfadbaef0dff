import { WgopsError } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import { adoptRecords, type Mask } from '../mask.js';
import { checkFills, checkLength, checkPlanes } from './arguments.js';

const OPERATOR = 'masks.fromDense';

/** The starts and ends, in turn, of the runs of hidden rows in the column that begins at `first`. */
function hiddenEdges(visible: ArrayLike<number | boolean>, first: number, rows: number, stride: number): number[] {
  const edges: number[] = [];
  for (let row = 0, at = first; row < rows; row++, at += stride) {
    const value = visible[at];
    // An additive mask, of 0 and −∞, would read as its own opposite if any value were accepted.
    if (value !== 0 && value !== 1 && typeof value !== 'boolean') {
      throw argumentError(
        'INVALID_MASK',
        OPERATOR,
        `visible[${at}]`,
        '1 or true (visible), or 0 or false (hidden)',
        value,
      );
    }
    const inRun = edges.length % 2 === 1;
    if (Boolean(value) === inRun) edges.push(row);
  }
  if (edges.length % 2 === 1) edges.push(rows);
  return edges;
}

/**
 * A tile is skipped only if its keys all hide it through the same slot. So runs below the diagonal go in the first
 * slot and runs above it in the second, as the builders have them, and a wholly hidden key agrees with both.
 */
function toRecord(edges: readonly number[], rows: number, diagonal: number): number[] {
  if (edges.length === 0) return [0, 0, 0, 0];
  const [start, end] = edges;
  if (edges.length === 4) return [edges[2], edges[3], start, end];
  if (end - start === rows) return [0, rows, 0, rows];
  const above = start === 0 || (end < rows && start < diagonal);
  return above ? [0, 0, start, end] : [start, end, 0, 0];
}

/**
 * Converts a dense, row-major mask of shape `[rows, keys]` or `[batch, heads, rows, keys]`, in which 1 or true means
 * visible, as in PyTorch's `scaled_dot_product_attention`.
 *
 * @throws `INVALID_MASK`, naming the first key that is hidden from more than two runs of rows.
 *
 * @example
 * ```ts
 * const mask = masks.fromDense([1, 0, 1, 1], [2, 2]);
 * console.log(mask.countVisible()); // 3
 * ```
 */
export function fromDense(visible: ArrayLike<number | boolean>, shape: readonly number[]): Mask {
  if (!Array.isArray(shape) || (shape.length !== 2 && shape.length !== 4)) {
    throw argumentError('INVALID_SHAPE', OPERATOR, 'shape', '[rows, keys] or [batch, heads, rows, keys]', shape);
  }
  const [batch, heads, rows, keys] = shape.length === 2 ? [1, 1, ...shape] : shape;
  checkPlanes(OPERATOR, batch, heads, keys);
  checkLength(OPERATOR, 'the number of rows', rows);
  checkFills(OPERATOR, 'visible', visible, shape);

  const records = new Int32Array(batch * heads * keys * 4);
  for (let plane = 0; plane < batch * heads; plane++) {
    for (let key = 0; key < keys; key++) {
      const edges = hiddenEdges(visible, plane * rows * keys + key, rows, keys);
      if (edges.length > 4) {
        const place = shape.length === 2 ? '' : ` of batch item ${Math.floor(plane / heads)}, head ${plane % heads}`;
        const detail = `key ${key}${place} is hidden from ${edges.length / 2} runs of rows, and a mask holds two; the third starts at row ${edges[4]}`;
        throw new WgopsError('INVALID_MASK', OPERATOR, detail);
      }
      records.set(toRecord(edges, rows, key + rows - keys), 4 * (plane * keys + key));
    }
  }
  return adoptRecords(records, [batch, heads, keys, 4], false, rows);
}
