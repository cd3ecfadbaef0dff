import { loadElements, storeElements } from '../../cpu/access.js';
import { isFloat } from '../../dtype.js';
import { sizeOf } from '../../shape.js';
import { broadcastAxes, offsetAt } from '../strides.js';
import type { BroadcastCall, BroadcastSource } from './types.js';

/** Nothing is stored before all is computed, so an output may share an input's memory. Sums are taken in float64. */
export function runOnCpu(source: BroadcastSource, { shape, inputs, numbers = [], outputs }: BroadcastCall): void {
  const size = sizeOf(shape);
  const values = inputs.map(loadElements);
  const walks = inputs.map((input) => broadcastAxes(input.shape, shape));
  const stored = outputs.map((output) => new Float64Array(output.size));
  const sumWalk = outputs[0].size !== size && broadcastAxes(outputs[0].shape, shape);
  const wraps = !isFloat(outputs[0].dtype);
  const operands = [...inputs.map(() => 0), ...numbers];
  const results = outputs.map(() => 0);
  for (let position = 0; position < size; position++) {
    for (let at = 0; at < inputs.length; at++) operands[at] = values[at][offsetAt(walks[at], position)];
    source.cpu(operands, results);
    if (sumWalk) {
      const at = offsetAt(sumWalk, position);
      stored[0][at] = wraps ? (stored[0][at] + results[0]) | 0 : stored[0][at] + results[0];
    } else {
      for (let at = 0; at < outputs.length; at++) stored[at][position] = results[at];
    }
  }
  for (const [at, output] of outputs.entries()) storeElements(output, stored[at]);
}
