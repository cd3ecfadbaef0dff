// What it costs a rank to attend in two parts, and the efficiency on many GPUs that its times predict.
import type { Plan } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { documentLengths } from '../../packages/cp-balance/test/documents.js';
import { wholeMaskOf, workOf } from '../../packages/flashmask/test/one-rank.js';
import { errorOf, toleranceOf } from '../attention/check.js';
import { type Layer, layerOf, openWorkload, type Results } from '../attention/workload.js';
import type { Case } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K, tokenCount } from '../harness/numbers.js';
import { type Job, ours } from '../harness/sides.js';
import { LONG_CALLS } from '../harness/timing.js';
import { planOn } from './planner.js';
import { demandsOf, predict, RANKS_PER_HOST } from './prediction.js';

const TOKENS_PER_RANK = 16 * K;

/** The rank that fetches the most keys, and how many. */
function busiestOf(plan: Plan): { rank: number; fetched: number } {
  const { received } = plan.traffic();
  const fetched = Math.max(...received);
  return { rank: received.indexOf(fetched), fetched };
}

function caseOf(name: string, mask: 'documents' | 'causal', tokens: number, ranks: number, layer: Layer): Case {
  const documents = lazy(() => (mask === 'causal' ? [tokens] : documentLengths(tokens, 0)));
  const options = { tolerance: 0.02, ranksPerMachine: Math.min(ranks, RANKS_PER_HOST) };
  const plan = lazy(() => planOn(masks.causalDocument(documents()), ranks, options));
  const busiest = lazy(() => busiestOf(plan()));
  const side = ours(
    async (bench): Promise<Job> => {
      const { rank } = busiest();
      const workload = await openWorkload(bench, { ...layer, mask: wholeMaskOf(plan(), rank) });
      const { whole, split, routing } = bench.scope.run(() => workOf(plan(), rank, workload.inputs, layer.variant));
      const [ofWhole, ofSplit] = bench.scope.run(() =>
        [whole, split].map(({ forward }) => bench.context.scope(forward)),
      );
      return {
        calls: {
          ...{ wholeForward: whole.forward, wholeBackward: () => whole.backward(ofWhole) },
          ...{ splitForward: split.forward, splitBackward: () => split.backward(ofSplit) },
          ...{ routingForward: routing.forward, routingBackward: routing.backward },
        },
        error: () => errorOf(workload, { ...ofSplit, dq: bench.scope.run(() => split.backward(ofSplit)) } as Results),
      };
    },
    { tolerance: toleranceOf(layer), pace: LONG_CALLS },
  );
  const time: typeof side.time = async (pacer) => {
    const times = await side.time(pacer);
    const keyBytes = 2 * 2 * layer.keyHeads * layer.headSize;
    return { ...times, ...predict(demandsOf(plan(), documents()), times, plan().loads[busiest().rank], keyBytes) };
  };
  const facts: Case['facts'] = () => ({ mask, tokens, ranks, fetched: busiest().fetched });
  return { name, facts, sides: { wgops: { ...side, time, backend: 'cuda' } } };
}

/** Packed documents on 8 to 256 ranks, and one long one on 8 and 16, with the heads of Llama 3 8B. */
export function overlapCases(quick: boolean): Case[] {
  const layer = quick ? layerOf(quick, 8) : { ...layerOf(quick, 32), keyHeads: 8 };
  const sizes = { documents: [8, 16, 32, 64, 128, 256], causal: [8, 16] };
  return (['documents', 'causal'] as const).flatMap((mask) =>
    sizes[mask].map((ranks) => {
      const name = `overlap/${mask}/${tokenCount(ranks * TOKENS_PER_RANK)}`;
      // A smoke test's few documents would leave nothing to fetch.
      return quick ? caseOf(name, 'causal', K, 2, layer) : caseOf(name, mask, ranks * TOKENS_PER_RANK, ranks, layer);
    }),
  );
}
