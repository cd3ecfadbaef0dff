// One training step's worth of attention over a sequence.
import { type Context, type Tensor, type VjpResult, vjp } from '@wgops/core';
import { type AttentionResult, flashmaskAttention, type Mask, masks } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import type { Results } from '../sampled-check.js';
import type { Sequence } from './text.js';

/** The shape of the attention layer. */
export interface Layer {
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
}

export type Operand = 'q' | 'k' | 'v' | 'dOut';

/** What a step computed, and what it cost. */
export interface Step {
  readonly sequence: Sequence;
  readonly mask: Mask;
  readonly results: Results;
  readonly forwardMs: number;
  readonly backwardMs: number;
  readonly inputBytes: number;
  readonly peakBytes: number;
  dispose(): void;
}

export const OPERANDS: readonly Operand[] = ['q', 'k', 'v', 'dOut'];

function headsOf(operand: Operand, { queryHeads, keyHeads }: Layer): number {
  return operand === 'k' || operand === 'v' ? keyHeads : queryHeads;
}

/** An untrained embedding: a random row for each value of a byte. */
export function embedding(operand: Operand, layer: Layer): Float32Array {
  return normals(256 * headsOf(operand, layer) * layer.headSize, OPERANDS.indexOf(operand), { dtype: 'f16' });
}

/** Each token's row of `table`. */
export function lookUp<T extends Float32Array | Uint16Array>(table: T, tokens: Uint8Array): T {
  const width = table.length / 256;
  const rows = new (table.constructor as new (length: number) => T)(tokens.length * width);
  for (const [at, token] of tokens.entries()) rows.set(table.subarray(token * width, (token + 1) * width), at * width);
  return rows;
}

/** The bits of an embedding in f16. Looking those up is much quicker than rounding every token's values. */
async function embeddingBits(context: Context, operand: Operand, layer: Layer): Promise<Uint16Array> {
  const values = embedding(operand, layer);
  const table = context.tensor(values, [values.length], 'f16');
  return table.readBits().finally(() => table.dispose());
}

async function timed<T>(context: Context, work: () => T): Promise<[result: T, milliseconds: number]> {
  await context.sync();
  const start = performance.now();
  const result = work();
  await context.sync();
  return [result, performance.now() - start];
}

/** Runs forward and backward, timed after `warmMs` of the same work, since an idle GPU is slow to raise its clock. */
export async function runStep(context: Context, sequence: Sequence, layer: Layer, warmMs = 0): Promise<Step> {
  const { tokens, lengths } = sequence;
  const tables = await Promise.all(OPERANDS.map((operand) => embeddingBits(context, operand, layer)));
  const scope = context.createScope();
  const [q, k, v, dOut] = OPERANDS.map((operand, at) => {
    const shape = [1, tokens.length, headsOf(operand, layer), layer.headSize];
    return scope.run(() => context.tensorFromBits(lookUp(tables[at], tokens), shape, 'f16'));
  });
  const mask = masks.causalDocument(lengths);
  const forward = (): VjpResult<AttentionResult<'f16'>, Tensor[]> =>
    vjp((q, k, v) => flashmaskAttention(q, k, v, { mask, returnLse: true }), [q, k, v]);
  for (const until = performance.now() + warmMs; performance.now() < until; await context.sync()) {
    context.scope(() => void forward().pullback({ out: dOut }));
  }

  context.resetPeakMemory();
  const [{ output, pullback }, forwardMs] = await timed(context, () => scope.run(forward));
  const [[dq, dk, dv], backwardMs] = await timed(context, () => scope.run(() => pullback({ out: dOut })));

  return {
    sequence,
    mask,
    results: { ...output, dq, dk, dv },
    forwardMs,
    backwardMs,
    inputBytes: q.byteLength + k.byteLength + v.byteLength + dOut.byteLength,
    peakBytes: context.memory().peakBytes,
    dispose: () => scope.dispose(),
  };
}
