import type { DType, OutOptions, Tensor } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import type { PreparedIds } from './keys/prepare.js';

/** Python's `start:stop:step`. Made by `slice`. */
export class Slice {
  /** The first index, or `null` for the end that the steps lead away from. */
  readonly start: number | null;
  /** The index to stop before, or `null` to go on to the end. */
  readonly stop: number | null;
  /** The distance from each index to the next. */
  readonly step: number;

  /** @internal */
  constructor(start: number | null, stop: number | null, step: number) {
    this.start = start;
    this.stop = stop;
    this.step = step;
  }

  /** The slice in Python's notation. */
  toString(): string {
    return `${this.start ?? ''}:${this.stop ?? ''}${this.step === 1 ? '' : `:${this.step}`}`;
  }
}

/**
 * The index item `start:stop:step`, so `slice(2)` is `2:` and `slice(null, null, -1)` reverses an axis. Negative
 * bounds count from the end, and bounds past either end are clamped.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 1, 2, 3, 4], [5]);
 * console.log(await indexGet(x, [slice(1, 5, 2)]).read()); // [1, 3]
 * console.log(await indexGet(x, [slice(null, null, -1)]).read()); // [4, 3, 2, 1, 0]
 * ```
 */
export function slice(start: number | null = null, stop: number | null = null, step: number | null = null): Slice {
  checkPart('start', start);
  checkPart('stop', stop);
  checkPart('step', step);
  if (step === 0) throw argumentError('INVALID_ARGUMENT', 'slice', 'step', 'other than 0', step);
  return new Slice(start, stop, step ?? 1);
}

function checkPart(name: string, value: unknown): void {
  if (value === null || Number.isSafeInteger(value)) return;
  throw argumentError('INVALID_ARGUMENT', 'slice', name, 'an integer or null', value);
}

/** The index item `...`: all the axes that the other items leave. */
export const ellipsis: unique symbol = /* @__PURE__ */ Symbol('ellipsis');

/** Indices along one axis. Negative ones count from the end. */
export type Ids = Tensor<'i32'> | PreparedIds;

/** What goes between the commas of a NumPy index. `null` adds an axis of length 1. */
export type IndexItem = number | Ids | Tensor<'bool'> | Slice | typeof ellipsis | null;

/** Options of the functions that work along one axis. */
export interface AxisOptions<D extends DType = DType> extends OutOptions<Tensor<D>> {
  /** The axis. A negative one counts from the end. */
  readonly axis?: number;
}
