import { type KernelCall, loadElements, reduceSegmentsOnCpu } from '@wgops/core/kernel';
import { entryFinder } from '../pattern/order.js';
import type { MatmulSignature } from '../signatures.js';

export function spmmOnCpu({ inputs, outputs: { out }, attributes: { width } }: KernelCall<MatmulSignature>): void {
  const [values, dense, crossings] = [inputs.values, inputs.dense, inputs.crossings].map(loadElements);
  const entryAt = entryFinder(inputs.order);
  reduceSegmentsOnCpu(
    { offsets: inputs.offsets, positions: values.length, width, output: out },
    { term: (_outer, _line, at, column) => values[entryAt(at)] * dense[crossings[at] * width + column] },
  );
}
