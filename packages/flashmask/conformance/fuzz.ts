import { type FloatDType, stopGradient, type Tensor } from '@wgops/core';
import { CONTEXT, call, type Draw, type FuzzCalls, type PlannedCall, type PlannedTensor } from '@wgops/testing/fuzz';
import { anyMask, anyRecords } from '../../mask/conformance/fuzz.js';
import * as ops from '../src/index.js';

type Options = Record<string, unknown>;

/** The lengths of a call, by the names of the README. */
interface Lengths {
  readonly B: number;
  readonly Sq: number;
  readonly Sk: number;
  readonly Hq: number;
  readonly Hkv: number;
}

/** What decides attention's shaders, each of which takes a software driver seconds to compile. */
export function formOf(draw: Draw): { dtype: FloatDType; D: number; Dv: number; extras(heads: number): Options } {
  if (!draw.isWide) return { dtype: 'f32', D: 4, Dv: 4, extras: () => draw.some({ scale: 0.3 }) };
  const [D, Dv] = draw.pick([
    [4, 4],
    [1, 3],
    [13, 16],
    [16, 16],
    [16, 16],
    [24, 7],
    [64, 64],
  ]);
  const extras = (heads: number): Options => ({
    ...draw.some({ scale: draw.pick([0.3, -0.2, 0]), sink: draw.tensor([heads], draw.float()) }),
    ...(draw.chance(0.1) && { softcap: draw.pick([0.5, 30]) }),
    ...(draw.chance(0.15) && { dropout: 0.25, seed: draw.integer(0, 2 ** 40) }),
  });
  return { dtype: draw.float(), D, Dv, extras };
}

/** The options of scores and of a cache that are tensors. Few are drawn, since each mix has shaders of its own. */
function modelOptions(draw: Draw, { B, Sq, Sk, Hq }: Lengths, dtype: FloatDType, isPrepared: boolean): Options {
  const biasShape = [...[B, Hq, Sq].map((length) => draw.pick([1, length])), Sk];
  return {
    ...(!isPrepared && draw.chance(0.2) && { keyLengths: draw.integers([B], 0, Sk) }),
    ...(draw.isWide &&
      draw.chance(0.1) && { alibiSlopes: call(stopGradient, draw.tensor(draw.pick([[Hq], [B, Hq]]), 'f32')) }),
    ...(draw.isWide && draw.chance(0.1) && { bias: draw.tensor(biasShape, draw.pick([dtype, 'f32'])) }),
  };
}

/** A forward over a paged cache. */
function pagedCall(draw: Draw): PlannedCall {
  const { dtype, D, Dv, extras } = formOf(draw);
  const [B, Hkv, pool, pages, pageSize] = [
    draw.length(3),
    draw.integer(1, 2),
    draw.integer(1, 6),
    draw.length(9),
    16 << draw.integer(0, 4),
  ];
  const Hq = Hkv * draw.integer(1, 3);
  const q = draw.tensor([B, draw.length(draw.pick([4, 140])), Hq, D], dtype);
  const [k, v] = [D, Dv].map((size) => draw.tensor([pool, pageSize, Hkv, size], dtype));
  return call(ops.flashmaskForward, q, k, v, {
    keyLengths: draw.integers([B], 0, pages * pageSize),
    blockTable: draw.integers([B, pages], 0, pool - 1),
    ...draw.some({ causal: true, windowSize: draw.length() }),
    ...extras(Hq),
  }).forwardOnly();
}

function hiding(draw: Draw, { B, Sq, Sk, Hq, Hkv }: Lengths, isPrepared: boolean): Options {
  const planes = (): number[] => [draw.pick([1, B]), draw.pick([1, Hkv, Hq])];
  const causal = draw.chance(0.5);
  const tiles = [Sq, Sk].map((length) => Math.ceil(length / 128));
  const blocks = draw.chance(0.15)
    ? { blockMask: draw.tensor([...planes(), ...tiles], draw.pick(['bool', 'u32'])) }
    : {};
  if (!isPrepared && draw.chance(0.3)) {
    return {
      causal,
      ...blocks,
      ...draw.some({ windowSize: draw.pick([draw.length(), [draw.length(), draw.length()]]) }),
    };
  }
  if (Sq === Sk && draw.chance(0.6)) {
    const mask = anyMask(draw, Sk);
    const narrowing = { ...blocks, ...(draw.chance(0.2) && { windowSize: draw.length() }) };
    return isPrepared
      ? { mask: call(ops.prepareMask, mask, { context: CONTEXT, ...narrowing }) }
      : { mask, ...narrowing };
  }
  const mask = anyRecords(draw, planes(), Sq, Sk, causal);
  if (!isPrepared) return { mask, causal, ...blocks };
  return { mask: call(ops.prepareMask, mask, { causal, queryLength: Sq, ...blocks }) };
}

/** `q`, `k`, `v`, a cotangent of the result, and the options. */
function argumentsOf(draw: Draw, isPrepared = draw.chance(0.1)): [PlannedTensor[], PlannedTensor, Options] {
  const { dtype, D, Dv, extras } = formOf(draw);
  const isDecoding = draw.isWide && draw.chance(0.15);
  const [B, Hkv, Sq] = [draw.length(2), draw.integer(1, 2), draw.length(isDecoding ? 4 : 260)];
  const Sk = isDecoding ? draw.integer(512, 1400) : draw.pick([Sq, Sq, draw.length(260)]);
  const Hq = Hkv * draw.integer(1, 3);
  const shapes = [
    [B, Sq, Hq, D],
    [B, Sk, Hkv, D],
    [B, Sk, Hkv, Dv],
    [B, Sq, Hq, Dv],
  ];
  const [q, k, v, dOut] = shapes.map((shape) => draw.tensor(shape, dtype));
  const lengths = { B, Sq, Sk, Hq, Hkv };
  const options = { ...hiding(draw, lengths, isPrepared), ...modelOptions(draw, lengths, dtype, isPrepared) };
  return [[q, k, v], dOut, { ...options, ...extras(Hq) }];
}

/** The backward, given what the forward made. */
function flashmaskBackward(tensors: object, results: { out: Tensor; lse: Tensor }, options: Options): unknown {
  return ops.flashmaskBackward({ ...tensors, ...results } as ops.BackwardInputs<FloatDType>, options);
}

export const fuzzCalls: FuzzCalls = {
  flashmaskAttention(draw): PlannedCall {
    const [operands, , options] = argumentsOf(draw);
    return call(ops.flashmaskAttention, ...operands, { ...options, ...draw.some({ returnLse: true }) });
  },
  flashmaskForward(draw): PlannedCall {
    if (draw.isWide && draw.chance(0.3)) return pagedCall(draw);
    const [operands, , options] = argumentsOf(draw);
    return call(ops.flashmaskForward, ...operands, options);
  },
  flashmaskBackward(draw): PlannedCall {
    const [[q, k, v], dOut, options] = argumentsOf(draw);
    const out = draw.some({ dq: draw.tensor(q.shape, q.dtype), dk: draw.tensor(k.shape, 'f32') });
    const results = call(ops.flashmaskForward, q, k, v, options);
    return call(flashmaskBackward, { q, k, v, dOut }, results, { ...options, ...draw.some({ out }) }).forwardOnly();
  },
  prepareMask(draw): PlannedCall {
    const [operands, , options] = argumentsOf(draw, true);
    return call(ops.flashmaskAttention, ...operands, options);
  },
};
