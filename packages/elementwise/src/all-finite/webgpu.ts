// A float is infinite or NaN if its exponent is all ones. That is a test on words, so one shader serves every dtype.
import type { FloatDType, Tensor } from '@wgops/core';
import { isHalf, unroll } from '@wgops/core/internal';
import { type Binding, defineShader, dispatch, reads, type UniformType, wgsl, writes } from '@wgops/core/kernel';

/** Tensors in one launch. With the answer, they take the eight storage buffers that WebGPU guarantees. */
const TENSORS = 7;
const THREADS = 128;
const WORDS_PER_THREAD = 8;

/** The bits of a word that are exponents. */
const EXPONENTS: Readonly<Record<FloatDType, number>> = { f32: 0x7f800000, f16: 0x7c007c00, bf16: 0x7f807f80 };

function slotNames(at: number): { tensor: string; words: string; exponents: string; lastExponents: string } {
  return { tensor: `x${at}`, words: `words${at}`, exponents: `exponents${at}`, lastExponents: `lastExponents${at}` };
}

const SLOTS = /* @__PURE__ */ Array.from({ length: TENSORS }, (_, at) => slotNames(at));

const setTrue = /* @__PURE__ */ defineShader('allFinite: setTrue', () => ({
  bindings: { answer: writes('u32') },
  uniforms: {},
  threads: 1,
  main: 'answer[0] = 1u;',
}));

const clearUnlessFinite = /* @__PURE__ */ defineShader('allFinite: clearUnlessFinite', () => ({
  bindings: {
    ...Object.fromEntries(SLOTS.map(({ tensor }) => [tensor, reads('u32')])),
    answer: writes('atomic<u32>'),
  } as Record<string, Binding>,
  uniforms: Object.fromEntries<UniformType>(
    SLOTS.flatMap(({ tensor: _, ...names }) => Object.values(names).map((name) => [name, 'u32'] as const)),
  ),
  threads: THREADS,
  declarations: wgsl`
    // Adding 1 to an exponent that is all ones carries into the sign.
    fn carries(word: u32, exponents: u32) -> u32 {
      return ((word & exponents) + (exponents & ~(exponents << 1u))) & ~exponents;
    }`,
  main: wgsl`
    let first = group * ${THREADS * WORDS_PER_THREAD}u + thread;
    var found = 0u;
    ${SLOTS.map(
      ({ tensor, words, exponents, lastExponents }) => wgsl`
        if (first < params.${words}) {
          let last = params.${words} - 1u;
          ${unroll(WORDS_PER_THREAD, (turn) => {
            const at = `first + ${turn * THREADS}u`;
            return `found |= carries(${tensor}[min(${at}, last)], select(params.${exponents}, params.${lastExponents}, ${at} >= last));`;
          })}
        }`,
    )}
    if (found != 0u) { atomicStore(&answer[0], 0u); }`,
}));

/** Sets `answer` to whether all of `tensors` are finite. */
export function scanOnGpu(tensors: readonly Tensor[], answer: Tensor): void {
  const { context } = answer;
  dispatch(context, setTrue(undefined), { bindings: { answer }, uniforms: {}, groups: 1 });
  for (let start = 0; start < tensors.length; start += TENSORS) {
    const bindings: Record<string, Tensor> = { answer };
    const uniforms: Record<string, number> = {};
    let longest = 0;
    for (const [at, slot] of SLOTS.entries()) {
      // A slot that is left over is bound to the first tensor again, and given no words.
      const tensor = tensors[start + at] ?? tensors[start];
      const exponents = EXPONENTS[tensor.dtype as FloatDType];
      bindings[slot.tensor] = tensor;
      uniforms[slot.words] = start + at < tensors.length ? tensor.byteLength / 4 : 0;
      uniforms[slot.exponents] = exponents;
      uniforms[slot.lastExponents] = isHalf(tensor.dtype) && tensor.size % 2 === 1 ? exponents & 0xffff : exponents;
      longest = Math.max(longest, uniforms[slot.words]);
    }
    dispatch(context, clearUnlessFinite(undefined), {
      bindings,
      uniforms,
      groups: Math.ceil(longest / (THREADS * WORDS_PER_THREAD)),
    });
  }
}
