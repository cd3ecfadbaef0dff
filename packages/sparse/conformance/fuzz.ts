import type { DType, Shape } from '@wgops/core';
import { sizeOf } from '@wgops/testing';
import { call, type Draw, type FuzzCalls, type PlannedCall, PlannedTensor } from '@wgops/testing/fuzz';
import * as ops from '../src/index.js';

/** Indices as a tensor, or as the arrays that the host checks. */
function indexData(draw: Draw, rows: number[][], shape: Shape): unknown {
  if (draw.chance(0.6)) return new PlannedTensor(shape, 'i32', rows.flat());
  return shape.length === 1 ? rows[0] : rows;
}

function entryCount(draw: Draw, shape: Shape): number {
  return sizeOf(shape) === 0 ? 0 : draw.length(2048);
}

function coo(draw: Draw, shape: Shape, dtype: DType, sparseAxes: number = shape.length): PlannedCall {
  const [sparse, dense] = [shape.slice(0, sparseAxes), shape.slice(sparseAxes)];
  const count = Math.min(entryCount(draw, sparse), Math.ceil(50_000 / Math.max(1, sizeOf(dense))));
  const rows = sparse.map((length) => draw.list(count, () => draw.integer(0, length - 1)));
  return call(ops.cooTensor, indexData(draw, rows, [sparseAxes, count]), draw.tensor([count, ...dense], dtype), shape);
}

function csr(draw: Draw, shape: Shape, dtype: DType): PlannedCall {
  const [rows, columns] = shape.slice(-2);
  const counts = draw.list(sizeOf(shape.slice(0, -2)), () => entryCount(draw, shape));
  const crows = counts.flatMap((count) => {
    const inner = draw.list(Math.max(rows - 1, 0), () => draw.integer(0, count)).sort((a, b) => a - b);
    return rows === 0 ? [0] : [0, ...inner, count];
  });
  const cols = counts.flatMap((count) => draw.list(count, () => draw.integer(0, columns - 1)));
  const [starts, places] = [crows, cols].map((list) => indexData(draw, [list], [list.length]));
  return call(ops.csrTensor, starts, places, draw.tensor([cols.length], dtype), shape);
}

function matrixShape(draw: Draw): number[] {
  return [...draw.list(draw.integer(0, 1), () => draw.length(3)), draw.length(130), draw.length(130)];
}

function matrix(draw: Draw, shape: Shape, dtype: DType): PlannedCall {
  return draw.pick([coo, csr])(draw, shape, dtype);
}

/** A sparse tensor of any form, and its shape. */
function anySparse(draw: Draw, dtype: DType): [PlannedCall, Shape] {
  const isMatrix = draw.chance(0.6);
  const shape = isMatrix ? matrixShape(draw) : draw.shape(1);
  return [isMatrix ? matrix(draw, shape, dtype) : coo(draw, shape, dtype, draw.integer(1, shape.length)), shape];
}

export const fuzzCalls: FuzzCalls = {
  cooTensor(draw): PlannedCall {
    const shape = draw.shape(1);
    return coo(draw, shape, draw.dtype(), draw.integer(1, shape.length));
  },
  csrTensor: (draw) => csr(draw, matrixShape(draw), draw.dtype()),
  coalesce: (draw) => call(ops.coalesce, anySparse(draw, draw.dtype())[0]),
  toDense: (draw) => call(ops.toDense, anySparse(draw, draw.dtype())[0], {}),
  softmax: (draw) =>
    call(ops.softmax, matrix(draw, matrixShape(draw), draw.float()), draw.some({ parallelEdges: true })),
  transpose: (draw) => call(ops.transpose, matrix(draw, matrixShape(draw), draw.dtype())),
  maskAs(draw): PlannedCall {
    const [mask, shape] = anySparse(draw, 'bool');
    return call(ops.maskAs, draw.tensor(shape, draw.dtype()), mask, {});
  },
  matmul(draw): PlannedCall {
    const [shape, dtype] = [matrixShape(draw), draw.float()];
    const b = draw.tensor([...shape.toSpliced(-2, 1), ...(draw.chance(0.8) ? [draw.length(130)] : [])], dtype);
    return call(ops.matmul, matrix(draw, shape, dtype), b, {});
  },
  maskedMatmul(draw): PlannedCall {
    const [shape, dtype, depth] = [matrixShape(draw), draw.float(), draw.length(130)];
    const transposeB = draw.chance(0.5);
    const b = transposeB ? [...shape.toSpliced(-2, 1), depth] : shape.with(-2, depth);
    const [a, mask] = [draw.tensor(shape.with(-1, depth), dtype), matrix(draw, shape, 'bool')];
    return call(ops.maskedMatmul, a, draw.tensor(b, dtype), mask, { transposeB });
  },
  toCoo(draw): PlannedCall {
    if (draw.chance(0.5)) return call(ops.toCoo, anySparse(draw, draw.dtype())[0]);
    const shape = draw.shape(1);
    return call(ops.toCoo, draw.extreme(shape, draw.dtype()), draw.some({ sparseAxes: draw.integer(1, shape.length) }));
  },
  toCsr(draw): PlannedCall {
    const [shape, dtype] = [matrixShape(draw), draw.dtype()];
    return call(ops.toCsr, draw.chance(0.5) ? matrix(draw, shape, dtype) : draw.tensor(shape, dtype));
  },
};
