// PyTorch's attention. Each distinct kernel gets a process, so that all compile at once; then they are timed in turn.
import { TOLERANCE } from '../packages/flashmask/conformance/reference.js';
import { type Accuracy, judge } from './check.js';
import type { Predicate } from './families.js';
import { startWorker } from './python.js';
import { fail } from './report.js';
import { FROM_IDLE, type Pace } from './timing.js';
import type { Spec, Times } from './workload.js';

const COMPILE_LIMIT_MS = 150_000;
const TIMING_LIMIT_MS = 30_000;
/** The process before has only just left the GPU. */
const IN_TURN: Pace = { ...FROM_IDLE, warmMs: 200 };

/** A case in f16. With no predicate it goes to `scaled_dot_product_attention`, unmasked. */
export interface PeerCase {
  readonly name: string;
  readonly spec: Spec;
  readonly predicate?: Predicate;
}

export interface PeerResult extends Accuracy {
  readonly times: Times;
}

export interface PeerReport {
  /** What ran, or why nothing did. */
  readonly note: string;
  readonly results: ReadonlyMap<PeerCase, PeerResult>;
}

/** The answer to a list of cases. */
type Ready = { readonly absent: string } | { readonly description: string; readonly errors: readonly number[] };

function requestFor({ spec: { mask, batch, queryHeads, headSize }, predicate }: PeerCase): object {
  return { shape: [batch, queryHeads, mask.keyLength, headSize], predicate, hidden: Array.from(mask.canonical()) };
}

function byKernel(cases: readonly PeerCase[]): PeerCase[][] {
  const groups = new Map<string, PeerCase[]>();
  for (const one of cases) {
    const kernel = one.predicate ? `${one.predicate} ${one.spec.batch}` : '';
    groups.set(kernel, [...(groups.get(kernel) ?? []), one]);
  }
  return [...groups.values()];
}

/** Compiles, checks and times the cases. Nothing else may use the GPU meanwhile. A process that fails loses only its own. */
export async function timePeer(cases: readonly PeerCase[]): Promise<PeerReport> {
  const jobs = byKernel(cases).map((group) => ({ group, worker: startWorker('flex_attention') }));
  const results = new Map<PeerCase, PeerResult>();
  let note = 'PyTorch was not timed: every process failed.';
  const start = performance.now();
  const answers = await Promise.allSettled(
    jobs.map(({ group, worker }) => worker.ask<Ready>(group.map(requestFor), COMPILE_LIMIT_MS)),
  );
  const seconds = ((performance.now() - start) / 1000).toFixed(0);
  for (const [at, { group, worker }] of jobs.entries()) {
    try {
      const answer = answers[at];
      if (answer.status === 'rejected') throw answer.reason;
      const ready = answer.value;
      if ('absent' in ready) {
        note = `PyTorch was not timed: ${ready.absent}.`;
        continue;
      }
      note = `${ready.description}, ready in ${seconds} s.`;
      for (const [index, one] of group.entries()) {
        const pace = results.size === 0 ? FROM_IDLE : IN_TURN;
        const times = await worker.ask<Times>({ index, ...pace }, TIMING_LIMIT_MS);
        results.set(one, { times, ...judge(`PyTorch, ${one.name}`, ready.errors[index], TOLERANCE.f16) });
      }
    } catch (error) {
      fail(`PyTorch, ${group.map(({ name }) => name).join(', ')}`, error);
      worker.stop();
    }
  }
  // Not sooner: tearing down a CUDA context could disturb the next timing.
  for (const { worker } of jobs) worker.stop();
  return { note, results };
}
