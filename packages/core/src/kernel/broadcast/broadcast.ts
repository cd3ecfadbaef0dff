import type { DType } from '../../dtype.js';
import { type Shape, sizeOf } from '../../shape.js';
import { createMemo } from '../memo.js';
import { runOnCpu } from './cpu.js';
import { aliasOf } from './layout.js';
import { mapPlanner } from './map.js';
import { sumPlanner } from './sum.js';
import type { Broadcast, BroadcastCall, BroadcastSource } from './types.js';

/** A character for each 16 bits of each length, which is far quicker than printing them. */
function spell(shape: Shape): string {
  let text = String.fromCharCode(shape.length);
  for (let axis = 0; axis < shape.length; axis++) text += String.fromCharCode(shape[axis], shape[axis] >>> 16);
  return text;
}

/** All that a plan depends on. Where nothing is broadcast, that is the size and which inputs are overwritten. */
function geometryOf({ shape, inputs, outputs }: BroadcastCall, size: number): string | number {
  let details = outputs[0].size === size ? '' : `>${spell(outputs[0].shape)}`;
  for (let at = 0; at < inputs.length; at++) {
    const alias = aliasOf(inputs[at], outputs);
    if (inputs[at].size !== size) details += ` ${at}:${spell(inputs[at].shape)}`;
    else if (alias >= 0) details += ` ${at}=${alias}`;
  }
  return details ? spell(shape) + details : size;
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
  return copies(from === to ? from : from + to, () =>
    defineBroadcast({ name: 'copy', inputs: [from], outputs: [to], results: ['x0'], cpu: copyElement }),
  );
}

function copyElement(operands: readonly number[], results: number[]): void {
  results[0] = operands[0];
}
