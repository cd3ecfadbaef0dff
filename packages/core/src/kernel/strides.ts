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

/**
 * Walks over one shape in the fewest axes, so that a shader divides as little as it can and serves more shapes. Two
 * axes merge only if they are contiguous in every walk.
 */
export function mergeWalks(walks: readonly (readonly Axis[])[]): Axis[][] {
  const merged = walks.map((): Axis[] => []);
  walks[0].forEach(({ length }, at) => {
    if (length === 1) return;
    const joins = merged.every((axes, walk) => axes.at(-1)?.stride === length * walks[walk][at].stride);
    merged.forEach((axes, walk) => {
      axes.push({ length: length * (joins ? (axes.pop() as Axis).length : 1), stride: walks[walk][at].stride });
    });
  });
  return merged;
}

/** `mergeWalks` for one. */
export function mergeAxes(axes: readonly Axis[]): Axis[] {
  return mergeWalks([axes])[0];
}

/** The axes of a tensor of shape `from` when it is broadcast to `to`, as by PyTorch's `expand`. */
export function expandAxes(from: Shape, to: Shape): Axis[] {
  const own = axesOf(from);
  return to.map((length, at) => {
    const axis = own[at - to.length + from.length];
    return axis?.length === length ? axis : { length, stride: 0 };
  });
}

/** The same, merged. */
export function broadcastAxes(from: Shape, to: Shape): Axis[] {
  return mergeAxes(expandAxes(from, to));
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

/**
 * Declares `name(index: u32) -> u32`, which is `offsetAt` for a walk of `rank` axes that is given in uniforms. With
 * `fields`, it follows that many walks for one set of divisions, and returns a structure. Negative strides wrap.
 */
export function offsetFunction(name: string, rank: number, fields?: readonly string[]): string {
  const [type, all] = [fields ? `${name}Offsets` : 'u32', fields?.map((field) => `_${field}`) ?? ['']];
  const inner = (at: number): string => wgsl`
    let coordinate${at} = rest % params.${name}Length${at};
    ${all.map((field) => `offset${field} += coordinate${at} * params.${name}Stride${at}${field};`)}
    rest /= params.${name}Length${at};`;
  const totals = all.map((field) => wgsl`offset${field}${rank > 0 && ` + rest * params.${name}Stride0${field}`}`);
  return wgsl`
    ${fields && [`struct ${type} {`, fields.map((field) => `${field}: u32,`), '}']}
    fn ${name}(index: u32) -> ${type} {
      var rest = index;
      ${all.map((field) => `var offset${field} = 0u;`)}
      ${unroll(Math.max(rank - 1, 0), (done) => inner(rank - 1 - done))}
      return ${fields ? `${type}(${totals.join(', ')})` : totals[0]};
    }`;
}

/** The values of the uniforms that `offsetFunction(name)` reads for one walk. */
export function offsetValues(name: string, axes: readonly Axis[], field = ''): Record<string, number> {
  return Object.fromEntries(
    axes.flatMap(({ length, stride }, at) => [
      [`${name}Length${at}`, length],
      [`${name}Stride${at}${field && `_${field}`}`, stride],
    ]),
  );
}

/** The declarations of those uniforms. */
export function offsetUniforms(
  name: string,
  rank: number,
  fields: readonly string[] = [''],
): Record<string, UniformType> {
  const names = fields.flatMap((field) => Object.keys(offsetValues(name, axesOf(new Array(rank).fill(1)), field)));
  return Object.fromEntries(names.map((uniform) => [uniform, 'u32']));
}
