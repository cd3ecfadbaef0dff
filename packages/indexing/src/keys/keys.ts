// The operators that turn ids into keys. No gradient flows through them.
import type { Context, Tensor } from '@wgops/core';
import { type KernelCall, Operator, storeElements } from '@wgops/core/kernel';
import { lengthsOf, type Selection } from '../selection/selection.js';
import { combineOnCpu, keepLastOnCpu, keysOnCpu } from './cpu.js';
import type { Lookup } from './lookup.js';
import { sortKeys } from './sort-keys.js';
import { combineOnGpu, keepLastOnGpu } from './webgpu.js';

type Combine = {
  /** The ids of each term, in order. */
  inputs: Readonly<Record<string, Tensor>>;
  outputs: { keys: Tensor; sorted?: Tensor; order?: Tensor };
  attributes: Selection;
};

function sortIfWanted({ context, outputs, attributes }: KernelCall<Combine>): void {
  if (outputs.sorted) sortKeys(context, attributes, outputs.keys, outputs);
}

/** Checks index arrays, and gives each position its key. If asked, it also sorts the keys. */
export const combineKeysOperator: Operator<Combine> = /* @__PURE__ */ new Operator({
  name: 'combineKeys',
  kernels: [
    {
      backend: 'webgpu',
      dtypes: ['i32'],
      variant: 'portable',
      run(call): void {
        combineOnGpu(call.context, call.attributes, Object.values(call.inputs), call.outputs.keys);
        sortIfWanted(call);
      },
    },
    {
      backend: 'cpu',
      dtypes: ['i32'],
      variant: 'reference',
      run(call): void {
        storeElements(call.outputs.keys, combineOnCpu(call.context, call.attributes, Object.values(call.inputs)));
        sortIfWanted(call);
      },
    },
  ],
});

/** The keys that the ids in `arrays` give, and with `sorts` their sort. */
export function combineKeys(
  caller: string,
  selection: Selection,
  arrays: readonly Tensor[],
  { sorts = false }: { sorts?: boolean } = {},
): Combine['outputs'] {
  const keys = { shape: lengthsOf(selection.positions), dtype: 'u32' } as const;
  return combineKeysOperator.run(arrays[0].context, {
    caller,
    dtype: 'i32',
    inputs: Object.fromEntries(arrays.map((ids, term) => [`ids${term}`, ids])),
    outputs: sorts ? { keys, sorted: keys, order: keys } : { keys },
    attributes: selection,
  });
}

type LastKeys = { inputs: Lookup; outputs: { keys: Tensor }; attributes: Selection };

/** Makes a lookup's keys distinct: of the positions with one key, only the last keeps it. */
export const lastKeysOperator: Operator<LastKeys> = /* @__PURE__ */ new Operator({
  name: 'lastKeys',
  kernels: [
    {
      backend: 'webgpu',
      dtypes: ['i32'],
      variant: 'portable',
      run: ({ context, inputs, outputs, attributes }) => keepLastOnGpu(context, attributes, inputs, outputs.keys),
    },
    {
      backend: 'cpu',
      dtypes: ['i32'],
      variant: 'reference',
      run({ context, inputs, outputs, attributes }): void {
        storeElements(outputs.keys, keepLastOnCpu(keysOnCpu(context, attributes, inputs)));
      },
    },
  ],
});

/** The lookup that selects only what a put leaves standing. */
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
