// WGSL's memory layout.
import { type StructType, type Type, vecType } from 'wesl/core';

/** In bytes. */
export interface Layout {
  readonly size: number;
  readonly alignment: number;
}

/** The least multiple of `alignment` that is at least `size`. */
export function roundUp(size: number, alignment: number): number {
  return Math.ceil(size / alignment) * alignment;
}

/** The distance between elements of this layout in an array. */
export function strideOf({ size, alignment }: Layout): number {
  return roundUp(size, alignment);
}

/** The layout of a type of fixed size. That of a struct depends on its members' attributes, so the caller gives it. */
export function layoutOf(type: Type, ofStruct: (type: StructType) => Layout): Layout {
  const repeat = (element: Type, count: number): Layout => {
    const layout = layoutOf(element, ofStruct);
    return { size: count * strideOf(layout), alignment: layout.alignment };
  };
  if (type.kind === 'vector') return { size: 4 * type.size, alignment: type.size === 2 ? 8 : 16 };
  if (type.kind === 'matrix') return repeat(vecType(type.rows, type.elem), type.cols);
  if (type.kind === 'array') return repeat(type.elem, type.count ?? 1);
  return type.kind === 'struct' ? ofStruct(type) : { size: 4, alignment: 4 };
}
