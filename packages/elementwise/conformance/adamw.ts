import type { FloatDType } from '@wgops/core';
import { normals, type Results, roundTo, type Trial } from '@wgops/testing';
import { type AdamWOptions, adamW } from '../src/index.js';
import { type OwnCase, type Point, parse, pointwise, ULP } from './cases.js';
import fixtures from './fixtures.json' with { type: 'json' };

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

/** One step with everything on the device, after one that is skipped. */
function mixedPrecision(dtype: FloatDType): Trial {
  const [size, shape] = [32_771, [32_771]];
  const [step, lossScale, learningRate] = [3, 1024, 0.5];
  const [weights, ms, roots] = [0, 1, 2].map((seed) => normals(size, seed));
  const vs = roots.map((root) => root * root);
  const scaled = normals(size, 3, { dtype, scale: lossScale });
  const m = Array.from(scaled, (g, at) => 0.9 * ms[at] + (0.1 * g) / lossScale);
  const v = Array.from(scaled, (g, at) => 0.999 * vs[at] + 0.001 * (g / lossScale) ** 2);
  const weight = Array.from(weights, (old, at) => {
    const direction = m[at] / (1 - 0.9 ** step) / (Math.sqrt(v[at] / (1 - 0.999 ** step)) + 1e-8);
    return old * (1 - learningRate * 0.01) - learningRate * direction;
  });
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

const OPTIONS = { learningRate: 0.05, betas: [0, 0.95], eps: 1e-4, weightDecay: 0.3 } as const;

export const adamWCases: readonly OwnCase[] = [
  { group: 'adamW', name: 'the first step', dtype: 'f32', trial: () => likePyTorch('first', 1, {}) },
  { group: 'adamW', name: 'thirty steps', dtype: 'f32', trial: () => likePyTorch('defaults', 30, {}) },
  { group: 'adamW', name: 'every option', dtype: 'f32', trial: () => likePyTorch('options', 30, OPTIONS) },
  { group: 'adamW', name: 'mixed precision', dtype: 'f16', trial: () => mixedPrecision('f16') },
];
