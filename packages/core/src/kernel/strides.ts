import type { Shape } from '../shape.js';
import type { UniformType } from './shader.js';
import { unroll, wgsl } from './wgsl.js';

/** One axis of a walk over a tensor: how many steps, and how many elements each moves. */
export interface Axis {
  readonly length: number;
  readonly stride: number;
}

/** The axes of a contiguous tensor. */
export function axesOf(shape: Shape): Axis[] {
  let stride = 1;
  return shape
    .toReversed()
    .map((length) => {
      const axis = { length, stride };
      stride *= length;
      return axis;
    })
    .reverse();
}

/** The same walk in the fewest axes, so that a shader divides as little as it can and serves more shapes. */
export function mergeAxes(axes: readonly Axis[]): Axis[] {
  const merged: Axis[] = [];
  for (const { length, stride } of axes.filter((axis) => axis.length !== 1)) {
    const joins = merged.at(-1)?.stride === length * stride;
    merged.push({ length: length * (joins ? (merged.pop() as Axis).length : 1), stride });
  }
  return merged;
}

/** The walk over a tensor of shape `from` that visits its elements as if it were broadcast to `to`. */
export function broadcastAxes(from: Shape, to: Shape): Axis[] {
  const own = axesOf(from);
  return mergeAxes(
    to.map((length, at) => {
      const axis = own[at - to.length + from.length];
      return { length, stride: axis?.length === length ? axis.stride : 0 };
    }),
  );
}

/** Where step `index` of a walk lands. */
export function offsetAt(axes: readonly Axis[], index: number): number {
  let offset = 0;
  for (let at = axes.length - 1, rest = index; at >= 0; at--) {
    offset += (rest % axes[at].length) * axes[at].stride;
    rest = Math.floor(rest / axes[at].length);
  }
  return offset;
}

/** Declares `name(index: u32) -> u32`, which is `offsetAt` for a walk of `rank` axes that is given in uniforms. */
export function offsetFunction(name: string, rank: number): string {
  const inner = (at: number): string => wgsl`
    offset += rest % params.${name}Length${at} * params.${name}Stride${at};
    rest /= params.${name}Length${at};`;
  return wgsl`
    fn ${name}(index: u32) -> u32 {
      var rest = index;
      var offset = 0u;
      ${unroll(Math.max(rank - 1, 0), (done) => inner(rank - 1 - done))}
      return offset${rank > 0 && ` + rest * params.${name}Stride0`};
    }`;
}

/** The values of the uniforms that `offsetFunction(name)` reads. */
export function offsetValues(name: string, axes: readonly Axis[]): Record<string, number> {
  return Object.fromEntries(
    axes.flatMap(({ length, stride }, at) => [
      [`${name}Length${at}`, length],
      [`${name}Stride${at}`, stride],
    ]),
  );
}

/** The declarations of those uniforms. */
export function offsetUniforms(name: string, rank: number): Record<string, UniformType> {
  const names = Object.keys(offsetValues(name, axesOf(new Array(rank).fill(1))));
  return Object.fromEntries(names.map((uniform) => [uniform, 'u32']));
}
