// Kernels that only move elements copy their bits, so one shader serves many dtypes and a NaN keeps its payload.
import type { Tensor } from '@wgops/core';
import { isHalf, sizeOf } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';

/** What one load moves: 16 bytes, 4 or 2. */
export type Unit = 'quad' | 'word' | 'half';

/** How to move values whose entries have several elements each. */
export interface Units {
  readonly unit: Unit;
  /** The units in one entry, and in all. */
  readonly width: number;
  readonly size: number;
}

/** The largest unit that the entries of `values` are whole multiples of. */
export function unitsOf(values: Tensor): Units {
  const bytes = sizeOf(values.shape.slice(1)) * (isHalf(values.dtype) ? 2 : 4);
  const unit = bytes % 16 === 0 ? 'quad' : bytes % 4 === 0 ? 'word' : 'half';
  const width = bytes / (unit === 'quad' ? 16 : unit === 'word' ? 4 : 2);
  return { unit, width, size: width * values.shape[0] };
}

/** The element type of a binding that is read or written in this unit. */
export function storedType(unit: Unit): string {
  return unit === 'quad' ? 'vec4u' : 'u32';
}

/** Declares `unitAt(index)`, which reads one unit of the binding `name`. */
export function unitLoader(name: string, unit: Unit): string {
  return wgsl`
    fn unitAt(index: u32) -> ${storedType(unit)} {
      return ${unit === 'half' ? `(${name}[index / 2u] >> (16u * (index % 2u))) & 0xffffu` : `${name}[index]`};
    }`;
}
