// The operators that turn ids into keys. No gradient flows through them.

import type { Context, Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { type KernelCall, Operator, storeElements } from '@wgops/core/kernel';
import { lengthsOf, type Selection } from '../selection/selection.js';
import { combineOnCpu, keepLastOnCpu, keysOnCpu } from './cpu.js';
import type { Lookup } from './lookup.js';
import { sortKeys } from './sort-keys.js';
import { combineOnGpu, keepLastOnGpu } from './webgpu.js';

/** The signature of `combineKeysOperator`. */
export type CombineKeysSignature = {
  /** The ids of each term, in order. */
  inputs: Readonly<Record<string, Tensor>>;
  /** The parts of a `Lookup`. The sort is there only if it is wanted. */
  outputs: { keys: Tensor; sorted?: Tensor; order?: Tensor };
  /** What the keys are for. */
  attributes: Selection;
};

function sortIfWanted({ context, outputs, attributes }: KernelCall<CombineKeysSignature>): void {
  if (outputs.sorted) sortKeys(context, attributes, outputs.keys, outputs);
}

/** Checks index arrays, and gives each position its key. If asked, it also sorts the keys. */
export const combineKeysOperator: Operator<CombineKeysSignature> = /* @__PURE__ */ new Operator({
  name: 'combineKeys',
  kernels: /* @__PURE__ */ kernelPair(
    ['i32'],
    (call) => {
      combineOnGpu(call.context, call.attributes, Object.values(call.inputs), call.outputs.keys);
      sortIfWanted(call);
    },
    (call) => {
      storeElements(call.outputs.keys, combineOnCpu(call.context, call.attributes, Object.values(call.inputs)));
      sortIfWanted(call);
    },
  ),
});

/** The keys that the ids in `arrays` give, and with `sorts` their sort. */
export function combineKeys(
  caller: string,
  selection: Selection,
  arrays: readonly Tensor[],
  { sorts = false }: { sorts?: boolean } = {},
): CombineKeysSignature['outputs'] {
  const keys = { shape: lengthsOf(selection.positions), dtype: 'u32' } as const;
  return combineKeysOperator.run(arrays[0].context, {
    caller,
    dtype: 'i32',
    inputs: Object.fromEntries(arrays.map((ids, term) => [`ids${term}`, ids])),
    outputs: sorts ? { keys, sorted: keys, order: keys } : { keys },
    attributes: selection,
  });
}

/** The signature of `lastKeysOperator`. */
export type LastKeysSignature = {
  /** The keys, which may repeat. */
  inputs: Lookup;
  /** The same, with `NO_KEY` wherever a later position has the same key. */
  outputs: { keys: Tensor };
  /** What the keys are for. */
  attributes: Selection;
};

/** Makes a lookup's keys distinct: of the positions with one key, only the last keeps it. */
export const lastKeysOperator: Operator<LastKeysSignature> = /* @__PURE__ */ new Operator({
  name: 'lastKeys',
  kernels: /* @__PURE__ */ kernelPair(
    ['i32'],
    ({ context, inputs, outputs, attributes }) => keepLastOnGpu(context, attributes, inputs, outputs.keys),
    ({ context, inputs, outputs, attributes }) => {
      storeElements(outputs.keys, keepLastOnCpu(keysOnCpu(context, attributes, inputs)));
    },
  ),
});

/** The lookup with only the last of each run of duplicate keys, whose value a put keeps. */
export function lastKeys(caller: string, context: Context, selection: Selection, lookup: Lookup): Lookup {
  const keys = { shape: lengthsOf(selection.positions), dtype: 'u32' } as const;
  return lastKeysOperator.run(context, {
    caller,
    dtype: 'i32',
    inputs: lookup,
    outputs: { keys },
    attributes: selection,
  });
}
