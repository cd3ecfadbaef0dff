// A step of decoding from a key cache, whose time should follow the keys that it holds and not its room or its pages.
import { flashmaskForward, masks } from '@wgops/flashmask';
import { gatherVectors } from '../data.js';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { K, range, tokenCount } from '../harness/numbers.js';
import { type Job, ours } from '../harness/sides.js';
import { errorOf, toleranceOf } from './check.js';
import { type Layer, layerOf, openWorkload } from './workload.js';

/** In tokens. Without a `pageSize`, each item's keys are contiguous. */
interface Cache {
  readonly live: number;
  readonly capacity: number;
  readonly pageSize?: number;
}

const CACHES: readonly Cache[] = [
  { live: K, capacity: K },
  { live: K, capacity: 128 * K },
  { live: 32 * K, capacity: 32 * K },
  { live: 32 * K, capacity: 32 * K, pageSize: 16 },
  { live: 32 * K, capacity: 32 * K, pageSize: 256 },
];

/** Odd, so that multiplying by it shuffles a power of two of pages. */
const SCATTER = 40_503;

async function openStep(bench: Bench, layer: Layer, { live, capacity, pageSize }: Cache): Promise<Job> {
  const { context, scope } = bench;
  const { batch, keyHeads, headSize, variant } = layer;
  const workload = await openWorkload(bench, { ...layer, mask: masks.causal(live, { queryLength: 1 }) });
  const { q, ...inputs } = workload.inputs;
  const tokens = pageSize ?? live;
  const pieces = range((batch * capacity) / tokens);
  const table = pieces.map((page) => (page * SCATTER) % pieces.length);
  // Which of the live keys' pieces is stored in each place. A contiguous item repeats its own to its capacity.
  const sources = pageSize
    ? pieces.toSorted((a, b) => table[a] - table[b])
    : pieces.map((piece) => Math.floor((piece * live) / capacity));
  const shape = [...(pageSize ? [pieces.length, pageSize] : [batch, capacity]), keyHeads, headSize];
  const [k, v] = scope.add(
    await Promise.all([inputs.k, inputs.v].map((x) => gatherVectors(x, sources, tokens * keyHeads * headSize, shape))),
  );
  const options = scope.run(() => ({
    keyLengths: context.tensor(new Array(batch).fill(live), [batch], 'i32'),
    blockTable: pageSize ? context.tensor(table, [batch, capacity / pageSize], 'i32') : undefined,
    causal: true,
    variant,
  }));
  const forward = (): ReturnType<typeof workload.forward> => flashmaskForward(q, k, v, options);
  return { calls: { forward }, error: () => errorOf(workload, scope.run(forward)) };
}

export function cacheCases(quick: boolean): Case[] {
  const base = layerOf(quick, 8);
  const layer = { ...base, batch: 4, queryHeads: 4 * base.keyHeads };
  return CACHES.map((cache): Case => {
    const { live, capacity, pageSize } = cache;
    const own = quick ? { live: K, capacity: capacity > live ? 2 * K : K, pageSize } : cache;
    return {
      name: `cache/${tokenCount(live)}/${tokenCount(capacity)}/${pageSize ?? 'contiguous'}`,
      facts: () => ({ dtype: layer.dtype, live: own.live, capacity: own.capacity }),
      sides: { wgops: ours((bench) => openStep(bench, layer, own), { tolerance: toleranceOf(layer) }) },
    };
  });
}
