// A few queries against many keys, which is bound by reading K and V.
import { add } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { TOLERANCE } from '../packages/flashmask/conformance/reference.js';
import { relativeError } from '../tools/conformance/compare.js';
import { integers } from '../tools/conformance/random.js';
import { check, errorCell, judge } from './check.js';
import { randomTensor, readVectors } from './data.js';
import { figure, K, M, percent, printEach, tokenCount } from './report.js';
import { FROM_IDLE, type Rig, timeCalls } from './timing.js';
import { layerOf, type Spec, withWorkload } from './workload.js';

const GROUP = 4;

/** GB/s read and written by the sum of two f32 tensors that are far larger than any cache. */
async function measureCeiling(rig: Rig): Promise<number> {
  const size = rig.quick ? 64 * K : 64 * M;
  const scope = rig.context.createScope();
  try {
    const [a, b] = scope.add(await Promise.all([0, 1].map((seed) => randomTensor(rig.context, [size], 'f32', seed))));
    const sum = scope.run(() => add(a, b));
    const ms = await timeCalls(rig, () => add(a, b), FROM_IDLE);
    const places = integers(K, 0, 0, size - 1);
    const [left, right, actual] = await Promise.all([a, b, sum].map((tensor) => readVectors(tensor, places, 1)));
    const exact = Array.from(left, (value, at) => value + right[at]);
    judge('add', relativeError(actual, exact), TOLERANCE.f32);
    return (3 * sum.byteLength) / ms / 1e6;
  } finally {
    scope.dispose();
  }
}

/** Measures the forward pass as a share of the memory's bandwidth. */
export async function benchDecoding(rig: Rig): Promise<void> {
  const layer = layerOf(rig, 8);
  const queryHeads = GROUP * layer.keyHeads;
  const specs = (['f16', 'bf16'] as const).flatMap((dtype) =>
    (rig.quick ? [K, 2 * K] : [32 * K, 128 * K]).flatMap((keys) =>
      [1, 4].map((queryLength): Spec => ({ ...layer, queryHeads, dtype, mask: masks.causal(keys, { queryLength }) })),
    ),
  );
  const ceiling = await measureCeiling(rig);
  const heads = `D = ${layer.headSize}, ${queryHeads} heads on ${layer.keyHeads} for keys`;
  await printEach(`Decoding: ${heads}. The ceiling, an f32 add, moves ${figure(ceiling)} GB/s`, specs, (spec) =>
    withWorkload(rig, spec, async (workload) => {
      const { dtype, mask } = spec;
      const results = workload.hold(workload.forward);
      const ms = await timeCalls(rig, workload.forward, FROM_IDLE);
      const rate = (workload.inputs.k.byteLength + workload.inputs.v.byteLength) / ms / 1e6;
      return {
        dtype,
        keys: tokenCount(mask.keyLength),
        queries: `${mask.queryLength}`,
        ms: figure(ms),
        'GB/s of K and V': figure(rate),
        'of the ceiling': percent(rate / ceiling, 0),
        error: errorCell(await check(`${dtype}, ${mask.queryLength} on ${mask.keyLength}`, workload, results, 1)),
      };
    }),
  );
}
