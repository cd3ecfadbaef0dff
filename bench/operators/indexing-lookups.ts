// The lookups that the indexing section times, and the check of their results against float64.
import { type FloatDType, type Tensor, vjp } from '@wgops/core';
import { gather, prepareIds } from '@wgops/indexing';
import { integers, relativeError, uniformSource } from '@wgops/testing';
import { randomTensor, readVectors } from '../data.js';
import type { Bench } from '../harness/devices.js';
import type { Call } from './operator.js';

export const DISTRIBUTIONS = ['uniform', 'Zipf', 'equal'] as const;
export type Distribution = (typeof DISTRIBUTIONS)[number];

/** `count` ids pick among `length` rows of `width` elements, or with `axis` 1 among as many columns. */
export interface Table {
  readonly length: number;
  readonly count: number;
  readonly width: number;
  readonly axis: 0 | 1;
}

/** The gradient includes its sort, unless the ids are `prepared`. */
export type Pass = 'get' | 'gradient' | 'prepared';

const SAMPLES = 8;

/** Zipf's law gives the id of rank r a share in proportion to 1 / r. */
function drawIds({ length, count }: Table, distribution: Distribution): number[] {
  if (distribution === 'uniform') return integers(count, 1, 0, length - 1);
  if (distribution === 'equal') return new Array(count).fill(0);
  let total = 0;
  const upTo = Float64Array.from({ length }, (_, id) => (total += 1 / (id + 1)));
  const next = uniformSource(1);
  return Array.from({ length: count }, () => {
    const target = total * next();
    let [low, high] = [0, length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = upTo[middle] < target ? [middle + 1, high] : [low, middle];
    }
    return low;
  });
}

export async function lookupCall(
  { context, scope }: Bench,
  table: Table,
  distribution: Distribution,
  pass: Pass,
): Promise<Call> {
  const { length, count, width, axis } = table;
  const random = (rows: number, seed: number): Promise<Tensor<FloatDType>> =>
    randomTensor(context, axis === 0 ? [rows, width] : [width, rows], 'f32', seed);
  const [x, cotangent] = scope.add(await Promise.all([random(length, 0), random(count, 1)]));
  /** Where element `lane` of row or column `at` is, in a tensor that has `rows` of those. */
  const offset = (rows: number, at: number, lane: number): number =>
    axis === 0 ? at * width + lane : lane * rows + at;
  const lanes = integers(SAMPLES, 2, 0, width - 1);
  const sample = (run: () => Tensor<FloatDType>, offsets: number[]): Promise<Float32Array> => {
    const result = context.scope(run);
    return readVectors(result, offsets, 1).finally(() => result.dispose());
  };

  const ids = drawIds(table, distribution);
  const positions = integers(SAMPLES, 3, 0, count - 1).with(0, count - 1);
  const tensor = scope.run(() => context.tensor(ids, [count], 'i32'));
  if (pass === 'get') {
    const run = (): Tensor<FloatDType> => gather(x, tensor, { axis });
    const outputs = positions.map((position, at) => offset(count, position, lanes[at]));
    const sources = positions.map((position, at) => offset(length, ids[position], lanes[at]));
    return { run, error: async () => relativeError(await sample(run, outputs), await readVectors(x, sources, 1)) };
  }

  const index = pass === 'prepared' ? scope.run(() => prepareIds(tensor, length)) : tensor;
  const { pullback } = scope.run(() => vjp((own: typeof x) => gather(own, index, { axis }), [x]));
  const run = (): Tensor<FloatDType> => pullback(cotangent)[0];
  const error = async (): Promise<number> => {
    // The most frequent id, the last, and some that are drawn as the ids were.
    const keys = [...new Set([0, length - 1, ...positions.slice(2).map((position) => ids[position])])];
    const runs = keys.map((key, at) => ids.flatMap((id, own) => (id === key ? offset(count, own, lanes[at]) : [])));
    const terms = await Promise.all(runs.map((offsets) => readVectors(cotangent, offsets, 1)));
    const sums = terms.map((own) => own.reduce((sum, term) => sum + term, 0));
    const actual = await sample(
      run,
      keys.map((key, at) => offset(length, key, lanes[at])),
    );
    // Unit normal terms that cancel are judged by their own size.
    return relativeError(actual, sums, Math.sqrt(runs.flat().length));
  };
  return { run, error };
}
