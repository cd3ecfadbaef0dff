// Every attention shader is one loop, a *sweep*. A workgroup owns some rows of one side and keeps them in registers,
// while the other side streams past in steps. Each step
//
//   1. takes products of the owned rows with the streamed ones:  q·k, and in the backward dOut·v;
//   2. turns them into weights, element by element:              p, and in the backward ds;
//   3. adds the weighted streamed rows to the owned rows' sums:   out, dq, dk or dv.
//
// The passes differ only in which tensor has which role, and the variants only in how they multiply.
import type { FloatDType } from '@wgops/core';
import type { Side } from '../../plan/layout.js';

/** What a shader computes. `dkv` is `dk` and `dv` at once. `stats` has no sums: see `../stats.ts`. */
export type Pass = 'forward' | 'stats' | 'dq' | 'dkv' | 'dk' | 'dv';

export type Operand = 'q' | 'k' | 'v' | 'dOut';
export type Result = 'out' | 'dq' | 'dk' | 'dv';

/** All that a sweep's text depends on, beside its tiling. */
export interface SweepConfig {
  readonly pass: Pass;
  readonly dtype: FloatDType;
  /** The dtype of each gradient of the pass, and of `outLow` if a forward stores that. */
  readonly results: Readonly<Partial<Record<Result | 'outLow', FloatDType>>>;
  readonly headSize: number;
  readonly valueSize: number;
  readonly hasDropout: boolean;
  /** Only the passes that take a softmax look at the sink. */
  readonly hasSink: boolean;
}

export interface Product {
  readonly owned: Operand;
  readonly streamed: Operand;
}

export interface Sum {
  readonly result: Result;
  readonly weights: 'p' | 'ds';
  readonly streamed: Operand;
}

export interface Roles {
  readonly side: Side;
  /** The scores come first. */
  readonly products: readonly Product[];
  readonly sums: readonly Sum[];
}

const QK: Product = { owned: 'q', streamed: 'k' };
const OV: Product = { owned: 'dOut', streamed: 'v' };
const KQ: Product = { owned: 'k', streamed: 'q' };
const VO: Product = { owned: 'v', streamed: 'dOut' };
const DK: Sum = { result: 'dk', weights: 'ds', streamed: 'q' };
const DV: Sum = { result: 'dv', weights: 'p', streamed: 'dOut' };

export const ROLES: Readonly<Record<Pass, Roles>> = {
  forward: { side: 'query', products: [QK], sums: [{ result: 'out', weights: 'p', streamed: 'v' }] },
  stats: { side: 'query', products: [QK, OV], sums: [] },
  dq: { side: 'query', products: [QK, OV], sums: [{ result: 'dq', weights: 'ds', streamed: 'k' }] },
  dkv: { side: 'key', products: [KQ, VO], sums: [DK, DV] },
  dk: { side: 'key', products: [KQ, VO], sums: [DK] },
  dv: { side: 'key', products: [KQ], sums: [DV] },
};

export function ownsQueries({ pass }: SweepConfig): boolean {
  return ROLES[pass].side === 'query';
}

/** Whether a pass runs the online softmax. The others recompute its weights from the rows' statistics. */
export function takesSoftmax({ pass }: Pick<SweepConfig, 'pass'>): boolean {
  return pass === 'forward' || pass === 'stats';
}

/** The tensors that stream past in a pass. Every pass has two. */
export function streamedOf({ products, sums }: Roles): Operand[] {
  return [...new Set([...products, ...sums].map(({ streamed }) => streamed))];
}

/** The length of a tensor's rows. */
export function widthOf(
  { headSize, valueSize }: Pick<SweepConfig, 'headSize' | 'valueSize'>,
  tensor: Operand | Result,
): number {
  return ['q', 'k', 'dq', 'dk'].includes(tensor) ? headSize : valueSize;
}

/** A tile: how many rows a workgroup owns, and how many stream past in a step. Both divide the plan's tile. */
export interface Tile {
  readonly rows: number;
  readonly step: number;
  readonly threads: number;
}
