// How a shader gets from a number, which counts through a shape, to offsets in several tensors at once.
import type { Shape } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import { type UniformType, wgsl } from '@wgops/core/kernel';

/** One axis of a walk: its length, and how far a step moves each offset. */
export interface WalkAxis {
  readonly length: number;
  readonly strides: Readonly<Record<string, number>>;
}

/** The walk through `shape` in the fewest axes, and at least one, so that a shader divides as little as it can. */
export function walkOf(shape: Shape, strides: Readonly<Record<string, readonly number[]>>): WalkAxis[] {
  const offsets = Object.keys(strides);
  const stridesAt = (axis: number): WalkAxis['strides'] =>
    Object.fromEntries(offsets.map((offset) => [offset, strides[offset][axis] ?? 0]));
  const walk: WalkAxis[] = [];
  for (const [axis, length] of shape.entries()) {
    if (length === 1) continue;
    const [outer, own] = [walk.at(-1), stridesAt(axis)];
    const joins = outer && offsets.every((offset) => outer.strides[offset] === length * own[offset]);
    if (joins) walk.pop();
    walk.push({ length: joins ? outer.length * length : length, strides: own });
  }
  return walk.length > 0 ? walk : [{ length: 1, strides: stridesAt(-1) }];
}

/** The uniforms that give a shader this walk. Negative strides wrap, and so does the arithmetic on them. */
export function walkValues(name: string, walk: readonly WalkAxis[]): Record<string, number> {
  return Object.fromEntries(
    walk.flatMap(({ length, strides }, axis) => [
      [`${name}_length${axis}`, length],
      ...Object.entries(strides).map(([offset, stride]) => [`${name}_${offset}${axis}`, stride]),
    ]),
  );
}

/** What a shader needs to call `name(index)`, which gives a structure with a field for each of `offsets`. */
export function walkSource(
  name: string,
  rank: number,
  offsets: readonly string[],
): { uniforms: Record<string, UniformType>; declarations: string } {
  const names = Array.from({ length: rank }, (_, axis) => ['length', ...offsets].map((own) => `${name}_${own}${axis}`));
  const split = (axis: number): string => wgsl`
    let rest${axis - 1} = rest${axis} / params.${name}_length${axis};
    let step${axis} = rest${axis} - rest${axis - 1} * params.${name}_length${axis};`;
  const sum = (offset: string): string =>
    names.map((_, axis) => `${axis > 0 ? 'step' : 'rest'}${axis} * params.${name}_${offset}${axis}`).join(' + ');
  return {
    uniforms: Object.fromEntries(names.flat().map((uniform) => [uniform, 'u32'])),
    declarations: wgsl`
      struct ${name}_offsets {
        ${offsets.map((offset) => `${offset}: u32,`)}
      }
      fn ${name}(rest${rank - 1}: u32) -> ${name}_offsets {
        ${unroll(rank - 1, (done) => split(rank - 1 - done))}
        return ${name}_offsets(${offsets.map(sum).join(', ')});
      }`,
  };
}
