import type { Context, Tensor } from '@wgops/core';
import {
  type Binding,
  defineShader,
  dispatch,
  reads,
  type Shader,
  scratch,
  unroll,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { createMemos } from '../memo.js';
import { countOf, lengthsOf, NO_KEY, type Selection, stridesOf } from '../selection/selection.js';
import { walkOf, walkSource, walkValues } from '../selection/walk.js';
import type { Lookup } from './lookup.js';
import { termSource, termValues } from './terms.js';

const THREADS = 256;
/** The ids that one pass reads. With the keys and the fault, they make the eight bindings that every device has. */
const ARRAYS = ['ids0', 'ids1', 'ids2', 'ids3', 'ids4', 'ids5'];

const combineShader = /* @__PURE__ */ defineShader(
  'combineKeys',
  ({ terms, rank, continues }: { terms: number; rank: number; continues: boolean }) => {
    const arrays = ARRAYS.slice(0, terms);
    const walk = walkSource('locate', rank, ['key', ...arrays]);
    const checks = termSource(terms);
    const bindings = Object.fromEntries<Binding>(arrays.map((name) => [name, reads('u32')]));
    return {
      bindings: { ...bindings, keys: writes('u32') } as Record<string, Binding>,
      uniforms: { ...walk.uniforms, ...checks.uniforms, positions: 'u32' } as const,
      threads: THREADS,
      fault: checks.fault,
      declarations: [walk.declarations, checks.declarations],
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

const passesOf = /* @__PURE__ */ createMemos<Pass>();

function passFrom({ positions, terms: all }: Selection, first: number): Pass {
  const terms = all.slice(first, first + ARRAYS.length);
  const idStrides = Object.fromEntries(terms.map(({ ids }, term) => [ARRAYS[term], stridesOf(ids)]));
  const walk = walkOf(lengthsOf(positions), { key: stridesOf(positions), ...idStrides });
  return {
    shader: combineShader({ terms: terms.length, rank: walk.length, continues: first > 0 }),
    uniforms: { ...walkValues('locate', walk), ...termValues(terms), positions: countOf(positions) },
  };
}

/** Sets the key of each position from `arrays`, which has the ids of each term. */
export function combineOnGpu(context: Context, selection: Selection, arrays: readonly Tensor[], keys: Tensor): void {
  for (let first = 0; first < arrays.length; first += ARRAYS.length) {
    const { shader, uniforms } = passesOf(selection)(first, () => passFrom(selection, first));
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

/**
 * The stages that find each key's last position. Only the entries of `latest` that some position has are ever touched,
 * so it needs no clearing. An integer maximum does not depend on the order of the atomics.
 */
const LAST_STAGES = {
  claim: 'atomicStore(&latest[key], position);',
  raise: 'if (atomicLoad(&latest[key]) < position) { atomicMax(&latest[key], position); }',
  keep: 'if (atomicLoad(&latest[key]) == position) { kept = key; }',
};

const lastShader = /* @__PURE__ */ defineShader('lastKeys', (stage: keyof typeof LAST_STAGES) => ({
  bindings: { keys: reads('u32'), latest: writes('atomic<u32>'), last: stage === 'keep' && writes('u32') },
  uniforms: { positions: 'u32', keyCount: 'u32' },
  threads: THREADS,
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    if (index >= params.positions) { return; }
    // Workgroups tend to start in order, so from the end most positions find that they have lost, and do no more.
    let position = ${stage === 'raise' ? 'params.positions - 1u - index' : 'index'};
    let key = keys[position];
    ${stage === 'keep' && `var kept = ${NO_KEY}u;`}
    if (key < params.keyCount) {
      ${LAST_STAGES[stage]}
    }
    ${stage === 'keep' && 'last[position] = kept;'}`,
}));

/** Sets `last` to the keys of a lookup, but to `NO_KEY` wherever a later position has the same key. */
export function keepLastOnGpu(context: Context, selection: Selection, lookup: Lookup, last: Tensor): void {
  // The axes of an empty tensor can be longer than any table, and no position selects anything from it.
  const keyCount = selection.source.includes(0) ? 0 : countOf(selection.keyed);
  const launch = {
    bindings: { keys: keysOnGpu(context, selection, lookup), latest: scratch(context, [keyCount], 'u32'), last },
    uniforms: { positions: last.size, keyCount },
    groups: Math.ceil(last.size / THREADS),
  };
  for (const stage of ['claim', 'raise', 'keep'] as const) dispatch(context, lastShader(stage), launch);
}
