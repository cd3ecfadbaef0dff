import type { DType, Shape } from '@wgops/core';
import { sizeOf } from '@wgops/testing';
import { CONTEXT, call, type Draw, type FuzzCalls, type Operator, type PlannedCall } from '@wgops/testing/fuzz';
import * as ops from '../src/index.js';

/** An index of every kind of item. Its arrays broadcast together, unless one is a mask. */
function indexInto(draw: Draw, shape: Shape): unknown[] {
  const idShape = draw.list(draw.integer(0, 2), () => draw.length(sizeOf(shape) > 500 ? 5 : 20));
  const bound = (length: number): number | null => (draw.chance(0.4) ? null : draw.integer(-length - 1, length + 1));
  const maskAt = draw.chance(0.2) ? draw.integer(0, shape.length - 1) : -1;
  const itemFor = (length: number, at: number): unknown => {
    if (draw.chance(0.45)) return call(ops.slice, bound(length), bound(length), draw.pick([1, 1, 2, -1, -3]));
    if (draw.chance(0.3)) return draw.integer(-length, length - 1);
    if (at === maskAt) return draw.tensor([length], 'bool');
    return draw.ids(maskAt < 0 ? draw.within(idShape) : [], length);
  };
  const items = shape.map(itemFor);
  if (draw.chance(0.1)) return [draw.tensor(shape.slice(0, draw.integer(0, shape.length)), 'bool')];
  if (draw.chance(0.3)) items.splice(draw.integer(0, items.length), draw.integer(0, 2), ops.ellipsis);
  if (draw.chance(0.2)) items.splice(draw.integer(0, items.length), 0, null);
  return items;
}

/** What `gather` and `indexAdd` take, with the shape of what is gathered. */
function alongAxis(draw: Draw, isPrepared = draw.chance(0.2)): [x: unknown, ids: unknown, axis: number, Shape, DType] {
  const [shape, dtype] = [draw.shape(1), draw.dtype()];
  const axis = draw.axis(shape.length);
  const length = shape.at(axis) as number;
  const room = Math.ceil(100_000 / Math.max(1, sizeOf(shape.with(axis, 1))));
  const idShape = draw.pick([[], [draw.length(room)], [draw.length(room)], [2, draw.length(room)]]);
  const ids = draw.ids(idShape, length);
  const gathered = shape.toSpliced(axis, 1, ...idShape);
  return [draw.tensor(shape, dtype), isPrepared ? call(ops.prepareIds, ids, length) : ids, axis, gathered, dtype];
}

function gather(draw: Draw, isPrepared?: boolean): PlannedCall {
  const [x, ids, axis] = alongAxis(draw, isPrepared);
  return call(ops.gather, x, ids, { axis });
}

function elementsAlongAxis(draw: Draw, run: Operator, hasValues: boolean): PlannedCall {
  const [shape, dtype] = [draw.shape(1), draw.dtype()];
  const axis = draw.axis(shape.length);
  const taken = shape.with(axis, draw.length(sizeOf(shape.with(axis, 1)) > 500 ? 4 : 130));
  const values = hasValues ? [valuesFor(draw, taken, dtype)] : [];
  return call(run, draw.tensor(shape, dtype), draw.ids(taken, shape.at(axis) as number), ...values, { axis });
}

function scalarOf(dtype: DType): number | boolean {
  return dtype === 'bool' ? true : 3;
}

function valuesFor(draw: Draw, shape: Shape, dtype: DType): unknown {
  return draw.chance(0.2) ? scalarOf(dtype) : draw.tensor(draw.within(shape), dtype);
}

function overRows(draw: Draw, run: Operator, options: Record<string, unknown>): PlannedCall {
  const shape = draw.shape(1);
  const x = run === ops.cumsum ? draw.tensor(shape, draw.dtype()) : draw.extreme(shape, draw.dtype());
  return call(run, x, draw.some({ axis: draw.axis(shape.length), ...options }));
}

export const fuzzCalls: FuzzCalls = {
  argsort: (draw) => overRows(draw, ops.argsort, { descending: true }),
  sort: (draw) => overRows(draw, ops.sort, { descending: true }),
  argmax(draw): PlannedCall {
    const shape = draw.shape(1);
    const axis = draw.axis(shape.length);
    return call(ops.argmax, draw.extreme(shape.with(axis, shape.at(axis) || 1), draw.dtype()), { axis });
  },
  topK(draw): PlannedCall {
    const shape = draw.shape(1);
    const axis = draw.axis(shape.length);
    const k = draw.length(shape.at(axis) || 1);
    const x = draw.extreme(shape, draw.dtype());
    return call(ops.topK, x, Math.min(k, shape.at(axis) as number), { axis, ...draw.some({ largest: false }) });
  },
  sample(draw): PlannedCall {
    const shape = draw.shape(1);
    const filters = draw.some({ step: 7, temperature: draw.pick([0, 0.7, 2]), topK: draw.length(), topP: 0.83 });
    const logits = draw.tensor(shape.with(-1, shape.at(-1) || 1), draw.float());
    return call(ops.sample, logits, { seed: draw.integer(0, 2 ** 40), ...filters });
  },
  arange(draw): PlannedCall {
    const options = draw.some({ step: draw.pick([3, -2]), dtype: draw.float() });
    return call(ops.arange, CONTEXT, draw.integer(-9, 300), draw.length(), options);
  },
  split(draw): PlannedCall {
    const shape = draw.shape(1);
    const axis = draw.axis(shape.length);
    const length = shape.at(axis) as number;
    const sizes = draw.chance(0.3) ? draw.integer(Math.ceil((length + 1) / 9), length + 1) : draw.parts(length);
    return call(ops.split, draw.tensor(shape, draw.dtype()), sizes, { axis });
  },
  cumsum: (draw) => overRows(draw, ops.cumsum, { exclusive: true, reverse: true }),
  gather: (draw) => gather(draw),
  prepareIds: (draw) => gather(draw, true),
  takeAlongAxis: (draw) => elementsAlongAxis(draw, ops.takeAlongAxis, false),
  scatterAdd: (draw) => elementsAlongAxis(draw, ops.scatterAdd, true),
  nonzero: (draw) => call(ops.nonzero, draw.extreme(draw.shape(1), draw.dtype())),
  indexAdd(draw): PlannedCall {
    const [x, ids, axis, gathered, dtype] = alongAxis(draw);
    return call(ops.indexAdd, x, ids, valuesFor(draw, gathered, dtype), { axis });
  },
  indexGet(draw): PlannedCall {
    const shape = draw.shape();
    return call(ops.indexGet, draw.tensor(shape, draw.dtype()), indexInto(draw, shape), {});
  },
  indexPut(draw): PlannedCall {
    const [shape, dtype] = [draw.shape(), draw.dtype()];
    const options = draw.some({ accumulate: true });
    if (shape.length === 0 || draw.chance(0.6)) {
      // One value fits whatever the index selects.
      return call(ops.indexPut, draw.tensor(shape, dtype), indexInto(draw, shape), valuesFor(draw, [], dtype), options);
    }
    const [indexed, count] = [draw.integer(1, shape.length), draw.length(40)];
    const index = shape.slice(0, indexed).map((length) => draw.ids([count], length));
    const values = valuesFor(draw, [count, ...shape.slice(indexed)], dtype);
    return call(ops.indexPut, draw.tensor(shape, dtype), index, values, options);
  },
  embedding(draw): PlannedCall {
    const rows = draw.length(300, 1);
    const table = draw.tensor([rows, draw.length(130)], draw.dtype());
    const ids = draw.integers(
      [draw.length(3), draw.length(300)],
      0,
      draw.chance(0.2) ? Math.min(1, rows - 1) : rows - 1,
    );
    return call(ops.embedding, table, ids, draw.some({ paddingId: draw.integer(0, rows - 1) }));
  },
  maskedFill(draw): PlannedCall {
    const [shape, dtype] = [draw.shape(), draw.dtype()];
    return call(
      ops.maskedFill,
      draw.tensor(shape, dtype),
      draw.tensor(draw.within(shape), 'bool'),
      scalarOf(dtype),
      {},
    );
  },
  concat(draw): PlannedCall {
    const [shape, dtype] = [draw.shape(1), draw.dtype()];
    const axis = draw.axis(shape.length);
    const lengths = draw.parts(shape.at(axis) as number, draw.integer(1, draw.isWide ? 11 : 3));
    return call(
      ops.concat,
      lengths.map((length) => draw.tensor(shape.with(axis, length), dtype)),
      { axis },
    );
  },
};
