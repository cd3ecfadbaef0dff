// The full mask, with one thing changed at a time.
import { attentionVariant, masks } from '@wgops/flashmask';
import { check, errorCell } from './check.js';
import { figure, K, printEach } from './report.js';
import type { Rig } from './timing.js';
import { describeLayer, layerOf, type Spec, step, teraflops, timeDirections, withWorkload } from './workload.js';

function changesTo({ headSize, queryHeads }: Spec): Record<string, Partial<Spec>> {
  return {
    none: {},
    bf16: { dtype: 'bf16' },
    [`D = ${headSize / 2}`]: { headSize: headSize / 2 },
    [`D = ${headSize * 2}`]: { headSize: headSize * 2 },
    'portable, f16': { variant: 'portable' },
    'portable, f32': { variant: 'portable', dtype: 'f32' },
    [`${queryHeads} heads on 2`]: { keyHeads: 2 },
    [`${queryHeads} heads on 1`]: { keyHeads: 1 },
    'dropout 0.1': { dropout: 0.1, seed: 1 },
    // A row's maximum then keeps outgrowing the one that its sums are scaled by.
    'q × 8': { spread: 8 },
  };
}

/** Measures what other dtypes, head sizes, variants and options cost. */
export async function benchShapes(rig: Rig): Promise<void> {
  const base: Spec = { ...layerOf(rig, 16), mask: masks.full(rig.quick ? 256 : 8 * K) };
  const title = `Full mask, TFLOP/s: changes to ${describeLayer(base)}, S = ${base.mask.keyLength}, batch 1`;
  await printEach(title, Object.entries(changesTo(base)), ([name, change]) =>
    withWorkload(rig, { ...base, ...change }, async (workload) => {
      const { spec } = workload;
      const times = await timeDirections(rig, workload);
      const results = workload.hold(() => step(workload));
      return {
        change: name,
        variant: spec.variant ?? rig.variant ?? attentionVariant(rig.context, spec.dtype),
        forward: figure(teraflops(spec, times, 'forward')),
        backward: figure(teraflops(spec, times, 'backward')),
        error: errorCell(await check(name, workload, results)),
      };
    }),
  );
}
