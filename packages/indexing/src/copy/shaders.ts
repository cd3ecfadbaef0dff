// The gather and the scatter between a selection of `x` and a dense tensor. A unit is what one load moves, 2 to 16
// bytes. A thread takes several, and issues all their loads of ids together, then all their loads of data.
import { loadUnit, offsetFunction, offsetUniforms, unitType, unroll } from '@wgops/core/internal';
import { defineShader, reads, type Shader, type ShaderSource, wgsl, writes } from '@wgops/core/kernel';
import { termSource } from '../keys/terms.js';
import { type CopyConfig, OFFSETS } from './plan.js';

const THREADS = 128;
/** The stores that a thread makes, by the bytes in a unit: 32 bytes' worth, but for halves, which cost two loads each. */
const STORES = { 2: 2, 4: 8, 8: 4, 16: 2 };

/** The workgroups that make this many stores. */
export function groupsFor({ bytes }: CopyConfig, stores: number): number {
  return Math.ceil(stores / (THREADS * STORES[bytes]));
}

/** All but the data: the bindings, uniforms and functions that lead from a unit to its place in `x`. */
function addressSource({ lookup, rank, keyRank }: CopyConfig): Omit<ShaderSource<string, string>, 'main'> {
  const checks = lookup === 'ids' ? termSource(1) : undefined;
  return {
    bindings: { ids: lookup !== 'none' && reads('u32') },
    uniforms: {
      ...offsetUniforms('locate', rank, OFFSETS),
      ...offsetUniforms('keyOffset', keyRank),
      ...checks?.uniforms,
      start: 'u32',
      keyCount: 'u32',
      units: 'u32',
    },
    threads: THREADS,
    fault: checks?.fault,
    declarations: [offsetFunction('locate', rank, OFFSETS), offsetFunction('keyOffset', keyRank), checks?.declarations],
  };
}

/** Gives each slot its `unit`, and the `offset` in `x` of that if it `isFound`. A slot past the end repeats the last. */
function findUnits({ lookup }: CopyConfig, slots: number, unitOf: (slot: number) => string): string {
  const key = (slot: number): string =>
    ({ none: '0u', ids: `addTerm0(at${slot}.key, id${slot})`, keys: `id${slot}` })[lookup];
  const locate = (slot: number): string => wgsl`
    let unit${slot} = ${unitOf(slot)};
    let at${slot} = locate(min(unit${slot}, params.units - 1u));
    ${lookup !== 'none' && `let id${slot} = ids[at${slot}.ids];`}`;
  const keyOffset = (slot: number): string => wgsl`
    let key${slot} = ${key(slot)};
    let isFound${slot} = key${slot} < params.keyCount && unit${slot} < params.units;
    let offset${slot} = select(0u, params.start + at${slot}.x + keyOffset(key${slot}), isFound${slot});`;
  return wgsl`
    ${unroll(slots, locate)}
    ${unroll(slots, keyOffset)}`;
}

/** This comes last, so that no load waits behind its branches. */
function reportBadIds({ lookup }: CopyConfig, slots: number): string {
  return lookup === 'ids' ? unroll(slots, (slot) => `if (!isValid0(id${slot})) { raiseFault(id${slot}, 0u); }`) : '';
}

/** The index of a thread's `turn`-th store. Adjacent threads store adjacent units, so that they coalesce. */
function storeAt({ bytes }: CopyConfig, turn: number): string {
  return `(group * ${STORES[bytes]}u + ${turn}u) * ${THREADS}u + thread`;
}

/** The units in each of a gather's stores. A thread owns whole words of the result. */
export function unitsPerStore({ bytes }: CopyConfig): number {
  return bytes === 2 ? 2 : 1;
}

/** Writes every unit of `out`: that of `x` which it selects, or zero if its position has no key. */
export const gatherShader: (config: CopyConfig) => Shader = /* @__PURE__ */ defineShader(
  'gather',
  (config: CopyConfig) => {
    const source = addressSource(config);
    const type = unitType(config.bytes);
    const together = unitsPerStore(config);
    const stores = STORES[config.bytes];
    const slots = stores * together;
    const unitOf = (slot: number): string =>
      together === 1 ? storeAt(config, slot) : `2u * (${storeAt(config, slot >> 1)}) + ${slot & 1}u`;
    const load = (slot: number): string =>
      `let data${slot} = select(${type}(), ${loadUnit(config.bytes, 'x', `offset${slot}`)}, isFound${slot});`;
    const store = (slot: number): string =>
      together === 1
        ? `out[at${slot}.values] = data${slot};`
        : `out[unit${slot} / 2u] = data${slot} | (data${slot + 1} << 16u);`;
    return {
      ...source,
      bindings: { ...source.bindings, x: reads(type), out: writes(type) },
      main: [
        findUnits(config, slots, unitOf),
        unroll(slots, load),
        unroll(stores, (turn) => `if (unit${turn * together} < params.units) { ${store(turn * together)} }`),
        reportBadIds(config, slots),
      ],
    };
  },
);

type ScatterConfig = CopyConfig & { readonly zeros: boolean };

/**
 * Writes `values`, or zeros, to the units of `x` that are selected, whose keys must be distinct. A lone half is
 * written only if it is on the `side` of its word that the launch is for, so that each word has one writer.
 */
export const scatterShader: (config: ScatterConfig) => Shader = /* @__PURE__ */ defineShader(
  'scatter',
  (config: ScatterConfig) => {
    const source = addressSource(config);
    const { bytes, zeros } = config;
    const [type, slots] = [unitType(bytes), STORES[bytes]];
    const load = (slot: number): string =>
      `let data${slot} = ${zeros ? `${type}()` : loadUnit(bytes, 'values', `at${slot}.values`)};`;
    const storeHalf = (slot: number): string => wgsl`
      if (isFound${slot} && offset${slot} % 2u == params.side) {
        x[offset${slot} / 2u] = insertBits(x[offset${slot} / 2u], data${slot}, params.side * 16u, 16u);
      }`;
    return {
      ...source,
      bindings: { ...source.bindings, values: !zeros && reads(type), x: writes(type) },
      uniforms: bytes === 2 ? { ...source.uniforms, side: 'u32' } : source.uniforms,
      main: [
        findUnits(config, slots, (slot) => storeAt(config, slot)),
        unroll(slots, load),
        unroll(slots, bytes === 2 ? storeHalf : (slot) => `if (isFound${slot}) { x[offset${slot}] = data${slot}; }`),
        reportBadIds(config, slots),
      ],
    };
  },
);
