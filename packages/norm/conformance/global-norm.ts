import { type FloatDType, vjp } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Case, type Expected, normals, type Results, SUM_TOLERANCE, type Suite, type Trial } from '@wgops/testing';
import { call, type FuzzCalls } from '@wgops/testing/fuzz';
import { globalNorm } from '../src/index.js';
import { globalNormOperator } from '../src/kernel.js';

interface Leaf {
  readonly dtype: FloatDType;
  readonly values: ArrayLike<number>;
}

interface GlobalNormCase extends Case {
  leaves(): Leaf[];
  /** Whether to take the gradient too. */
  readonly backward: boolean;
}

const COTANGENT = -3;

function prepare({ leaves: make, backward }: GlobalNormCase): Trial {
  const leaves = make();
  const squares = leaves.map(({ values }) => Array.from(values).reduce((sum, x) => sum + x * x, 0));
  const norm = Math.sqrt(squares.reduce((a, b) => a + b));
  const expected: Record<string, Expected> = {
    norm: { values: [norm], tolerance: SUM_TOLERANCE.f32, shape: [], dtype: 'f32' },
  };
  for (const [at, { dtype, values }] of backward ? leaves.entries() : []) {
    const gradient = Array.from(values, (x) => (norm === 0 ? 0 : (COTANGENT * x) / norm));
    expected[`dx${at}`] = { values: gradient, tolerance: SUM_TOLERANCE[dtype], dtype };
  }
  return {
    expected,
    run(context): Results {
      const floats = leaves.map(({ dtype, values }) => context.tensor(Array.from(values), [values.length], dtype));
      const ids = context.tensor([7], [1], 'i32');
      if (!backward) return { norm: globalNorm({ ids, floats }) };
      const { output, pullback } = vjp((each) => globalNorm({ ids, floats: each }), [floats]);
      const [gradients] = pullback(context.tensor([COTANGENT], []));
      return { norm: output, ...Object.fromEntries(gradients.map((dx, at) => [`dx${at}`, dx])) };
    },
  };
}

/** Normal values. A scale that is a power of two keeps them exact in the dtype. */
function drawn(dtype: FloatDType, size: number, scale = 1): Leaf {
  return { dtype, values: normals(size, size, { dtype }).map((x) => x * scale) };
}

const mixed = (): Leaf[] => [drawn('f32', 40_000), drawn('bf16', 4104), drawn('f16', 1025), drawn('f32', 7)];
const single = (...values: number[]): Leaf => ({ dtype: 'f32', values });

// biome-ignore format: a table
const CASES: readonly Omit<GlobalNormCase, 'dtype'>[] = [
  { name: 'more than a launch binds',   backward: false, leaves: () => [drawn('f32', 3), ...Array.from({ length: 135 }, (_, at) => drawn('bf16', at === 70 ? 32_768 : 8 + 40 * at))] },
  { name: 'three levels of norms',      backward: false, leaves: () => [drawn('f32', 2 ** 20 + 3)] },
  { name: 'squares that overflow',      backward: true,  leaves: () => [drawn('f32', 3001, 2 ** 121), drawn('f32', 5, 2 ** 120)] },
  { name: 'squares that underflow',     backward: true,  leaves: () => [drawn('f32', 3001, 2 ** -105), single(0, 0)] },
  { name: 'large beside small',         backward: false, leaves: () => [drawn('f32', 3001, 2 ** -100), single(1e-30, 3e38, 1)] },
  { name: 'zeros',                      backward: true,  leaves: () => [single(0, -0, 0)] },
  { name: 'empty',                      backward: true,  leaves: () => [single()] },
  { name: 'an infinity',                backward: false, leaves: () => [drawn('f32', 3001), single(1, Number.NEGATIVE_INFINITY)] },
  { name: 'NaN beside an infinity',     backward: false, leaves: () => [single(Number.POSITIVE_INFINITY), single(0, Number.NaN, 2)] },
];

export const globalNormSuite: Suite<GlobalNormCase> = {
  name: 'globalNorm',
  operator: globalNormOperator,
  cases: [
    ...CASES.map((each): GlobalNormCase => ({ ...each, dtype: 'f32' })),
    ...FLOAT_DTYPES.map((dtype) => ({
      name: 'mixed dtypes and odd sizes',
      dtype,
      backward: true,
      leaves: () => [drawn(dtype, 0), ...mixed()],
    })),
  ],
  prepare,
};

export const fuzzCalls: FuzzCalls = {
  globalNorm: (draw) =>
    call(globalNorm, {
      layers: draw.list(draw.integer(1, draw.isWide ? 12 : 2), () => draw.tensor(draw.shape(), draw.float())),
    }),
};
