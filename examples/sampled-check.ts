// Checks attention on a long sequence in linear time, for the demo and the playground.
import type { Tensor } from '@wgops/core';
import { integers, relativeError } from '@wgops/testing';
import {
  keyIndex,
  lseIndex,
  type Place,
  type Problem,
  pickVectors,
  queryIndex,
  sampleKeys,
  sampleRows,
} from '../packages/flashmask/conformance/reference.js';

export { TOLERANCE } from '../packages/flashmask/conformance/reference.js';

/** The results of attention in both directions. */
export type Results = Readonly<Record<'out' | 'lse' | 'dq' | 'dk' | 'dv', Tensor>>;

/** Rows, and keys, that are checked. */
export const SAMPLES = 32;

/** Where all values are equal, `dq` and `dk` cancel to nothing. They are then compared with elements this large. */
const LEAST_ELEMENT = 0.01;

function places(tokens: number, heads: number): Place[] {
  return integers(SAMPLES, heads, 0, tokens - 1).map((token, at) => ({ batch: 0, head: at % heads, token }));
}

/** The relative error of each result, at sampled rows and keys, against a direct computation in float64. */
export async function sampledErrors(
  { length, ...layer }: Readonly<Record<'length' | 'queryHeads' | 'keyHeads' | 'headSize', number>>,
  [q, k, v, dOut]: readonly Float32Array[],
  isVisible: (row: number, key: number) => boolean,
  results: Results,
): Promise<Record<string, number>> {
  const { headSize } = layer;
  const problem: Problem = {
    ...{ ...layer, batch: 1, queryLength: length, keyLength: length, valueSize: headSize },
    ...{ q, k, v, dOut, isVisible },
  };
  const [out, lse, dq, dk, dv] = await Promise.all(
    [results.out, results.lse, results.dq, results.dk, results.dv].map((tensor) => tensor.read()),
  );
  const [rows, keys] = [layer.queryHeads, layer.keyHeads].map((heads) => places(length, heads));
  const exact = { ...sampleRows(problem, rows), ...sampleKeys(problem, keys, { out, lse }) };
  const atRows = rows.map((row) => queryIndex(problem, row));
  const atKeys = keys.map((key) => keyIndex(problem, key));
  const sampled = {
    out: pickVectors(out, atRows, headSize),
    lse: rows.map((row) => lse[lseIndex(problem, row)]),
    dq: pickVectors(dq, atRows, headSize),
    dk: pickVectors(dk, atKeys, headSize),
    dv: pickVectors(dv, atKeys, headSize),
  };
  const errors = Object.entries(sampled).map(([name, values]) => {
    const floor = LEAST_ELEMENT * Math.sqrt(values.length);
    return [name, relativeError(values, exact[name as keyof typeof exact], floor)];
  });
  return Object.fromEntries(errors);
}
