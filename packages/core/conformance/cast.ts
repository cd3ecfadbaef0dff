import { cast, type DType } from '@wgops/core';
import { castOperator } from '@wgops/core/kernel';
import { type Case, roundTo, type Suite, type Trial } from '@wgops/testing';
import fixtures from './fixtures.json' with { type: 'json' };

type Half = 'f16' | 'bf16';

interface CastCase extends Case {
  readonly to: DType;
  /** The input's values and what they become. A function, because some lists are long. */
  readonly table: () => readonly [input: ArrayLike<number>, output: ArrayLike<number>];
}

const DTYPES: readonly DType[] = ['f32', 'f16', 'bf16', 'i32', 'u32', 'bool'];
const HALVES: readonly Half[] = ['f16', 'bf16'];
const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

/** The value of a half's bits, by the formula of IEEE 754. */
function halfValue(dtype: Half, bits: number): number {
  const [fractionBits, bias] = dtype === 'f16' ? [10, 15] : [7, 127];
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const exponent = (bits & 0x7fff) >> fractionBits;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent > 2 * bias) return fraction ? NAN : sign * INF;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - bias);
}

function everyValue(dtype: Half): Float32Array {
  return Float32Array.from({ length: 2 ** 16 }, (_, bits) => halfValue(dtype, bits));
}

/** The point halfway between each two neighbouring halves, with the f32 on either side of it. */
function everyTie(dtype: Half): Float32Array {
  const ties = everyValue(dtype).map((value, bits) => (value + halfValue(dtype, bits + 1)) / 2);
  const words = new Uint32Array(ties.filter(Number.isFinite).buffer);
  return new Float32Array(Uint32Array.from([...words].flatMap((word) => [word - 1, word, word + 1])).buffer);
}

function rounded(input: Float32Array, to: Half): readonly [Float32Array, Float32Array] {
  return [input, input.map((value) => roundTo(to, value))];
}

function listed(name: string, dtype: DType, to: DType, input: number[], output: number[]): CastCase {
  return { name, dtype, to, table: () => [input, output] };
}

const pairs = DTYPES.flatMap((dtype) =>
  DTYPES.map((to) => {
    const input = dtype === 'bool' ? [0, 1, 1, 0, 1] : [0, 1, 7, 96, 255];
    return listed(`small numbers to ${to}`, dtype, to, input, to === 'bool' ? input.map(Math.sign) : input);
  }),
);

const halves = HALVES.flatMap((half): CastCase[] => [
  { name: 'every value to f32', dtype: half, to: 'f32', table: () => [everyValue(half), everyValue(half)] },
  ...HALVES.map((to) => ({
    name: `every value to ${to}`,
    dtype: half,
    to,
    table: () => rounded(everyValue(half), to),
  })),
  { name: `every tie of ${half}`, dtype: 'f32', to: half, table: () => rounded(everyTie(half), half) },
  listed(
    `ties, subnormals and overflow in ${half}, as in PyTorch`,
    'f32',
    half,
    [...new Float32Array(Uint32Array.from(fixtures.f32).buffer), NAN],
    [...fixtures[half].map((bits) => halfValue(half, bits)), NAN],
  ),
]);

const FLOATS = [1.9, -1.9, -0.5, 2 ** 31 - 128, 2 ** 31, -(2 ** 31), 2 ** 32 - 256, 2 ** 32, -1e30, INF, -INF, NAN];
const [MIN, MAX, UMAX] = [-(2 ** 31), 2 ** 31 - 1, 2 ** 32 - 1];

// biome-ignore format: a table
const edges = [
  listed('saturating to i32', 'f32', 'i32', FLOATS, [1, -1, 0, MAX - 127, MAX, MIN, MAX, MAX, MIN, MAX, MIN, 0]),
  listed('saturating to u32', 'f32', 'u32', FLOATS, [1, 0, 0, MAX - 127, MAX + 1, 0, UMAX - 255, UMAX, 0, UMAX, 0, 0]),
  listed('all but zero is true', 'f32', 'bool', [0, -0, 2 ** -149, -INF, NAN], [0, 0, 1, 1, 1]),
  listed('wrapping to u32', 'i32', 'u32', [-1, MIN, MAX], [UMAX, MAX + 1, MAX]),
  listed('wrapping to i32', 'u32', 'i32', [UMAX, MAX + 1, MAX], [-1, MIN, MAX]),
  listed('ties and overflow in f16', 'i32', 'f16', [2049, 2051, -65519, 65520], [2048, 2052, -65504, INF]),
  listed('empty', 'f32', 'f16', [], []),
];

/** Large enough for 16-byte loads, which leave its last three elements to narrow ones. */
const large: CastCase = {
  name: 'large and odd',
  dtype: 'f32',
  to: 'i32',
  table: () => {
    const values = Float32Array.from({ length: 2 ** 16 + 3 }, (_, at) => at);
    return [values, values];
  },
};

function prepare({ dtype, to, table }: CastCase): Trial {
  const [input, values] = table();
  const shape = [input.length];
  return {
    expected: { out: { values, shape, dtype: to } },
    run: (context) => ({ out: cast(context.tensor(input, shape, dtype), to) }),
  };
}

export const castSuite: Suite<CastCase> = {
  name: 'cast',
  operator: castOperator,
  cases: [...pairs, ...halves, ...edges, large],
  prepare,
};
