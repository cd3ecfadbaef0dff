import { type FloatDType, type OutOptions, type Tensor, WgopsError } from '@wgops/core';
import {
  argumentError,
  checkBoolean,
  checkList,
  checkOptions,
  formatShape,
  kernelPair,
  sameShape,
} from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { cpuRotary } from './cpu.js';
import type { RotarySignature } from './signature.js';
import { tableForBase, tableForList } from './turns.js';
import { gpuRotary } from './webgpu.js';

/** The operator behind `rotary`. A rotation's transpose is the rotation back, so it is its own gradient. */
export const rotaryOperator: Operator<RotarySignature> = /* @__PURE__ */ new Operator<RotarySignature>({
  name: 'rotary',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuRotary, cpuRotary),
  gradient: {
    uses: () => [rotaryOperator],
    saves: ['positions', 'frequencies', 'cos', 'sin'],
    backward({ cotangents, saved: { positions, frequencies, cos, sin }, wanted, attributes }) {
      if (wanted.cos || wanted.sin) {
        throw new WgopsError('NO_GRADIENT', 'rotary', 'cos and sin have no gradient: pass them through stopGradient');
      }
      const x = cotangents.out as Tensor;
      const back = { ...attributes, direction: -attributes.direction };
      const inputs = { x, positions, frequencies, cos, sin };
      const call = { dtype: x.dtype, inputs, outputs: { out: x }, attributes: back };
      return { x: rotaryOperator.run(x.context, call).out };
    },
  },
});

/** Options of `rotary`. The angles come from one of `base`, `frequencies`, and `cos` with `sin`. */
export interface RotaryOptions {
  /** Pair `i` turns by `base^(−2i / width)` radians a position; 10,000 by default. */
  readonly base?: number;
  /** The radians a position of each of the `width / 2` pairs, such as Llama 3's scaled ones. */
  readonly frequencies?: ArrayLike<number>;
  /** A table `[positions, width / 2]` of cosines, in any float dtype. A position outside it is a fault. */
  readonly cos?: Tensor<FloatDType>;
  /** The sines, in the shape and dtype of `cos`. Neither table has a gradient. */
  readonly sin?: Tensor<FloatDType>;
  /** Only this many elements at the start of each head turn, and the rest are copied. By default all turn. */
  readonly width?: number;
  /** Multiplies the cosines and sines, as YaRN's attention factor does; 1 by default. */
  readonly scale?: number;
  /** Pairs element `2i` with `2i + 1`, as GPT-J does. By default `i` is paired with `i + width / 2`, as in GPT-NeoX. */
  readonly interleaved?: boolean;
}

const OPTIONS = ['base', 'frequencies', 'cos', 'sin', 'width', 'scale', 'interleaved', 'out'];

/** Throws unless the options give the angles of `pairs` pairs in one way at most. */
function checkAngles({ context }: Tensor, pairs: number, { base, frequencies, cos, sin }: RotaryOptions): void {
  const hasTables = cos !== undefined || sin !== undefined;
  if (Number(base !== undefined) + Number(frequencies !== undefined) + Number(hasTables) > 1) {
    throw new WgopsError('INVALID_ARGUMENT', 'rotary', 'only one of base, frequencies, and cos with sin may be given');
  }
  if (base !== undefined && !(Number.isFinite(base) && base >= 1)) {
    throw argumentError('INVALID_ARGUMENT', 'rotary', 'base', 'a finite number of at least 1', base);
  }
  if (hasTables) {
    checkTensor('rotary', 'cos', cos, { dtypes: FLOAT_DTYPES, shape: ['positions', pairs], context });
    checkTensor('rotary', 'sin', sin, { dtypes: [cos.dtype], shape: cos.shape, context });
  }
  if (frequencies === undefined) return;
  checkList('rotary', 'frequencies', frequencies);
  if (frequencies.length !== pairs) {
    const expected = `${pairs}, half of the width`;
    throw argumentError('INVALID_ARGUMENT', 'rotary', 'the length of frequencies', expected, frequencies.length);
  }
  for (let at = 0; at < pairs; at++) {
    if (Number.isFinite(frequencies[at])) continue;
    throw argumentError('INVALID_ARGUMENT', 'rotary', `frequencies[${at}]`, 'a finite number', frequencies[at]);
  }
}

/** Throws unless `positions` has one for each token of `x`, or for each token of the sequences that repeat them. */
function checkPositions(x: Tensor, positions: Tensor): void {
  checkTensor('rotary', 'positions', positions, { dtypes: ['i32'], context: x.context });
  const tokens = x.shape.slice(0, -2);
  const lead = positions.shape.findIndex((length) => length !== 1);
  const own = lead < 0 ? [] : positions.shape.slice(lead);
  if (positions.shape.length <= tokens.length && sameShape(own, tokens.slice(tokens.length - own.length))) return;
  const expected = `${formatShape(tokens)}, or its last axes, for ${x}`;
  throw argumentError('INVALID_SHAPE', 'rotary', 'the shape of positions', expected, positions.shape);
}

/**
 * Rotary position embedding. `x` is `[…, S, H, D]` with an even `D`, as attention takes it, and `positions` is
 * `[…, S]`, or `[S]` for every sequence alike. Each pair of a head turns by its frequency times the token's position.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 0, 1, 0], [2, 1, 2]); // [tokens, heads, head size]
 * const positions = ctx.tensor([0, 1], [2], 'i32');
 * console.log(await rotary(x, positions).read()); // [1, 0, 0.54, 0.841]
 * ```
 */
export function rotary<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  positions: Tensor<'i32'>,
  options: RotaryOptions & OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D, R> {
  checkTensor('rotary', 'x', x, { dtypes: FLOAT_DTYPES });
  const { context, dtype, shape } = x;
  const size = shape[shape.length - 1];
  if (shape.length < 3 || size % 2 !== 0) {
    throw argumentError('INVALID_SHAPE', 'rotary', 'the shape of x', '[…, S, H, D] with an even D', shape);
  }
  checkPositions(x, positions);
  checkOptions('rotary', options, OPTIONS);
  const { base = 10_000, frequencies: list, cos, sin, width = size, scale = 1, interleaved = false, out } = options;
  if (!Number.isInteger(width) || width % 2 !== 0 || width < 0 || width > size) {
    throw argumentError('INVALID_ARGUMENT', 'rotary', 'width', `an even integer from 0 to ${size}`, width);
  }
  if (!Number.isFinite(scale)) throw argumentError('INVALID_ARGUMENT', 'rotary', 'scale', 'a finite number', scale);
  checkBoolean('rotary', 'interleaved', interleaved);
  checkAngles(x, width / 2, options);
  const call = { dtype, outputs: { out: x }, into: out === undefined ? undefined : { out } };
  rotaryOperator.check(context, { inputs: { x, positions, cos, sin }, ...call });
  const frequencies = cos ? undefined : list ? tableForList(context, list) : tableForBase(context, width / 2, base);
  try {
    const attributes = { interleaved, direction: 1, width, scale };
    const inputs = { x, positions, frequencies, cos, sin };
    return rotaryOperator.run(context, { inputs, attributes, ...call }).out as Tensor<D, R>;
  } finally {
    frequencies?.dispose();
  }
}
