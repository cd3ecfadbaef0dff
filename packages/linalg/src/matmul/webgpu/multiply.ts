// Which tiling a product gets.
import type { Context } from '@wgops/core';
import { type KernelCall, scaledToGpu } from '@wgops/core/kernel';
import { type MatmulSignature, type Product, transposeOf } from '../product.js';
import { groupCount, launch, type Tiling } from './launch.js';
import { thinTiling } from './thin.js';

/** A variant's own tilings. */
export interface Tilings {
  readonly large: Tiling;
  readonly small: Tiling;
  /** With fewer workgroups than this, the large leaves so much of an H200 idle that the small is faster. */
  readonly leastGroups: number;
}

function chooseTiling(context: Context, product: Product, { large, small, leastGroups }: Tilings): Tiling {
  const isHalfFull = 2 * product.rows > large.tile.rows && 2 * product.columns > large.tile.columns;
  const fillsGpu = groupCount(context, product, large) >= scaledToGpu(context, leastGroups);
  return thinTiling(product) ?? (isHalfFull && fillsGpu ? large : small);
}

export function multiply(call: KernelCall<MatmulSignature>, tilings: Tilings): void {
  const { context, inputs, outputs, attributes: product } = call;
  // A result of one column lies in memory as its transpose does, which is thin.
  if (product.columns === 1 && product.rows > 1) {
    multiply({ context, inputs: { a: inputs.b, b: inputs.a }, outputs, attributes: transposeOf(product) }, tilings);
  } else {
    launch(call, chooseTiling(context, product, tilings));
  }
}
