import type { Context, FloatDType } from '@wgops/core';
import { defineMap, dispatch, type KernelCall, type Shader, scaledToGpu, scratch, wgsl } from '@wgops/core/kernel';
import type { MatmulSignature, Product } from '../product.js';
import { findRanges } from './ranges.js';
import { redoUnderflows } from './redo.js';
import type { Form, ProductSource, Tile } from './shader.js';

type ProductShader = Shader<keyof ProductSource['bindings'], keyof ProductSource['uniforms']>;

/** Workgroups that keep an H200 busy: two for each multiprocessor. */
const FULL_GRID = 264;

/** One way to compute products, with its tile's shape fixed. */
export interface Tiling {
  readonly tile: Tile;
  readonly vectorLength: number;
  /** Workgroups that keep an H200 busy, if it takes more than usual. */
  readonly fullGrid?: number;
  shader(form: Form): ProductShader;
}

/** Split-K pays for writing its partial sums and reading them back only if each split is at least this long. */
const MIN_SPLIT_LENGTH = 512;

function tileCount({ count, rows, columns }: Product, tile: Tile): number {
  return count * Math.ceil(rows / tile.rows) * Math.ceil(columns / tile.columns);
}

/** The most K splits that still run in one wave. */
function splitCount(context: Context, product: Product, { tile, fullGrid = FULL_GRID }: Tiling): number {
  const toFill = scaledToGpu(context, fullGrid) / tileCount(product, tile);
  return Math.max(1, Math.floor(Math.min(toFill, product.inner / MIN_SPLIT_LENGTH)));
}

/** About how many workgroups a launch has. */
export function groupCount(context: Context, product: Product, tiling: Tiling): number {
  return tileCount(product, tiling.tile) * splitCount(context, product, tiling);
}

const combineSplits = /* @__PURE__ */ defineMap('matmul splits', (dtype: FloatDType) => ({
  inputs: { splits: 'f32' },
  output: dtype,
  uniforms: { splitCount: 'u32' },
  element: wgsl`
    var sum = load_splits(index);
    for (var split = 1u; split < params.splitCount; split++) { sum += load_splits(split * params.size + index); }
    return sum;`,
}));

export function launch(call: KernelCall<MatmulSignature>, tiling: Tiling): void {
  const { tile, vectorLength } = tiling;
  const { context, inputs, outputs, attributes: product } = call;
  const { count, rows, columns, inner } = product;
  const { out } = outputs;
  if (out.size === 0) return;
  // A matrix of one row or column is the same in memory either way, and is best read K-major.
  const isKMajor = { a: !product.a.transposed || rows === 1, b: product.b.transposed || columns === 1 };
  const hasWholeVectors = [isKMajor.a ? inner : rows, isKMajor.b ? inner : columns].every(
    (width) => width % vectorLength === 0,
  );
  const hasWholeVec4s = columns % 4 === 0;

  const splitLength = tile.blockK * Math.max(1, Math.ceil(inner / splitCount(context, product, tiling) / tile.blockK));
  const splits = Math.max(1, Math.ceil(inner / splitLength));
  // Two tiles could meet within a word of halves. Such results are written as f32, and `combineSplits` packs them.
  const isDirect = splits === 1 && (hasWholeVec4s || out.dtype === 'f32');
  const partials = isDirect ? out : scratch(context, [splits, out.size], 'f32');
  const { a, b } = inputs;
  const dtypes = { a: a.dtype, b: b.dtype };
  const form = { dtypes, resultDType: partials.dtype, isKMajor, hasWholeVectors, hasWholeVec4s } as Form;
  const aStride = product.a.shared ? 0 : isKMajor.a ? rows : inner;
  const bStride = product.b.shared ? 0 : isKMajor.b ? columns : inner;
  const uniforms = { count, rows, columns, inner, splitLength, aStride, bStride };
  const shader = tiling.shader(form);
  const ranges = shader.source.bindings.ranges ? findRanges(context, form, inputs, uniforms) : undefined;
  dispatch(context, shader, {
    bindings: { a, b, ranges, out: partials },
    uniforms,
    groups: splits * tileCount(product, tile),
    flopsPerGroup: 2 * tile.rows * tile.columns * splitLength,
  });
  if (!isDirect) {
    combineSplits(context, out.dtype as FloatDType, {
      inputs: { splits: partials },
      output: out,
      uniforms: { splitCount: splits },
    });
  }
  if (ranges) redoUnderflows(context, form, { a, b, ranges, out }, uniforms);
}
