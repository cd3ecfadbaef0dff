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
  readonly itemLength: number;
  /** Workgroups that keep an H200 busy, if it takes more than usual. */
  readonly fullGrid?: number;
  shader(form: Form): ProductShader;
}

/** A part of the inner axis must be this long to pay for writing its sums and reading them again. */
const LEAST_SPAN = 512;

function tileCount({ count, rows, columns }: Product, tile: Tile): number {
  return count * Math.ceil(rows / tile.rows) * Math.ceil(columns / tile.columns);
}

/** The most parts that still run in one wave. */
function partCount(context: Context, product: Product, { tile, fullGrid = FULL_GRID }: Tiling): number {
  const toFill = scaledToGpu(context, fullGrid) / tileCount(product, tile);
  return Math.max(1, Math.floor(Math.min(toFill, product.inner / LEAST_SPAN)));
}

/** About how many workgroups a launch has. */
export function groupCount(context: Context, product: Product, tiling: Tiling): number {
  return tileCount(product, tiling.tile) * partCount(context, product, tiling);
}

const addParts = /* @__PURE__ */ defineMap('matmul parts', (dtype: FloatDType) => ({
  inputs: { parts: 'f32' },
  output: dtype,
  uniforms: { partCount: 'u32' },
  element: wgsl`
    var sum = load_parts(index);
    for (var part = 1u; part < params.partCount; part++) { sum += load_parts(part * params.size + index); }
    return sum;`,
}));

export function launch(call: KernelCall<MatmulSignature>, tiling: Tiling): void {
  const { tile, itemLength } = tiling;
  const { context, inputs, outputs, attributes: product } = call;
  const { count, rows, columns, inner } = product;
  const { out } = outputs;
  if (out.size === 0) return;
  // A vector is the same in memory either way, and is best read as one row.
  const alongInner = { a: !product.a.transposed || rows === 1, b: product.b.transposed || columns === 1 };
  const hasWholeItems = [alongInner.a ? inner : rows, alongInner.b ? inner : columns].every(
    (width) => width % itemLength === 0,
  );
  const hasWholeQuads = columns % 4 === 0;

  const span = tile.step * Math.max(1, Math.ceil(inner / partCount(context, product, tiling) / tile.step));
  const parts = Math.max(1, Math.ceil(inner / span));
  // Two tiles could meet within a word of halves, so those are packed afterwards, when the parts are added.
  const isDirect = parts === 1 && (hasWholeQuads || out.dtype === 'f32');
  const sums = isDirect ? out : scratch(context, [parts, out.size], 'f32');
  const { a, b } = inputs;
  const dtypes = { a: a.dtype, b: b.dtype };
  const form = { dtypes, resultDType: sums.dtype, alongInner, hasWholeItems, hasWholeQuads } as Form;
  const aStride = product.a.shared ? 0 : alongInner.a ? rows : inner;
  const bStride = product.b.shared ? 0 : alongInner.b ? columns : inner;
  const uniforms = { count, rows, columns, inner, span, aStride, bStride };
  const shader = tiling.shader(form);
  const ranges = shader.source.bindings.ranges ? findRanges(context, form, inputs, uniforms) : undefined;
  dispatch(context, shader, {
    bindings: { a, b, ranges, out: sums },
    uniforms,
    groups: parts * tileCount(product, tile),
    flopsPerGroup: 2 * tile.rows * tile.columns * span,
  });
  if (!isDirect) {
    addParts(context, out.dtype as FloatDType, {
      inputs: { parts: sums },
      output: out,
      uniforms: { partCount: parts },
    });
  }
  if (ranges) redoUnderflows(context, form, { a, b, ranges, out }, uniforms);
}
