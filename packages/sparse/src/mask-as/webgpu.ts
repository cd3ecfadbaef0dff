// One dispatch. A thread moves four units and takes each step for all four at once, so that their loads overlap.

import { elementBytes, loadUnit, sizeOf, type UnitBytes, unitType, unroll, widestUnit } from '@wgops/core/internal';
import {
  createMemo,
  defineShader,
  dispatch,
  type KernelCall,
  reads,
  type Shader,
  type UniformType,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import type { Gather } from './mask-as.js';

const THREADS = 128;

interface Config {
  /** The number of sparse axes in COO. */
  readonly axes: number | 'csr';
  readonly bytes: UnitBytes;
  /** Whether an entry has several units. */
  readonly isWide: boolean;
}

const loadFour = (name: string, at: string): string =>
  `vec4u(${[...'xyzw'].map((c) => `${name}[${at}.${c}]`).join(', ')})`;

function cooPlaces(axes: number): string {
  return wgsl`
    var places = vec4u();
    ${unroll(
      axes,
      (axis) => wgsl`
        let at${axis} = ${axis}u * params.entries + entries;
        places = places * params.length${axis} + ${loadFour('indices', `at${axis}`)};`,
    )}
    return places;`;
}

/** A binary search for each entry's row. Adjacent threads follow the same path, so the loads hit the cache. */
function csrPlaces(): string {
  return wgsl`
    var rows = vec4u();
    for (var step = 1u << firstLeadingBit(params.rows); step > 0u; step /= 2u) {
      let further = min(rows + step, vec4u(params.rows - 1u));
      rows = select(rows, further, ${loadFour('starts', 'further')} <= entries);
    }
    return rows * params.columns + ${loadFour('indices', 'entries')};`;
}

/** A word of halves has one writer, so there a thread's four units make two words. */
function moveHalves(): string {
  return wgsl`
    let words = group * ${2 * THREADS}u + thread + vec2u(0u, ${THREADS}u);
    let units = 2u * words.xxyy + vec4u(0u, 1u, 0u, 1u);
    let sources = sourcesOf(units);
    let halves = select(vec4u(), vec4u(${[...'xyzw'].map((c) => `unitAt(sources.${c})`).join(', ')}), units < vec4u(params.size));
    if (units.x < params.size) { out[words.x] = halves.x | (halves.y << 16u); }
    if (units.z < params.size) { out[words.y] = halves.z | (halves.w << 16u); }`;
}

function moveUnits(): string {
  return wgsl`
    let units = group * ${4 * THREADS}u + thread + vec4u(0u, 1u, 2u, 3u) * ${THREADS}u;
    let sources = sourcesOf(units);
    ${unroll(4, (at) => `let unit${at} = unitAt(sources[${at}]);`)}
    ${unroll(4, (at) => `if (units[${at}] < params.size) { out[units[${at}]] = unit${at}; }`)}`;
}

const shader = /* @__PURE__ */ defineShader('maskAs', ({ axes, bytes, isWide }: Config) => {
  const lengths = axes === 'csr' ? ['rows', 'columns'] : Array.from({ length: axes }, (_, axis) => `length${axis}`);
  const uniforms: Record<string, UniformType> = {};
  for (const name of ['size', 'width', 'entries', ...lengths]) uniforms[name] = 'u32';
  return {
    bindings: {
      x: reads(unitType(bytes)),
      indices: reads('u32'),
      starts: axes === 'csr' && reads('u32'),
      out: writes(unitType(bytes)),
    },
    uniforms,
    threads: THREADS,
    declarations: wgsl`
      fn unitAt(index: u32) -> ${unitType(bytes)} {
        return ${loadUnit(bytes, 'x', 'index')};
      }
      fn placesOf(entries: vec4u) -> vec4u {
        ${axes === 'csr' ? csrPlaces() : cooPlaces(axes)}
      }
      // Where in x these units of the values are. Those past the end repeat the last.
      fn sourcesOf(units: vec4u) -> vec4u {
        let inside = min(units, vec4u(params.size - 1u));
        ${isWide && 'let entries = inside / params.width;'}
        return ${isWide ? '(placesOf(entries) - entries) * params.width + inside' : 'placesOf(inside)'};
      }`,
    main: bytes === 2 ? moveHalves() : moveUnits(),
  };
});

/** A launch, but for its tensors. */
interface Plan {
  readonly shader: Shader;
  readonly uniforms: Readonly<Record<string, number>>;
  readonly groups: number;
}

function planGather({ inputs: { starts }, outputs: { out }, attributes: { shape } }: Gather): Plan {
  const elements = sizeOf(out.shape.slice(1));
  const bytes = widestUnit(out.dtype, [elements]);
  const width = (elements * elementBytes(out.dtype)) / bytes;
  const size = width * out.shape[0];
  const lengths = starts
    ? { rows: starts.size - 1, columns: shape[shape.length - 1] }
    : Object.fromEntries(shape.map((length, axis) => [`length${axis}`, length]));
  return {
    shader: shader({ axes: starts ? 'csr' : shape.length, bytes, isWide: width > 1 }),
    uniforms: { size, width, entries: out.shape[0], ...lengths },
    groups: Math.ceil(size / (4 * THREADS)),
  };
}

/** The kernel is so short that planning it would be much of a call's time. */
const plans = /* @__PURE__ */ createMemo<Plan>();

export function gatherOnGpu(call: KernelCall<Gather>): void {
  const { x, indices, starts } = call.inputs;
  const { out } = call.outputs;
  const key = [out.dtype, out.shape, starts?.size, call.attributes.shape];
  const { shader, uniforms, groups } = plans(key, () => planGather(call));
  dispatch(call.context, shader, { bindings: { x, indices, starts, out }, uniforms, groups });
}
