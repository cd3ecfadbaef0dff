// The most that a WGSL kernel gets from the GPU's memory, and from its multiply-add units.
import { add } from '@wgops/core';
import { defineShader, dispatch, reads, wgsl, writes } from '@wgops/core/kernel';
import { integers, relativeError } from '@wgops/testing';
import { randomTensor, readVectors } from '../data.js';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { K, M, range } from '../harness/numbers.js';
import { type Call, ourCall } from './operator.js';

/** The sum of two f32 tensors that are far larger than any cache. */
async function openSum({ context, scope }: Bench, size: number): Promise<Call> {
  const [a, b] = scope.add(await Promise.all([0, 1].map((seed) => randomTensor(context, [size], 'f32', seed))));
  const run = (): typeof a => add(a, b);
  const error = async (): Promise<number> => {
    const places = integers(K, 0, 0, size - 1);
    const [left, right, actual] = await Promise.all([a, b, scope.run(run)].map((x) => readVectors(x, places, 1)));
    return relativeError(
      actual,
      Array.from(left, (value, at) => value + right[at]),
    );
  };
  return { run, error, figures: { bytes: 3 * a.byteLength } };
}

const THREADS = 256;
/** Independent chains of `vec4f` in a thread, which hide the latency of each step. */
const CHAINS = 4;
/** Steps between two turns of the loop, whose counter would otherwise take a share of the issue slots. */
const UNROLLED = 32;
/** So near 1 that the result depends on every step. */
const [FACTOR, TERM] = [1 - 2 ** -12, 2 ** -10];

const chainShader = defineShader('multiplyAdd', () => {
  const each = (line: (chain: number) => string): string => range(CHAINS).map(line).join('\n');
  const step = each((chain) => `x${chain} = fma(x${chain}, vec4f(params.factor), vec4f(params.term));`);
  return {
    bindings: { starts: reads('vec4f'), ends: writes('vec4f') },
    uniforms: { turns: 'u32', factor: 'f32', term: 'f32' },
    threads: THREADS,
    main: wgsl`
      let first = group * ${CHAINS * THREADS}u + thread;
      ${each((chain) => `var x${chain} = starts[first + ${chain * THREADS}u];`)}
      for (var turn = 0u; turn < params.turns; turn++) {
        ${range(UNROLLED)
          .map(() => step)
          .join('\n')}
      }
      ${each((chain) => `ends[first + ${chain * THREADS}u] = x${chain};`)}`,
  };
});

/** Takes each of `size` numbers through `x = FACTOR * x + TERM`, `steps` times, in registers. */
async function openChains({ context, scope }: Bench, size: number, steps: number): Promise<Call> {
  const [starts, ends] = scope.add([await randomTensor(context, [size], 'f32', 0), context.zeros([size])]);
  const uniforms = { turns: steps / UNROLLED, factor: FACTOR, term: TERM };
  const launch = { bindings: { starts, ends }, uniforms, groups: size / (4 * CHAINS * THREADS) };
  const run = (): unknown => context.execute('multiplyAdd', () => dispatch(context, chainShader({}), launch));
  const error = async (): Promise<number> => {
    run();
    const places = integers(K, 0, 0, size - 1);
    const [before, after] = await Promise.all([starts, ends].map((x) => readVectors(x, places, 1)));
    const limit = TERM / (1 - FACTOR);
    return relativeError(
      after,
      Array.from(before, (value) => limit + (value - limit) * FACTOR ** steps),
    );
  };
  return { run, error, figures: { flops: 2 * size * steps } };
}

export function ceilingCases(quick: boolean): Case[] {
  const size = quick ? 64 * K : 64 * M;
  const steps = quick ? 2 * UNROLLED : 2 * K;
  return [
    {
      name: 'ceiling/memory',
      facts: () => ({ size }),
      sides: { wgops: ourCall((bench) => openSum(bench, size), 2 ** -24) },
    },
    {
      name: 'ceiling/multiply-add',
      facts: () => ({ size, steps }),
      sides: { wgops: ourCall((bench) => openChains(bench, size, steps), 1e-5) },
    },
  ];
}
