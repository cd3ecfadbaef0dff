// Problems that are solved on one device and over four ranks, in one process and under MPI.
import { type Context, type FloatDType, type Tensor, vjpAsync } from '@wgops/core';
import { type Plan, type PlanOptions, planBalance } from '@wgops/cp-balance';
import { type Mask, masks } from '@wgops/mask';
import { compare, integers, normals } from '@wgops/testing';
import { type AttentionOptions, attentionVariant, flashmaskAttention } from '../src/index.js';
import { type Communicator, contextParallelAttention } from '../src/parallel/index.js';
import { metered, takeRows } from './ranks.js';

export const RANKS = 4;

export interface Scenario {
  readonly name: string;
  readonly mask: Mask;
  readonly dtype?: FloatDType;
  readonly headSize?: number;
  readonly valueSize?: number;
  readonly plan?: Partial<PlanOptions>;
  readonly options?: Pick<AttentionOptions, 'dropout' | 'seed' | 'scale' | 'softcap' | 'windowSize'>;
  readonly variant?: AttentionOptions['variant'];
  readonly overlap?: false;
  readonly sink?: readonly number[];
  /** Changes the first feature of an operand's rows. */
  readonly first?: Partial<Record<string, (value: number, token: number) => number>>;
  /** Zeroes the other features of the keys. */
  readonly hasLoneKeys?: boolean;
  /** The results that are more than rounding, if not all are. */
  readonly only?: readonly string[];
  /** How many times the usual tolerance large scores call for. */
  readonly slack?: number;
  /** The options that are tensors. */
  tensors?(context: Context): Pick<AttentionOptions, 'alibiSlopes' | 'blockMask'>;
}

/** 19 chunks of 8, the last with 6 tokens: shards are uneven, and compact masks can span two tiles. */
const S = 150;
const DOCUMENTS = [70, 3, 41, 36];

const FAMILIES: Record<string, Mask> = {
  full: masks.full(S),
  causal: masks.causal(S),
  'sliding window': masks.slidingWindow(S, 11),
  'causal document': masks.causalDocument(DOCUMENTS),
  document: masks.document(DOCUMENTS),
  'shared question': masks.sharedQuestion([
    { question: 30, answers: [20, 35] },
    { question: 15, answers: [9, 30, 11] },
  ]),
  'global window': masks.globalWindow(S, { global: 3, left: 9, right: 5 }),
  'causal blockwise': masks.causalBlockwise(DOCUMENTS),
  'prefix-LM causal': masks.prefixLmCausal(S, 61),
  'prefix-LM document': masks.prefixLmDocument(DOCUMENTS.map((length) => ({ length, prefix: length >> 1 }))),
  'QK-sparse': masks.qkSparse(S, [
    [0, 20],
    [50, 120],
  ]),
  eviction: masks.eviction(integers(S, 7, 1, 40).map((stay, key) => Math.min(key + stay, S))),
};

const { causal, document, eviction, 'causal document': packed, 'sliding window': window } = FAMILIES;

export const SCENARIOS: readonly Scenario[] = [
  ...Object.entries(FAMILIES).map(([name, mask]) => ({ name, mask })),
  { name: 'a mask for each batch item', mask: masks.batch([packed, eviction]), options: { scale: 0.6 } },
  { name: 'a mask for each key head', mask: masks.perHead([window, document]) },
  { name: 'padding', mask: masks.causalDocument([20, 31], { totalLength: S }), plan: { solver: 'contiguous' } },
  { name: 'a traffic-aware plan', mask: packed, plan: { tolerance: 0.1 } },
  { name: 'nothing to send', mask: masks.document([16, 16, 16, 16]), plan: { solver: 'contiguous' } },
  { name: 'ranks without rows', mask: masks.causal(11) },
  { name: 'dropout', mask: packed, options: { dropout: 0.3, seed: 5 } },
  { name: 'a window over documents', mask: document, options: { windowSize: [20, 6] } },
  {
    name: 'a soft cap and ALiBi',
    mask: document,
    options: { softcap: 2 },
    tensors: (context) => ({ alibiSlopes: context.tensor([0.5, 0.1, 0.02, 0], [QUERY_HEADS]) }),
  },
  {
    // The last chunk is short, and in the plan's order of keys other chunks follow it.
    name: 'a block mask',
    mask: masks.full(520),
    plan: { chunkSize: 128, solver: 'snake' },
    tensors: (context) => ({ blockMask: context.tensor(integers(50, 3, 0, 1), [1, KEY_HEADS, 5, 5], 'bool') }),
  },
  { name: 'no overlap', mask: packed, overlap: false },
  {
    name: 'rows that see nothing, and sinks of ±∞',
    mask: FAMILIES['QK-sparse'],
    sink: [-Infinity, Infinity, -Infinity, 0],
  },
  // The backward takes such rows' softmax again, over each part of the keys alone.
  {
    name: 'scores near 200',
    mask: causal,
    sink: [199, 0, 203, 200],
    first: { q: () => 200 * Math.sqrt(8), k: (value) => 1 + value / 200 },
    slack: 100,
  },
  {
    // An f32 lse cannot tell how many of them each part has.
    name: 'equal scores of 2^26',
    mask: causal,
    options: { scale: 1 },
    sink: [0, 2 ** 26, 2 ** 27, 0],
    first: { q: () => 2 ** 13, k: () => 2 ** 13 },
    hasLoneKeys: true,
    only: ['out', 'lse', 'dk', 'dv', 'dSink'],
  },
  {
    name: 'a NaN in one document',
    mask: packed,
    first: { v: (value, token) => (token === 100 ? NaN : value) },
    only: ['out', 'dq', 'dv'],
  },
  { name: 'f16', mask: causal, dtype: 'f16' },
  { name: 'bf16, with an odd value size', mask: packed, dtype: 'bf16', valueSize: 5 },
];

/** On WebGPU each process compiles shaders for itself, so there only the scenarios that share one set are run. */
export function scenariosForProcesses(backend: string, ranks: number = RANKS): readonly Scenario[] {
  if (ranks !== RANKS) return SCENARIOS.filter(({ mask }) => mask === packed);
  return SCENARIOS.filter(
    ({ dtype, options }) => backend === 'cpu' || !(dtype || options?.dropout || options?.softcap),
  );
}

const [BATCH, QUERY_HEADS, KEY_HEADS, HEAD_SIZE] = [2, 4, 2, 8];
const RESULTS = ['out', 'lse', 'dq', 'dk', 'dv', 'dSink'] as const;
const TOLERANCE = { f32: 1e-5, f16: 2e-3, bf16: 1e-2 };

type Float = Tensor<FloatDType>;
type Results = Record<(typeof RESULTS)[number], Float32Array>;

/** What one rank computed, and the bytes that each of its trades received. */
export interface RankReport {
  readonly results: Results;
  readonly received: number[];
}

export function planOf({ mask, plan }: Scenario, ranks: number): Plan {
  return planBalance(mask, { ranks, chunkSize: 8, ...plan });
}

/** The whole sequence's shape for a tensor, and its axis of tokens. */
function layoutOf(
  name: string,
  { mask, headSize = HEAD_SIZE, valueSize = headSize }: Scenario,
): [shape: number[], axis: number] {
  const length = mask.keyLength;
  if (/lse/i.test(name)) return [[BATCH, QUERY_HEADS, length], 2];
  const heads = /^d?[kv]$/.test(name) ? KEY_HEADS : QUERY_HEADS;
  return [[BATCH, length, heads, /^d?[qk]$/.test(name) ? headSize : valueSize], 1];
}

/** Differentiates `attend` on the scenario's data for `tokens`. */
async function solve(
  context: Context,
  scenario: Scenario,
  tokens: Int32Array,
  attend: (q: Float, k: Float, v: Float, options: AttentionOptions) => unknown,
): Promise<Results> {
  const { dtype = 'f32' } = scenario;
  const scope = context.createScope();
  try {
    const [q, k, v, out, lse] = ['q', 'k', 'v', 'dOut', 'dLse'].map((name, seed) => {
      const [shape, axis] = layoutOf(name, scenario);
      const own = name === 'dLse' ? 'f32' : dtype;
      const size = shape.reduce((a, b) => a * b);
      const values = normals(size, seed, { dtype: own }).map((value, at) => {
        if (at % shape[3] > 0) return name === 'k' && scenario.hasLoneKeys ? 0 : value;
        return scenario.first?.[name]?.(value, Math.floor(at / shape[3] / shape[2]) % shape[1]) ?? value;
      });
      const data = takeRows(values, shape, axis, tokens);
      return scope.add(context.tensor(data, shape.with(axis, tokens.length), own));
    });
    const sink = scope.add(context.tensor(scenario.sink ?? [0.5, -1, 2, 0], [QUERY_HEADS], dtype));
    const options = { ...scenario.options, ...scope.run(() => scenario.tensors?.(context)) };
    const { output, pullback } = scope.add(
      await vjpAsync((q, k, v, sink) => attend(q, k, v, { ...options, sink }), [q, k, v, sink]),
    );
    const [dq, dk, dv, dSink] = scope.add(await pullback({ out, lse } as never));
    const tensors = { ...(output as { out: Float; lse: Float }), dq, dk, dv, dSink };
    return Object.fromEntries(await Promise.all(RESULTS.map(async (name) => [name, await tensors[name].read()])));
  } finally {
    scope.dispose();
  }
}

export function solveOnOneDevice(context: Context, scenario: Scenario): Promise<Results> {
  const { mask } = scenario;
  const tokens = Int32Array.from({ length: mask.keyLength }, (_, token) => token);
  return solve(context, scenario, tokens, (q, k, v, options) =>
    flashmaskAttention(q, k, v, { ...options, mask, returnLse: true }),
  );
}

export function attendOnRank(context: Context, scenario: Scenario, communicator: Communicator): Promise<Results> {
  // f16 takes the matrix units if there are any. A software driver is too slow to compile them for bf16 as well.
  const { variant = attentionVariant(context, scenario.dtype === 'f16' ? 'f16' : 'f32'), overlap } = scenario;
  const plan = planOf(scenario, communicator.size);
  return solve(context, scenario, plan.positions(communicator.rank), (q, k, v, options) =>
    contextParallelAttention(q, k, v, { ...options, plan, communicator, variant, overlap, returnLse: true }),
  );
}

export async function solveOnRank(context: Context, scenario: Scenario, link: Communicator): Promise<RankReport> {
  const communicator = metered(link);
  return { results: await attendOnRank(context, scenario, communicator), received: communicator.received };
}

/** How one rank's results differ from one device's. */
export function problemsOnRank(
  scenario: Scenario,
  plan: Plan,
  rank: number,
  results: Results,
  whole: Results,
): string[] {
  const tolerance = TOLERANCE[scenario.dtype ?? 'f32'] * (scenario.slack ?? 1);
  return RESULTS.filter((name) => scenario.only?.includes(name) ?? true).flatMap((name) => {
    const values =
      name === 'dSink' ? whole.dSink : takeRows(whole[name], ...layoutOf(name, scenario), plan.positions(rank));
    const { problem } = compare(results[name], { values, tolerance });
    return problem ? `${name} on rank ${rank} ${problem}` : [];
  });
}

/** The elements of one token's keys and values. */
export function elementsPerKey({ headSize = HEAD_SIZE, valueSize = headSize }: Scenario): number {
  return BATCH * KEY_HEADS * (headSize + valueSize);
}

/** How the ranks' results differ from one device's, and their traffic from the plan's. Empty if all is well. */
export function problemsWith(scenario: Scenario, reports: readonly RankReport[], whole: Results): string[] {
  const { dtype = 'f32' } = scenario;
  const plan = planOf(scenario, reports.length);
  const problems: string[] = [];
  for (const [rank, { results }] of reports.entries()) {
    problems.push(...problemsOnRank(scenario, plan, rank, results, whole));
    if (String(results.dSink) !== String(reports[0].results.dSink)) problems.push(`rank ${rank} has its own dSink`);
  }

  // The trades are: terms, k, v; then terms, dk, dv, dSink.
  const traffic = plan.traffic();
  const keyElements = elementsPerKey(scenario);
  const expectBytes = (what: string, actual: number, planned: number): void => {
    if (actual !== planned) problems.push(`${what} took ${actual} bytes, not ${planned}`);
  };
  for (const [rank, { received }] of reports.entries()) {
    const planned = traffic.received[rank] * keyElements * (dtype === 'f32' ? 4 : 2);
    expectBytes(`k and v to rank ${rank}`, received[1] + received[2], planned);
  }
  const returned = reports.reduce((total, { received }) => total + received[4] + received[5], 0);
  expectBytes('dk and dv', returned, traffic.total * keyElements * 4);
  return problems;
}
