// Top-k and top-p each keep a prefix of a row in descending order, so together they come down to its last token.
import type { FloatDType, Tensor } from '@wgops/core';
import { unroll } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  reads,
  scratch,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { floatKeyFunctions, maxKeyOf } from '../sort/keys.js';
import type { Lines } from '../sort/lines.js';
import { sortLinesOnGpu } from '../sort/order.js';
import type { SampleSignature } from './signature.js';

const THREADS = 256;
const LOADS_IN_FLIGHT = 8;

/** A workgroup takes a row. Positions count through all the sorted rows. */
const cutoffShader = /* @__PURE__ */ defineShader('sampleCutoff', (dtype: FloatDType) => ({
  bindings: { sorted: reads('u32'), order: reads('u32'), cutoffs: writes('vec2u') },
  uniforms: { length: 'u32', topK: 'u32', topP: 'f32', temperature: 'f32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    ${floatKeyFunctions(dtype)}
    ${workgroupReduce('sumOverThreads', 'f32', THREADS, 'a + b')}
    fn keyAt(position: u32) -> u32 {
      return sorted[position] ^ ${maxKeyOf(dtype)}u;
    }
    // The end of the keys that are no less than \`key\`. The first always counts.
    fn endOfKeys(key: u32, first: u32, end: u32) -> u32 {
      var low = first + 1u;
      var high = end;
      while (low < high) {
        let middle = low + (high - low) / 2u;
        if (keyAt(middle) >= key) { low = middle + 1u; } else { high = middle; }
      }
      return low;
    }
    fn weightAt(position: u32, end: u32, rowMax: f32) -> f32 {
      let gap = valueOfKey(keyAt(min(position, end - 1u))) - rowMax;
      return select(0.0, exp(gap / params.temperature), position < end && gap >= -100.0 * params.temperature);
    }
    fn massOf(thread: u32, first: u32, end: u32, rowMax: f32) -> f32 {
      var sum = 0.0;
      for (var position = first + thread; position < end; position += ${LOADS_IN_FLIGHT * THREADS}u) {
        ${unroll(LOADS_IN_FLIGHT, (load) => `sum += weightAt(position + ${load * THREADS}u, end, rowMax);`)}
      }
      return sumOverThreads(thread, sum);
    }`,
  main: wgsl`
    var first = group * params.length;
    // Top-k keeps every tie of the k-th logit.
    var end = endOfKeys(max(keyAt(first + params.topK - 1u), LEAST_FINITE), first, first + params.length);
    if (params.topP < 1.0) {
      // Bisects for the token that brings the mass to topP. Each step sums half of what is left.
      let rowMax = valueOfKey(keyAt(first));
      var missing = params.topP * massOf(thread, first, end, rowMax);
      while (end - first > 1u) {
        let middle = first + (end - first) / 2u;
        let mass = massOf(thread, first, middle, rowMax);
        if (mass >= missing) {
          end = middle;
        } else {
          first = middle;
          missing -= mass;
        }
      }
    }
    if (thread == 0u) { cutoffs[group] = vec2u(sorted[end - 1u], order[end - 1u]); }`,
}));

/** The flipped key and the place of the last token that the filters keep in each row. */
export function findCutoffs(logits: Tensor, lines: Lines, attributes: SampleSignature['attributes']): Tensor {
  const { context } = logits;
  const { temperature, topK, topP } = attributes;
  const rows = logits.size / lines.length;
  const cutoffs = scratch(context, [rows, 2], 'u32');
  dispatch(context, cutoffShader(logits.dtype as FloatDType), {
    bindings: { ...sortLinesOnGpu(logits, lines, true), cutoffs },
    uniforms: { length: lines.length, topK, topP, temperature },
    groups: rows,
  });
  return cutoffs;
}
