import type { DType, OutOptions, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import type { AxisOptions, Ids, IndexItem } from '../items.js';
import { runIndexed } from '../run-indexed.js';
import { type Index, indexAlongAxis, indexAtAxis, indexOfItems, indexOfRows } from '../selection/index-of.js';
import { indexGetOperator } from './operator.js';

/** Options of `embedding`. */
export interface EmbeddingOptions<D extends DType = DType> extends OutOptions<Tensor<D>> {
  /** A row that gets no gradient. It is still read like any other. */
  readonly paddingId?: number;
}

function read<D extends DType>(caller: string, x: Tensor<D>, index: Index, out?: Tensor, padding?: number): Tensor<D> {
  return runIndexed(indexGetOperator, { caller, x, index, shape: index.selection.shape, padding, out }) as Tensor<D>;
}

/**
 * `x[index]` by NumPy's rules, always as a copy.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const ids = ctx.tensor([2, 0], [2], 'i32');
 * console.log(await indexGet(x, [1]).read()); // [4, 5, 6]: x[1]
 * console.log(await indexGet(x, [slice(), ids]).read()); // [3, 1, 6, 4]: x[:, ids]
 * ```
 */
export function indexGet<D extends DType>(
  x: Tensor<D>,
  index: readonly IndexItem[],
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D> {
  checkTensor('indexGet', 'x', x);
  checkOptions('indexGet', options, ['out']);
  return read('indexGet', x, indexOfItems('indexGet', x, index), options.out);
}

/**
 * The slices of `x` at `ids` along an axis, 0 by default. The shape of `ids` replaces that axis, as in `numpy.take`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const ids = ctx.tensor([2, 0], [2], 'i32');
 * console.log(await gather(x, ids, { axis: 1 }).read()); // [3, 1, 6, 4]
 * ```
 */
export function gather<D extends DType>(x: Tensor<D>, ids: Ids, options: AxisOptions<NoInfer<D>> = {}): Tensor<D> {
  checkTensor('gather', 'x', x);
  checkOptions('gather', options, ['axis', 'out']);
  const { axis = 0, out } = options;
  return read('gather', x, indexAtAxis('gather', x, ids, axis), out);
}

/**
 * Reads each line of `x` along an axis, the last by default, at its own line of `ids`: `out[i, j] = x[i, ids[i, j]]`.
 * The two have one rank, and broadcast on their other axes.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const ids = ctx.tensor([2, 0], [2, 1], 'i32');
 * console.log(await takeAlongAxis(x, ids).read()); // [3, 4]
 * ```
 */
export function takeAlongAxis<D extends DType, R extends number>(
  x: Tensor<D, R>,
  ids: Tensor<'i32'>,
  options: AxisOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('takeAlongAxis', 'x', x);
  checkOptions('takeAlongAxis', options, ['axis', 'out']);
  const { axis = -1, out } = options;
  return read('takeAlongAxis', x, indexAlongAxis('takeAlongAxis', x, ids, axis), out) as Tensor<D, R>;
}

function paddingRow(paddingId: unknown, rows: number): number {
  if (rows === 0)
    throw argumentError('INVALID_ARGUMENT', 'embedding', 'paddingId', 'absent for an empty table', paddingId);
  checkInteger('embedding', 'paddingId', paddingId, -rows, rows - 1);
  return (paddingId + rows) % rows;
}

/**
 * The rows of a `[rows, width]` table at `ids`, with the shape `[...ids.shape, width]`. A negative id is out of range,
 * as in PyTorch; `gather` counts it from the end.
 *
 * @example
 * ```ts
 * const table = ctx.tensor([1, 2, 3, 4, 5, 6], [3, 2]);
 * const ids = ctx.tensor([2, 0], [2], 'i32');
 * console.log(await embedding(table, ids).read()); // [5, 6, 1, 2]
 * ```
 */
export function embedding<D extends DType>(
  table: Tensor<D>,
  ids: Ids,
  options: EmbeddingOptions<NoInfer<D>> = {},
): Tensor<D> {
  checkTensor('embedding', 'table', table, { shape: ['rows', 'width'] });
  checkOptions('embedding', options, ['paddingId', 'out']);
  const { paddingId, out } = options;
  const padding = paddingId === undefined ? undefined : paddingRow(paddingId, table.shape[0]);
  return read('embedding', table, indexOfRows('embedding', table, ids), out, padding);
}
