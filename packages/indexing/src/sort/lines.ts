// A sort sees its tensor as [outer, length, inner], and works on each line along the middle axis.
import type { Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';

export type Lines = Readonly<Record<'length' | 'inner', number>>;

export const LINE_UNIFORMS = { length: 'u32', inner: 'u32' } as const;

export function linesOf(shape: Shape, axis: number): Lines {
  return { length: shape[axis] ?? 1, inner: sizeOf(shape.slice(axis + 1)) };
}

/** The index of the element at `place` in the line that holds element `index`. */
export function alongLine({ length, inner }: Lines, index: number, place: number): number {
  return index + (place - (Math.floor(index / inner) % length)) * inner;
}

/** Where element `index` of [outer, rows, columns] lies in [outer, columns, rows]. */
export function transposed(index: number, rows: number, columns: number): number {
  const within = index % (rows * columns);
  return index - within + (within % columns) * rows + Math.floor(within / columns);
}

/** The index of the element at `place` in a line. Lines are numbered as the elements of [outer, inner]. */
export function indexInLine({ length, inner }: Lines, line: number, place: number): number {
  return (Math.floor(line / inner) * length + place) * inner + (line % inner);
}

/** The three functions above, and `placeInLine(index)`. */
export const LINE_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  fn placeInLine(index: u32) -> u32 {
    if (params.inner == 1u) { return index % params.length; }
    return index / params.inner % params.length;
  }
  fn alongLine(index: u32, place: u32) -> u32 {
    return index + (place - placeInLine(index)) * params.inner;
  }
  fn indexInLine(line: u32, place: u32) -> u32 {
    if (params.inner == 1u) { return line * params.length + place; }
    return (line / params.inner * params.length + place) * params.inner + line % params.inner;
  }
  fn transposed(index: u32, rows: u32, columns: u32) -> u32 {
    if (rows == 1u || columns == 1u) { return index; }
    let within = index % (rows * columns);
    return index - within + within % columns * rows + within / columns;
  }`;
