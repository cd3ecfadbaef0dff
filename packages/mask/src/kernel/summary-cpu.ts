import { type KernelCall, loadElements, raiseFault, storeElements } from '@wgops/core/kernel';
import { canonicalize } from '../canonical.js';
import { adoptRecords, type MaskShape } from '../mask.js';
import { tileBounds } from '../tile-bounds.js';
import { negativeRecord } from './records.js';
import type { SummarizeMaskSignature } from './summary.js';

export function cpuSummary(call: KernelCall<SummarizeMaskSignature>): void {
  const { context, inputs, outputs } = call;
  const { causal, queryLength, tileKeys } = call.attributes;
  const values = loadElements(inputs.records) as Int32Array;
  const negative = values.findIndex((value) => value < 0);
  if (negative >= 0) {
    const { code, detail } = negativeRecord(negative, values[negative]);
    raiseFault(context, code, detail);
  }
  const records = values.map((value) => Math.max(value, 0));
  const shape = inputs.records.shape as MaskShape;
  storeElements(
    outputs.canonical,
    canonicalize(records, { causal, queryLength, keyLength: shape[2], width: shape[3] }),
  );
  storeElements(outputs.bounds, tileBounds(adoptRecords(records, shape, causal, queryLength), tileKeys));
}
