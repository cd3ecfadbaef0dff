// What an attention case is, and how it becomes inputs and answers.
import { type Context, type FloatDType, type Tensor, vjp } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { type AttentionOptions, flashmaskAttention, flashmaskBackward, flashmaskForward } from '@wgops/flashmask';
import { type Case, type Expected, normals, type Results, relativeError, roundTo, type Trial } from '@wgops/testing';
import { dropoutOf, isKept, keySalt, querySalt } from '../src/dropout.js';
import { type Hiding, nothing } from './hiding.js';
import { paginate } from './pages.js';
import {
  type ByElement,
  denseAttention,
  ownKey,
  type Problem,
  type Sizes,
  type Solution,
  TOLERANCE,
} from './reference.js';

type Operand = 'q' | 'k' | 'v' | 'dOut';
type Result = keyof Solution;

type Part = readonly [first: number, end: number];

/** Replaces one element of an operand, which is a unit normal sample by default. */
export type Edit = (value: number, at: { token: number; head: number; feature: number }) => number;

export interface Bias {
  /** Its first three axes. */
  readonly shape: readonly number[];
  /** It has the operands' dtype, not f32. */
  readonly isNarrow?: boolean;
  /** Its elements, or what replaces each normal sample. */
  readonly values?: readonly number[] | ((value: number, row: number, key: number) => number);
}

/** A case, but for its dtype. Sizes that it leaves out are those of `DEFAULT_SIZES`. */
export interface Scenario extends Partial<Sizes>, Omit<Case, 'dtype'> {
  readonly hide?: Hiding;
  readonly scale?: number;
  readonly sink?: readonly number[];
  /** The sink has the operands' dtype, not f32. */
  readonly narrowSink?: boolean;
  readonly softcap?: number;
  /** ALiBi's, for each query head, or for each of every item. */
  readonly slopes?: readonly number[];
  readonly bias?: Bias;
  /** Gives `k` and `v` in pages of this many tokens. */
  readonly pageSize?: number;
  readonly dropout?: { readonly dropout: number; readonly seed: number };
  readonly operands?: Partial<Record<Operand, Edit | readonly number[]>>;
  /** A cotangent for `lse`: these values, or normal samples. */
  readonly dLse?: readonly number[] | 'random';
  /** Answers from elsewhere, which take the place of the reference's. */
  readonly answers?: Partial<Record<Result, readonly number[]>>;
  /** Checks no other results. */
  readonly only?: readonly Result[];
  /** Checks only these ranges of queries, and of keys, each by itself: large rows must not hide the errors of small ones. */
  readonly parts?: { readonly queries: readonly Part[]; readonly keys?: readonly Part[] };
  /** Results that are zero, or nearly. Their error is measured against elements of 1. */
  readonly vanishing?: readonly Result[];
  /** The size of the scores, where it is far above 1. An f32 holds them only to a part in 2^24 of that. */
  readonly scoreSize?: number;
  /** The gradients fall among the dtype's subnormals, and are allowed the error of rounding them there. */
  readonly subnormal?: boolean;
  /** Runs the explicit forward and backward, not `vjp`, with gradients in the operands' dtype or in f32. */
  readonly explicit?: 'narrow' | 'wide';
}

export interface AttentionCase extends Scenario {
  readonly dtype: FloatDType;
}

/** Most cases share one head size, since each costs several large shaders. */
const DEFAULT_SIZES = { batch: 1, queryLength: 150, queryHeads: 1, headSize: 16 };

/** In `exp(score − lse)`, each of the two terms is rounded to f32 once when it is made and once when it is scaled. */
const SCORE_ROUNDINGS = 4;

/** Sets the first feature of each vector. At the default sizes, a score gains a quarter of the two features' product. */
export function first(valueAt: (token: number) => number): Edit {
  return (value, { token, feature }) => (feature === 0 ? valueAt(token) : value);
}

/** The scenarios in each of the dtypes, under one heading. */
export function casesOf(group: string, dtypes: readonly FloatDType[], scenarios: readonly Scenario[]): AttentionCase[] {
  return dtypes.flatMap((dtype) => scenarios.map((scenario) => ({ ...scenario, group, dtype })));
}

function sizesOf(scenario: Partial<Sizes>): Sizes {
  const { batch, queryLength, queryHeads, headSize } = { ...DEFAULT_SIZES, ...scenario };
  const { keyLength = queryLength, keyHeads = queryHeads, valueSize = headSize, keyLengths } = scenario;
  return { batch, queryLength, keyLength, queryHeads, keyHeads, headSize, valueSize, keyLengths };
}

function shapesOf(sizes: Sizes, bias: Bias | undefined): Record<Operand | Result, number[]> {
  const { batch, queryLength, keyLength, queryHeads, keyHeads, headSize, valueSize } = sizes;
  const [q, out] = [headSize, valueSize].map((size) => [batch, queryLength, queryHeads, size]);
  const [k, v] = [headSize, valueSize].map((size) => [batch, keyLength, keyHeads, size]);
  const dBias = [...(bias?.shape ?? [0]), keyLength];
  return {
    q,
    k,
    v,
    out,
    dBias,
    dq: q,
    dk: k,
    dv: v,
    dOut: out,
    lse: [batch, queryHeads, queryLength],
    dSink: [queryHeads],
  };
}

type Positions = ReturnType<Hiding>['positions'];

function keepFactorOf({ dropout, seed }: NonNullable<Scenario['dropout']>, positions: Positions): ByElement<number> {
  const pattern = dropoutOf(dropout, seed);
  return (row, key, batch, head) => {
    const salts = [
      querySalt(pattern, batch, head, positions?.[0][row] ?? row),
      keySalt(pattern, positions?.[1][key] ?? key),
    ] as const;
    return isKept(pattern, ...salts) ? 1 / (1 - dropout) : 0;
  };
}

function alibiOf(slopes: readonly number[], sizes: Sizes, positions: Positions): ByElement<number> {
  return (row, key, batch, head) => {
    const distance = positions ? positions[0][row] - positions[1][key] : ownKey(sizes, row, batch) - key;
    return -Math.fround(slopes[(batch * sizes.queryHeads + head) % slopes.length]) * Math.abs(distance);
  };
}

function biasOf({ shape, values }: Bias, { keyLength }: Sizes, dtype: FloatDType): Pick<Problem, 'bias' | 'biasIndex'> {
  const [items, heads, rows] = shape;
  const edited = (value: number, at: number): number =>
    typeof values === 'function'
      ? values(value, Math.floor(at / keyLength) % rows, at % keyLength)
      : (values?.[at] ?? value);
  return {
    bias: normals(sizeOf(shape) * keyLength, 5).map((value, at) => roundTo(dtype, edited(value, at))),
    biasIndex: (row, key, item, head) =>
      (((item % items) * heads + (head % heads)) * rows + (row % rows)) * keyLength + key,
  };
}

/** A case's inputs on the host, with the options that hide what they should. */
export function problemOf(testCase: AttentionCase): Problem & Pick<ReturnType<Hiding>, 'options'> {
  const { dtype, hide = nothing, scale, sink, softcap, slopes, bias, dropout, operands, dLse } = testCase;
  const sizes = sizesOf(testCase);
  const shapes = shapesOf(sizes, bias);
  const [q, k, v, dOut] = (['q', 'k', 'v', 'dOut'] as const).map((name, seed) => {
    const [batch, tokens, heads, features] = shapes[name];
    const edit = operands?.[name];
    return normals(batch * tokens * heads * features, seed, { dtype }).map((value, at) => {
      if (typeof edit !== 'function') return edit ? roundTo(dtype, edit[at]) : value;
      const vector = Math.floor(at / features);
      const place = { token: Math.floor(vector / heads) % tokens, head: vector % heads, feature: at % features };
      return roundTo(dtype, edit(value, place));
    });
  });
  const { options, isVisible, positions } = hide(sizes);
  const { keyLengths } = sizes;
  return {
    ...sizes,
    ...{ q, k, v, dOut, scale, sink, softcap, options },
    ...(bias && biasOf(bias, sizes, bias.isNarrow ? dtype : 'f32')),
    isVisible: keyLengths
      ? (row, key, item, head) => key < keyLengths[item] && isVisible(row, key, item, head)
      : isVisible,
    alibi: slopes && alibiOf(slopes, sizes, positions),
    dLse: dLse === 'random' ? normals(sizes.batch * sizes.queryHeads * sizes.queryLength, 4) : dLse,
    keepFactor: dropout && keepFactorOf(dropout, positions),
  };
}

function dtypeOf(result: Result, { dtype, narrowSink, bias, explicit }: AttentionCase): FloatDType {
  if (result === 'dBias') return bias?.isNarrow ? dtype : 'f32';
  if (result === 'out' || (result === 'dSink' && narrowSink)) return dtype;
  return result === 'lse' || result === 'dSink' || explicit === 'wide' ? 'f32' : dtype;
}

function expectationsOf(testCase: AttentionCase, problem: Problem): Record<string, Expected> {
  const { answers, vanishing, scoreSize = 0, subnormal, sink, bias } = testCase;
  const solution = { ...denseAttention(problem), ...answers };
  const {
    only = (Object.keys(solution) as Result[]).filter(
      (result) => (sink || result !== 'dSink') && (bias || result !== 'dBias'),
    ),
  } = testCase;
  const entries = only.map((result): [string, Expected] => {
    const [values, dtype] = [Float64Array.from(solution[result]), dtypeOf(result, testCase)];
    const rounding = subnormal
      ? relativeError(
          values.map((value) => roundTo(dtype, value)),
          values,
        )
      : 0;
    const tolerance = TOLERANCE[testCase.dtype] + SCORE_ROUNDINGS * scoreSize * 2 ** -24 + rounding;
    const floor = vanishing?.includes(result) ? Math.sqrt(values.length) : 0;
    return [result, { values, tolerance, floor, dtype, shape: shapesOf(problem, bias)[result] }];
  });
  return Object.fromEntries(entries);
}

/** Runs a case in both directions, unless it checks no gradient. Call it in a scope. */
export function runAttention(
  context: Context,
  testCase: AttentionCase,
  problem: ReturnType<typeof problemOf>,
  variant?: string,
): Results {
  const { dtype, scale, softcap, slopes, keyLengths, pageSize, dropout, explicit, only } = testCase;
  const shapes = shapesOf(problem, testCase.bias);
  const [q, k, v, dOut] = (['q', 'k', 'v', 'dOut'] as const).map((name): Tensor<FloatDType> => {
    return context.tensor(problem[name], shapes[name], dtype);
  });
  const dLse = problem.dLse && context.tensor(problem.dLse, shapes.lse);
  const sink = problem.sink && context.tensor(problem.sink, shapes.dSink, dtypeOf('dSink', testCase));
  const bias = problem.bias && context.tensor(problem.bias, shapes.dBias, dtypeOf('dBias', testCase));
  const { batch, queryHeads } = problem;
  const options: AttentionOptions = {
    ...problem.options(context),
    ...{ scale, softcap, variant, dropout: dropout?.dropout, seed: dropout?.seed },
    alibiSlopes: slopes && context.tensor(slopes, slopes.length > queryHeads ? [batch, queryHeads] : [queryHeads]),
    keyLengths: keyLengths && context.tensor(keyLengths, [batch], 'i32'),
  };
  if (only?.every((result) => result === 'out' || result === 'lse')) {
    const { blockTable, ...cache } = pageSize
      ? paginate(context, problem, pageSize, dtype)
      : { k, v, blockTable: undefined };
    return { ...flashmaskForward(q, cache.k, cache.v, { ...options, sink, bias, blockTable }) };
  }
  if (explicit) {
    const forward = flashmaskForward(q, k, v, { ...options, sink, bias });
    const [dq, dk, dv] = [q, k, v].map(({ shape }) => (explicit === 'wide' ? context.zeros(shape) : undefined));
    const out = { dq, dk, dv };
    return { ...forward, ...flashmaskBackward({ q, k, v, ...forward, dOut, dLse }, { ...options, sink, bias, out }) };
  }
  const { output, pullback } = vjp(
    (q, k, v, sink, bias) => flashmaskAttention(q, k, v, { ...options, sink, bias, returnLse: true }),
    [q, k, v, sink, bias],
  );
  const [dq, dk, dv, dSink, dBias] = pullback({ out: dOut, lse: dLse });
  return { ...output, dq, dk, dv, dSink, dBias };
}

/** A result's elements in each of the case's parts, by the part's name. Keys have the queries' parts by default. */
function partsOf(
  { queries, keys = queries }: NonNullable<Scenario['parts']>,
  result: string,
  shape: readonly number[],
  values: ArrayLike<number>,
): [string, number[]][] {
  const axis = result === 'lse' ? 2 : 1;
  const stride = sizeOf(shape.slice(axis + 1));
  const tokenAt = (at: number): number => Math.floor(at / stride) % shape[axis];
  return (result === 'dk' || result === 'dv' ? keys : queries).map(([first, end]) => [
    `${result} of tokens ${first} to ${end}`,
    Array.from(values).filter((_, at) => first <= tokenAt(at) && tokenAt(at) < end),
  ]);
}

export function prepare(testCase: AttentionCase): Trial {
  const { parts } = testCase;
  const problem = problemOf(testCase);
  const expected = expectationsOf(testCase, problem);
  const run = (context: Context, variant: string): Results => runAttention(context, testCase, problem, variant);
  if (!parts) return { expected, run };
  const wholes = Object.entries(expected);
  return {
    expected: Object.fromEntries(
      wholes.flatMap(([result, { values, shape = [], tolerance, floor }]) =>
        partsOf(parts, result, shape, values).map(([name, values]) => [name, { values, tolerance, floor }]),
      ),
    ),
    async run(context, variant): Promise<Results> {
      const results = run(context, variant);
      const read = wholes.map(async ([result, { shape = [] }]) =>
        partsOf(parts, result, shape, await (results[result] as Tensor).read()),
      );
      return Object.fromEntries((await Promise.all(read)).flat());
    },
  };
}
