import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { argumentError, checkBoolean, checkOptions, formatShape, kernelPair, sameShape } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { cpuRotary } from './cpu.js';
import type { RotarySignature } from './signature.js';
import { frequencyTable } from './turns.js';
import { gpuRotary } from './webgpu.js';

/** The operator behind `rotary`. A rotation's transpose is the rotation back, so it is its own gradient. */
export const rotaryOperator: Operator<RotarySignature> = /* @__PURE__ */ new Operator<RotarySignature>({
  name: 'rotary',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuRotary, cpuRotary),
  gradient: {
    uses: () => [rotaryOperator],
    saves: ['positions', 'frequencies'],
    backward({ cotangents, saved: { positions, frequencies }, attributes }) {
      const x = cotangents.out as Tensor;
      const back = { ...attributes, direction: -attributes.direction };
      const call = { dtype: x.dtype, inputs: { x, positions, frequencies }, outputs: { out: x }, attributes: back };
      return { x: rotaryOperator.run(x.context, call).out };
    },
  },
});

/** Options of `rotary`. */
export interface RotaryOptions {
  /** Pair `i` of a head of `D` elements turns by `base^(−2i / D)` radians a position; 10,000 by default. */
  readonly base?: number;
  /** Pairs element `2i` with `2i + 1`, as GPT-J does. By default `i` is paired with `i + D / 2`, as in GPT-NeoX. */
  readonly interleaved?: boolean;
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
  checkOptions('rotary', options, ['base', 'interleaved', 'out']);
  const { base = 10_000, interleaved = false, out } = options;
  if (!Number.isFinite(base) || base < 1) {
    throw argumentError('INVALID_ARGUMENT', 'rotary', 'base', 'a finite number of at least 1', base);
  }
  checkBoolean('rotary', 'interleaved', interleaved);
  const call = { dtype, outputs: { out: x }, into: out === undefined ? undefined : { out } };
  rotaryOperator.check(context, { inputs: { x, positions }, ...call });
  const frequencies = frequencyTable(context, size / 2, base);
  try {
    const attributes = { interleaved, direction: 1 };
    const inputs = { x, positions, frequencies };
    return rotaryOperator.run(context, { inputs, attributes, ...call }).out as Tensor<D, R>;
  } finally {
    frequencies.dispose();
  }
}
