// A few queries against many keys, which is bound by reading K and V.
import { masks } from '@wgops/flashmask';
import { memoryCeiling } from './ceiling.js';
import { check, errorCell } from './check.js';
import { figure, K, percent, printEach, tokenCount } from './report.js';
import { FROM_IDLE, type Rig, timeCalls } from './timing.js';
import { layerOf, type Spec, withWorkload } from './workload.js';

const GROUP = 4;

/** Measures the forward pass as a share of the memory's bandwidth. */
export async function benchDecoding(rig: Rig): Promise<void> {
  const layer = layerOf(rig, 8);
  const queryHeads = GROUP * layer.keyHeads;
  const specs = (['f16', 'bf16'] as const).flatMap((dtype) =>
    (rig.quick ? [K, 2 * K] : [32 * K, 128 * K]).flatMap((keys) =>
      [1, 4].map((queryLength): Spec => ({ ...layer, queryHeads, dtype, mask: masks.causal(keys, { queryLength }) })),
    ),
  );
  const ceiling = await memoryCeiling(rig);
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
