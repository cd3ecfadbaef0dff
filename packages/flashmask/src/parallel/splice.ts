import type { Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import {
  backendOf,
  defineShader,
  dispatch,
  type KernelCall,
  memoryOf,
  Operator,
  reads,
  type TensorSpec,
  wgsl,
  writes,
} from '@wgops/core/kernel';

/** The signature of `spliceOperator`. Lengths and offsets are in 32-bit words, whatever the dtypes. */
export type SpliceSignature = {
  /** Any number of tensors, named `0`, `1` and so on. */
  inputs: Record<string, Tensor>;
  /** The pieces end to end, and then zeros. */
  outputs: { out: Tensor };
  /** The piece to take from each input. */
  attributes: readonly { readonly start: number; readonly length: number }[];
};

/** A run of a tensor's words. */
export interface Piece {
  readonly source: Tensor;
  readonly start: number;
  readonly length: number;
}

const THREADS = 256;
const WORDS_PER_THREAD = 4;

const copyShader = /* @__PURE__ */ defineShader('splice', () => ({
  bindings: { source: reads('u32'), out: writes('u32') },
  uniforms: { start: 'u32', count: 'u32', to: 'u32' },
  threads: THREADS,
  main: wgsl`
    for (var round = 0u; round < ${WORDS_PER_THREAD}u; round++) {
      let at = (group * ${WORDS_PER_THREAD}u + round) * ${THREADS}u + thread;
      if (at < params.count) { out[params.to + at] = source[params.start + at]; }
    }`,
}));

type Copy = (call: KernelCall<SpliceSignature>, piece: Piece, to: number) => void;

function kernelOf(copy: Copy): (call: KernelCall<SpliceSignature>) => void {
  return (call) => {
    const { context, inputs, outputs, attributes: pieces } = call;
    const { byteLength } = outputs.out;
    const isPadded = 4 * pieces.reduce((words, { length }) => words + length, 0) < byteLength;
    if (isPadded) backendOf(context).zero(memoryOf(outputs.out), byteLength);
    let to = 0;
    for (const [at, { start, length }] of pieces.entries()) {
      copy(call, { source: inputs[at], start, length }, to);
      to += length;
    }
  };
}

const gpuCopy: Copy = ({ context, outputs: { out } }, { source, start, length }, to) =>
  dispatch(context, copyShader(undefined), {
    bindings: { source, out },
    uniforms: { start, count: length, to },
    groups: Math.ceil(length / (THREADS * WORDS_PER_THREAD)),
    movedBytes: 8 * length,
  });

const cpuCopy: Copy = ({ outputs: { out } }, { source, start, length }, to) =>
  memoryOf<Uint32Array>(out).set(memoryOf<Uint32Array>(source).subarray(start, start + length), to);

/** Joins pieces of tensors, bit for bit. It fills a bucket from a tree's tensors, and those again from buckets. */
export const spliceOperator: Operator<SpliceSignature> = /* @__PURE__ */ new Operator({
  name: 'splice',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, /* @__PURE__ */ kernelOf(gpuCopy), /* @__PURE__ */ kernelOf(cpuCopy)),
});

/** A tensor made of one or more pieces. */
export function splice(caller: string, pieces: readonly Piece[], out: TensorSpec): Tensor {
  const inputs = Object.fromEntries(pieces.map(({ source }, at) => [at, source]));
  const attributes = pieces.map(({ start, length }) => ({ start, length }));
  const { context } = pieces[0].source;
  return spliceOperator.run(context, { caller, dtype: out.dtype, inputs, outputs: { out }, attributes }).out;
}
