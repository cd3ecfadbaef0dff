// jax-js's side of `jax.ts`, which `worker.ts` serves. Its functions consume their arguments, but for `x.ref`.
import '../harness/jax.js';
import { blockUntilReady, jit, nn, numpy as np, tree, vjp } from '@jax-js/jax';
import { integers, normals, relativeError } from '@wgops/testing';
import { type Problem, pickVectors, sampleKeys, sampleRows } from '../../packages/flashmask/conformance/reference.js';
import type { Figures } from '../harness/results.js';
import type { Pace } from '../harness/timing.js';

interface Args {
  readonly dtype: 'f16' | 'f32';
  readonly length: number;
  readonly heads: number;
  readonly headSize: number;
}

const SAMPLES = 4;
/** A key's gradients need the forward pass of every row that sees it, so the keys checked are among the last. */
const LAST_KEYS = 32;

const differentiate = jit((q: np.Array, k: np.Array, v: np.Array, dOut: np.Array) => {
  const [out, pullback] = vjp(
    (...qkv: np.Array[]) => nn.dotProductAttention(qkv[0], qkv[1], qkv[2], { isCausal: true }),
    [q, k, v],
  );
  const gradients = pullback(dOut);
  pullback.dispose();
  return [out, ...gradients] as np.Array[];
});

/** By dtype, from the check. */
const steps = new Map<string, () => np.Array[]>();

/** Compiles, and gives the largest relative error of the result and the gradients. */
export async function check({ dtype, length, heads, headSize }: Args): Promise<number> {
  const shape = [1, length, heads, headSize];
  const values = [0, 1, 2, 3].map(
    (seed) => normals(length * heads * headSize, seed, { dtype }) as Float32Array<ArrayBuffer>,
  );
  const inputs = values.map((own) => np.array(own, { shape }).astype(dtype === 'f16' ? np.float16 : np.float32));
  await blockUntilReady(inputs);
  const step = (): np.Array[] => differentiate(inputs[0].ref, inputs[1].ref, inputs[2].ref, inputs[3].ref);
  steps.set(dtype, step);
  const [out, dq, dk, dv] = await Promise.all(step().map((result) => result.astype(np.float32).data()));

  const [q, k, v, dOut] = values;
  const problem: Problem = {
    ...{ batch: 1, queryLength: length, keyLength: length, queryHeads: heads, keyHeads: heads },
    ...{ headSize, valueSize: headSize, q, k, v, dOut },
    isVisible: (row, key) => key <= row,
  };
  const [rows, keys] = [1, length - LAST_KEYS].map((first) =>
    integers(SAMPLES, 0, first, length - 1).map((token) => ({ batch: 0, head: heads - 1, token })),
  );
  const errorAt = (places: typeof rows, actual: ArrayLike<number>, exact: Float64Array): number => {
    const indices = places.map(({ head, token }) => token * heads + head);
    return relativeError(pickVectors(actual, indices, headSize), exact);
  };
  const [atRows, atKeys] = [sampleRows(problem, rows), sampleKeys(problem, keys)];
  return Math.max(
    errorAt(rows, out, atRows.out),
    errorAt(rows, dq, atRows.dq),
    errorAt(keys, dk, atKeys.dk),
    errorAt(keys, dv, atKeys.dv),
  );
}

/** Its steps are few and long, so it gets its best. */
export async function time({ dtype, pace }: Args & { pace: Pace }): Promise<Figures> {
  const step = steps.get(dtype);
  if (!step) throw new Error('the process has ended since the check');
  const times: number[] = [];
  for (
    const warmUntil = performance.now() + pace.warmMs;
    times.length <= pace.rounds || performance.now() < warmUntil;
  ) {
    const start = performance.now();
    const [out, ...gradients] = step();
    // Reading any result of a program runs all of it. One number is enough to wait for.
    await out.slice(0, 0, 0, 0).astype(np.float32).data();
    times.push(performance.now() - start);
    tree.dispose(gradients);
  }
  return { step: Math.min(...times) };
}
