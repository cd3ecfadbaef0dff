import type { DType } from '../../dtype.js';
import { sizeOf } from '../../shape.js';
import { createMemo } from '../memo.js';
import { runOnCpu } from './cpu.js';
import { aliasOf } from './layout.js';
import { mapPlanner } from './map.js';
import { sumPlanner } from './sum.js';
import type { Broadcast, BroadcastCall, BroadcastSource } from './types.js';

/** All that a plan depends on. Where nothing is broadcast or overwritten, that is the size. */
function geometryOf({ shape, inputs, outputs }: BroadcastCall, size: number): unknown {
  const isPlain = outputs[0].size === size && inputs.every((x) => x.size === size && aliasOf(x, outputs) < 0);
  return isPlain
    ? size
    : [shape, outputs[0].shape, inputs.map((x) => (x.size === size ? aliasOf(x, outputs) : x.shape))];
}

/**
 * Supplies broadcasting, every dtype's loads and stores, 16-byte accesses, updates in place and sums around
 * the arithmetic of one element. Keep the result: it remembers its shaders, and its plan for each geometry.
 */
export function defineBroadcast(source: BroadcastSource): Broadcast {
  const planMap = mapPlanner(source);
  const planSum = sumPlanner(source, copyOf);
  const plans = createMemo<Broadcast>();
  return (context, call) => {
    if (call.outputs[0].size === 0) return;
    if (context.backend === 'cpu') return runOnCpu(source, call);
    const size = sizeOf(call.shape);
    const plan = plans(geometryOf(call, size), () => (call.outputs[0].size === size ? planMap(call) : planSum(call)));
    plan(context, call);
  };
}

const copies = /* @__PURE__ */ createMemo<Broadcast>();

/** No arithmetic at all, between dtypes with one scalar type: a broadcast into a larger output, a sum into a smaller. */
export function copyOf(from: DType, to: DType): Broadcast {
  return copies(from === to ? from : [from, to], () =>
    defineBroadcast({ name: 'copy', inputs: [from], outputs: [to], results: ['x0'], cpu: copyElement }),
  );
}

function copyElement(operands: readonly number[], results: number[]): void {
  results[0] = operands[0];
}
