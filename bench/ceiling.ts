import { add, type Context } from '@wgops/core';
import { relativeError } from '../tools/conformance/compare.js';
import { integers } from '../tools/conformance/random.js';
import { judge } from './check.js';
import { randomTensor, readVectors } from './data.js';
import { K, M } from './report.js';
import { FROM_IDLE, type Rig, timeCalls } from './timing.js';

const ceilings = new WeakMap<Context, Promise<number>>();

async function measure(rig: Rig): Promise<number> {
  const size = rig.quick ? 64 * K : 64 * M;
  const scope = rig.context.createScope();
  try {
    const [a, b] = scope.add(await Promise.all([0, 1].map((seed) => randomTensor(rig.context, [size], 'f32', seed))));
    const sum = scope.run(() => add(a, b));
    const ms = await timeCalls(rig, () => add(a, b), FROM_IDLE);
    const places = integers(K, 0, 0, size - 1);
    const [left, right, actual] = await Promise.all([a, b, sum].map((tensor) => readVectors(tensor, places, 1)));
    const exact = Array.from(left, (value, at) => value + right[at]);
    judge('add', relativeError(actual, exact), 2 ** -24);
    return (3 * sum.byteLength) / ms / 1e6;
  } finally {
    scope.dispose();
  }
}

/** GB/s read and written by the sum of two f32 tensors that are far larger than any cache. It is measured once. */
export function memoryCeiling(rig: Rig): Promise<number> {
  const ceiling = ceilings.get(rig.context) ?? measure(rig);
  ceilings.set(rig.context, ceiling);
  return ceiling;
}
