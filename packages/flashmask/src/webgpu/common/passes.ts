// Every attention kernel has FlashAttention's mainloop. A workgroup keeps `blockM` rows of one side *resident* in
// registers, with their accumulators, while the other side is *streamed* past in blocks of `blockN` rows.
//
//   pass      resident   score GEMMs                softmax step                       output GEMMs
//   forward   queries    S  = Q Kᵀ                  P, by the online softmax           O  += P V
//   dq        queries    S  = Q Kᵀ,  dP  = dO Vᵀ    P from lse,  dS = P (dP − delta)   dQ += dS K
//   dkv       keys       Sᵀ = K Qᵀ,  dPᵀ = V dOᵀ    the same, transposed               dK += dSᵀ Q,  dV += Pᵀ dO
//
// This file states that table as data, from which bindings, tile shapes and shared memory are derived.
import type { FloatDType } from '@wgops/core';
import type { Side } from '../../plan/layout.js';
import type { ScoreMods } from './score-mods.js';

/** What a kernel computes. `dk` and `dv` are the halves of `dkv`. For `stats`, see `row-stats.ts`. */
export type Pass = 'forward' | 'stats' | 'dq' | 'dkv' | 'dk' | 'dv';

export type Operand = 'q' | 'k' | 'v' | 'dOut';
export type Result = 'out' | 'dq' | 'dk' | 'dv';

/** All that a kernel's text depends on, beside its tiling. */
export interface PassConfig {
  readonly pass: Pass;
  readonly dtype: FloatDType;
  /** The dtype of each gradient of the pass, of a forward's optional results, and of `out` if it is not `dtype`. */
  readonly results: Readonly<Partial<Record<Result | 'outLow' | 'logSum', FloatDType>>>;
  readonly headSize: number;
  readonly valueSize: number;
  readonly hasDropout: boolean;
  /** Only the passes with an online softmax read the sink. */
  readonly hasSink: boolean;
  readonly mods?: ScoreMods;
  /** Only a forward's keys and values come in pages. */
  readonly isPaged?: boolean;
}

/** Whether a head is too wide for the tilings that keep whole rows in a warp, or blocks in WebGPU's shared memory. */
export function isWide({ headSize, valueSize }: Pick<PassConfig, 'headSize' | 'valueSize'>): boolean {
  return Math.max(headSize, valueSize) > 256;
}

/** `resident · streamedᵀ`. */
export interface ScoreGemm {
  readonly resident: Operand;
  readonly streamed: Operand;
}

/** `result += left · streamed`. */
export interface OutputGemm {
  readonly result: Result;
  readonly left: 'p' | 'ds';
  readonly streamed: Operand;
}

export interface PassGemms {
  /** The resident side. */
  readonly side: Side;
  /** S, and then dP if the pass needs it. */
  readonly scores: readonly ScoreGemm[];
  readonly outputs: readonly OutputGemm[];
}

const QK: ScoreGemm = { resident: 'q', streamed: 'k' };
const OV: ScoreGemm = { resident: 'dOut', streamed: 'v' };
const KQ: ScoreGemm = { resident: 'k', streamed: 'q' };
const VO: ScoreGemm = { resident: 'v', streamed: 'dOut' };
const DK: OutputGemm = { result: 'dk', left: 'ds', streamed: 'q' };
const DV: OutputGemm = { result: 'dv', left: 'p', streamed: 'dOut' };

export const GEMMS: Readonly<Record<Pass, PassGemms>> = {
  forward: { side: 'query', scores: [QK], outputs: [{ result: 'out', left: 'p', streamed: 'v' }] },
  stats: { side: 'query', scores: [QK, OV], outputs: [] },
  dq: { side: 'query', scores: [QK, OV], outputs: [{ result: 'dq', left: 'ds', streamed: 'k' }] },
  dkv: { side: 'key', scores: [KQ, VO], outputs: [DK, DV] },
  dk: { side: 'key', scores: [KQ, VO], outputs: [DK] },
  dv: { side: 'key', scores: [KQ], outputs: [DV] },
};

export function holdsQueries({ pass }: PassConfig): boolean {
  return GEMMS[pass].side === 'query';
}

/** The other passes recompute P from the saved lse. */
export function hasOnlineSoftmax({ pass }: PassConfig): boolean {
  return pass === 'forward' || pass === 'stats';
}

/** The two tensors that a pass streams. */
export function streamedBy({ pass }: Pick<PassConfig, 'pass'>): Operand[] {
  return [...new Set([...GEMMS[pass].scores, ...GEMMS[pass].outputs].map(({ streamed }) => streamed))];
}

/** Whether a streamed tensor is an operand of the pass's score GEMMs, or of its output GEMMs. */
export function feeds({ pass }: PassConfig, tensor: Operand, gemms: 'scores' | 'outputs'): boolean {
  return GEMMS[pass][gemms].some(({ streamed }) => streamed === tensor);
}

/** The length of a tensor's rows. */
export function widthOf({ headSize, valueSize }: PassConfig, tensor: Operand | Result): number {
  return ['q', 'k', 'dq', 'dk'].includes(tensor) ? headSize : valueSize;
}

/** A workgroup's resident rows, and the streamed rows of one iteration. Both divide the plan's tile. */
export interface TileShape {
  readonly blockM: number;
  readonly blockN: number;
  readonly threads: number;
}

/** The row and column of the element that a thread takes in a round, when threads stride over rows of `width`. */
export function strided(threads: number, width: number, round: number | string): [row: string, column: string] {
  // The first form shows the compiler that rounds are a constant offset apart.
  if (threads % width === 0) return [`(thread / ${width}u + ${round} * ${threads / width}u)`, `thread % ${width}u`];
  return [`(thread + ${round} * ${threads}u) / ${width}u`, `(thread + ${round} * ${threads}u) % ${width}u`];
}
