import { type FloatDType, mapTensors, type Tensor, tensorsOf } from '@wgops/core';
import { normals, type Results, roundTo, type Suite, type Trial } from '@wgops/testing';
import { type AdamWOptions, adamW } from '../src/index.js';
import { adamWOperator } from '../src/kernel.js';
import { type OwnCase, type Point, parse, pointwise, ULP } from './cases.js';
import fixtures from './fixtures.json' with { type: 'json' };

const [STEP, LEARNING_RATE] = [3, 0.5];

/** The run that make-fixtures.py gives to `torch.optim.AdamW`. */
function likePyTorch(name: keyof typeof fixtures.adamW, steps: number, options: Omit<AdamWOptions, 'step'>): Trial {
  const start = [1, -2, 0.5, 0, 3];
  const points = Object.entries(fixtures.adamW[name]).flatMap(([tensor, text]) =>
    // Each step rounds a few times.
    parse(text).map(
      (value, index): Point => ({ tensor, index, at: `${index}`, value, tolerance: (8 + 2 * steps) * ULP }),
    ),
  );
  return pointwise(points, (context) => {
    const [weight, m, v] = [context.tensor(start, [5]), context.zeros([5]), context.zeros([5])];
    for (let step = 1; step <= steps; step++) {
      const gradient = start.map((_, at) => Math.sin(step + 3 * at) / 100 ** at);
      adamW(weight, context.tensor(gradient, [5]), { m, v }, { step, ...options });
    }
    return { weight, m, v };
  });
}

/** One step in float64, with the default betas, eps and decay. */
function stepOf(
  weights: Float32Array,
  gradients: ArrayLike<number>,
  ms: Float32Array,
  vs: Float32Array,
): Record<'weight' | 'm' | 'v', number[]> {
  const m = Array.from(gradients, (g, at) => 0.9 * ms[at] + 0.1 * g);
  const v = Array.from(gradients, (g, at) => 0.999 * vs[at] + 0.001 * g ** 2);
  const weight = Array.from(weights, (old, at) => {
    const direction = m[at] / (1 - 0.9 ** STEP) / (Math.sqrt(v[at] / (1 - 0.999 ** STEP)) + 1e-8);
    return old * (1 - LEARNING_RATE * 0.01) - LEARNING_RATE * direction;
  });
  return { weight, m, v };
}

/** One step with everything on the device, after one that is skipped. */
function mixedPrecision(dtype: FloatDType): Trial {
  const [size, shape] = [32_771, [32_771]];
  const [step, lossScale, learningRate] = [STEP, 1024, LEARNING_RATE];
  const [weights, ms, roots] = [0, 1, 2].map((seed) => normals(size, seed));
  const vs = roots.map((root) => root * root);
  const scaled = normals(size, 3, { dtype, scale: lossScale });
  const { weight, m, v } = stepOf(
    weights,
    scaled.map((g) => g / lossScale),
    ms,
    vs,
  );
  return {
    expected: {
      weight: { values: weight, tolerance: 8 * ULP },
      m: { values: m, tolerance: 2 * ULP },
      v: { values: v, tolerance: 2 * ULP },
      copy: { values: weight, tolerance: dtype === 'f16' ? 2 ** -11 : 2 ** -8, dtype },
      copyWhenSkipped: { values: weights.map((old) => roundTo(dtype, old)), dtype },
    },
    run(context): Results {
      const [weight, m, v] = [weights, ms, vs].map((values) => context.tensor(values, shape));
      const shared = {
        step: context.tensor([step], [], 'i32'),
        lossScale: context.tensor([lossScale], [1]),
        learningRate,
      };
      const [copyWhenSkipped, copy] = [scaled.map(() => Number.NaN), scaled].map((values, applies) => {
        const [onlyIf, copyTo] = [context.tensor([applies], [], 'bool'), context.zeros(shape, dtype)];
        adamW(weight, context.tensor(values, shape, dtype), { m, v }, { ...shared, onlyIf, copyTo });
        return copyTo;
      });
      return { weight, m, v, copy, copyWhenSkipped };
    },
  };
}

async function joined(tree: unknown): Promise<number[]> {
  return (await Promise.all(tensorsOf(tree).map((tensor) => tensor.read()))).flatMap((values) => [...values]);
}

/** make-fixtures.py's `clipped_tree`, under a loss scale. Steps whose norm is not finite come between, and do nothing. */
function clippedLikePyTorch(): Trial {
  const answers = Object.entries(fixtures.adamW.clipped);
  return {
    expected: Object.fromEntries(answers.map(([name, text]) => [name, { values: parse(text), tolerance: 8 * ULP }])),
    async run(context): Promise<Results> {
      const treeOf = (values: number[]): { layers: Tensor<'f32'>[]; bias: Tensor<'f32'> } => ({
        layers: [context.tensor(values.slice(0, 3), [3]), context.tensor(values.slice(3, 5), [1, 2])],
        bias: context.tensor(values.slice(5), []),
      });
      const weights = treeOf([1, -2, 0.5, 0.25, 3, -1]);
      const [m, v] = [0, 1].map(() => mapTensors(weights, ({ shape }) => context.zeros(shape)));
      const weightDecay = (_: Tensor, path: string): number => (path === 'weights.bias' ? 0 : 0.1);
      const shared = { learningRate: 0.05, weightDecay, lossScale: 64, onlyIf: context.tensor([true], [], 'bool') };
      for (const [step, size] of [
        [1, 0.1],
        [2, Number.NaN],
        [2, 40],
        [3, Number.POSITIVE_INFINITY],
        [3, 0.3],
      ]) {
        const gradient = Array.from({ length: 6 }, (_, at) => 64 * size * Math.sin(step + at));
        const clip = { norm: context.tensor([Math.hypot(...gradient)], []), max: 1.5 };
        adamW(weights, treeOf(gradient), { m, v }, { step, clip, ...shared });
      }
      const results = await Promise.all([weights, m, v].map(joined));
      return { weight: results[0], m: results[1], v: results[2] };
    },
  };
}

/** Enough weights to fill a launch of each size on CUDA, and some that 16-byte vectors do not divide. */
const SIZES = [32_772, 0, 1029, 1, ...Array.from({ length: 31 }, (_, at) => 4 + 68 * at)];

/** One gradient is f32, and so needs a shader of its own. Each of the others is also its weight's `copyTo`. */
function manyWeights(): Trial {
  const [weights, ms, roots] = [0, 100, 200].map((seed) => SIZES.map((size, at) => normals(size, seed + at)));
  const vs = roots.map((root) => root.map((value) => value * value));
  const gradients = SIZES.map((size, at) => normals(size, 300 + at, { dtype: 'bf16' }));
  const answers = SIZES.flatMap((_, at) => {
    const { weight, m, v } = stepOf(weights[at], gradients[at], ms[at], vs[at]);
    return [
      [`weight ${at}`, { values: weight, tolerance: 8 * ULP }],
      [`m ${at}`, { values: m, tolerance: 2 * ULP }],
      [`v ${at}`, { values: v, tolerance: 2 * ULP }],
      [`copy ${at}`, { values: weight, tolerance: 2 ** -8 }],
    ];
  });
  return {
    expected: Object.fromEntries(answers),
    run(context): Results {
      const [weight, m, v] = [weights, ms, vs].map((list) => list.map((x) => context.tensor(x, [x.length])));
      const copy = gradients.map((x) => context.tensor(x, [x.length], 'bf16'));
      const gradient = [...copy.slice(0, 3), context.tensor(gradients[3], [1]), ...copy.slice(4)];
      adamW(weight, gradient, { m, v }, { step: STEP, learningRate: LEARNING_RATE, copyTo: copy });
      const lists = Object.entries({ weight, m, v, copy });
      return Object.fromEntries(lists.flatMap(([name, list]) => list.map((tensor, at) => [`${name} ${at}`, tensor])));
    },
  };
}

const OPTIONS = { learningRate: 0.05, betas: [0, 0.95], eps: 1e-4, weightDecay: 0.3 } as const;

export const adamWSuite: Suite<OwnCase> = {
  name: 'adamW',
  operator: adamWOperator,
  cases: [
    { name: 'the first step', dtype: 'f32', trial: () => likePyTorch('first', 1, {}) },
    { name: 'thirty steps', dtype: 'f32', trial: () => likePyTorch('defaults', 30, {}) },
    { name: 'every option', dtype: 'f32', trial: () => likePyTorch('options', 30, OPTIONS) },
    { name: 'mixed precision in f16', dtype: 'f32', trial: () => mixedPrecision('f16') },
    { name: 'a clipped tree', dtype: 'f32', trial: clippedLikePyTorch },
    { name: 'many weights in bf16', dtype: 'f32', trial: manyWeights },
  ],
  prepare: ({ trial }) => trial(),
};
