import { broadcastAxes, offsetAt } from '@wgops/core/internal';
import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { forEachSelected, keysOnCpu } from '../keys/cpu.js';
import type { IndexingSignature } from '../keys/lookup.js';
import { NO_KEY } from '../selection/selection.js';

/** Sets the result to `x`, with each selected element in turn replaced by `update` of it and its value. */
export function updateOnCpu(
  { context, inputs, outputs: { out }, attributes: { selection, padding } }: KernelCall<IndexingSignature>,
  update: (old: number, value: number) => number,
): void {
  const result = new Float64Array(out.size);
  if (inputs.x) result.set(loadElements(inputs.x));
  const values = inputs.values ? loadElements(inputs.values) : [0];
  const walk = broadcastAxes(inputs.values?.shape ?? [], selection.shape);
  const keys = keysOnCpu(context, selection, inputs).map((key) => (key === padding ? NO_KEY : key));
  forEachSelected(selection, keys, (element, offset) => {
    result[offset] = update(result[offset], values[offsetAt(walk, element)]);
  });
  storeElements(out, result);
}

export function cpuPut(call: KernelCall<IndexingSignature>): void {
  updateOnCpu(call, (_, value) => value);
}
