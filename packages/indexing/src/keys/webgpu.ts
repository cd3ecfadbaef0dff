import type { Context, Tensor } from '@wgops/core';
import { mergeWalks, offsetFunction, offsetUniforms, offsetValues, unroll } from '@wgops/core/internal';
import {
  type Binding,
  createMemo,
  defineShader,
  dispatch,
  reads,
  type Shader,
  scratch,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { countOf, lengthsOf, NO_KEY, type Selection } from '../selection/selection.js';
import type { Lookup } from './lookup.js';
import { sortKeys } from './sort-keys.js';
import { termSource, termValues } from './terms.js';

const THREADS = 256;
/** The ids that one pass reads. With the keys and the fault, they make the eight bindings that every device has. */
const ARRAYS = ['ids0', 'ids1', 'ids2', 'ids3', 'ids4', 'ids5'];

const combineShader = /* @__PURE__ */ defineShader(
  'combineKeys',
  ({ terms, rank, continues }: { terms: number; rank: number; continues: boolean }) => {
    const arrays = ARRAYS.slice(0, terms);
    const fields = ['key', ...arrays];
    const checks = termSource(terms);
    const bindings = Object.fromEntries<Binding>(arrays.map((name) => [name, reads('u32')]));
    return {
      bindings: { ...bindings, keys: writes('u32') } as Record<string, Binding>,
      uniforms: { ...offsetUniforms('locate', rank, fields), ...checks.uniforms, positions: 'u32' } as const,
      threads: THREADS,
      fault: checks.fault,
      declarations: [offsetFunction('locate', rank, fields), checks.declarations],
      main: wgsl`
        let position = group * ${THREADS}u + thread;
        if (position >= params.positions) { return; }
        let at = locate(position);
        ${unroll(terms, (term) => `let id${term} = ids${term}[at.ids${term}];`)}
        var key = ${continues ? 'keys[position]' : 'at.key'};
        ${unroll(terms, (term) => `key = addTerm${term}(key, id${term});`)}
        keys[position] = key;
        ${unroll(terms, (term) => `if (!isValid${term}(id${term})) { raiseFault(id${term}, ${term}u); }`)}`,
    };
  },
);

interface Pass {
  readonly shader: Shader;
  readonly uniforms: Readonly<Record<string, number>>;
}

const passes = /* @__PURE__ */ createMemo<Pass>();

function passFrom({ positions, terms: all }: Selection, first: number): Pass {
  const terms = all.slice(first, first + ARRAYS.length);
  const [keyWalk, ...idWalks] = mergeWalks([positions, ...terms.map(({ ids }) => ids)]);
  const strides = idWalks.map((walk, term) => offsetValues('locate', walk, ARRAYS[term]));
  return {
    shader: combineShader({ terms: terms.length, rank: keyWalk.length, continues: first > 0 }),
    uniforms: Object.assign(offsetValues('locate', keyWalk, 'key'), ...strides, termValues(terms), {
      positions: countOf(positions),
    }),
  };
}

/** Sets the key of each position from `arrays`, which has the ids of each term. */
export function combineOnGpu(context: Context, selection: Selection, arrays: readonly Tensor[], keys: Tensor): void {
  for (let first = 0; first < arrays.length; first += ARRAYS.length) {
    const { shader, uniforms } = passes(first, () => passFrom(selection, first), selection);
    const bindings: Record<string, Tensor> = { keys };
    for (let term = 0; term < ARRAYS.length; term++) bindings[ARRAYS[term]] = arrays[first + term];
    dispatch(context, shader, { bindings, uniforms, groups: Math.ceil(keys.size / THREADS) });
  }
}

/** The keys of a lookup, which this makes from its ids if need be. */
export function keysOnGpu(context: Context, selection: Selection, { ids, keys }: Lookup): Tensor {
  if (keys) return keys;
  if (!ids) return context.zeros([], 'u32');
  const made = scratch(context, lengthsOf(selection.positions), 'u32');
  combineOnGpu(context, selection, [ids], made);
  return made;
}

/** The sort of a lookup's keys, which this makes if it was not prepared. */
export function sortedOnGpu(context: Context, selection: Selection, lookup: Lookup): { sorted: Tensor; order: Tensor } {
  const { sorted, order } = lookup;
  return sorted && order ? { sorted, order } : sortKeys(context, selection, keysOnGpu(context, selection, lookup));
}

const lastShader = /* @__PURE__ */ defineShader('lastKeys', () => ({
  bindings: { sorted: reads('u32'), order: reads('u32'), last: writes('u32') },
  uniforms: { positions: 'u32' },
  threads: THREADS,
  main: wgsl`
    let at = group * ${THREADS}u + thread;
    if (at >= params.positions) { return; }
    // The sort is stable, so a key's last position ends its run.
    let endsRun = at + 1u == params.positions || sorted[at + 1u] != sorted[at];
    last[order[at]] = select(${NO_KEY}u, sorted[at], endsRun);`,
}));

/** Sets `last` to the keys of a lookup, but to `NO_KEY` wherever a later position has the same key. */
export function keepLastOnGpu(context: Context, selection: Selection, lookup: Lookup, last: Tensor): void {
  const { sorted, order } = sortedOnGpu(context, selection, lookup);
  dispatch(context, lastShader(undefined), {
    bindings: { sorted, order, last },
    uniforms: { positions: last.size },
    groups: Math.ceil(last.size / THREADS),
  });
}
