// Sampled rows and keys against float64. Only what they depend on is read back, as a small problem of its own.
import type { FloatDType, Tensor } from '@wgops/core';
import { integers, relativeError } from '@wgops/testing';
import { problemOf } from '../../packages/flashmask/conformance/case.js';
import {
  type ByElement,
  keyIndex,
  lseIndex,
  type Place,
  type Problem,
  queryIndex,
  type Sizes,
  sampleKeys,
  sampleRows,
  TOLERANCE,
} from '../../packages/flashmask/conformance/reference.js';
import { readVectors } from '../data.js';
import { K, range } from '../harness/numbers.js';
import type { Layer, Results, Spec, Workload } from './workload.js';

/** Rows, and keys, that are checked in a plane. With grouped heads a token costs a group's worth, and counts as that. */
const SAMPLES = 4;
/** A gradient can cancel to nothing, as in a row that sees one key. It is then compared with elements this large. */
const LEAST_ELEMENT = 1e-3;
/** The last plane is always checked. A long one takes a second, so only short sequences have the first checked too. */
const TWO_PLANES_UP_TO = 8 * K;

/** One batch item and key head, with its group of query heads. */
interface Plane {
  readonly workload: Workload;
  readonly batch: number;
  readonly keyHead: number;
  isVisible(row: number, key: number): boolean;
}

/** Some rows and keys of a plane, numbered from zero, and readers of the same part of other tensors. */
interface Excerpt {
  readonly problem: Problem;
  atRows(tensor: Tensor<FloatDType>): Promise<Float32Array>;
  atKeys(tensor: Tensor<FloatDType>): Promise<Float32Array>;
  /** The rows in the order of `q`, and of `lse`. */
  readonly places: readonly Place[];
  lseAt(lse: Tensor<'f32'>, places: readonly Place[]): Promise<Float32Array>;
}

type Comparison = readonly [name: string, actual: Float32Array, exact: Float64Array];

function sizesOf({ mask: { queryLength, keyLength }, batch, queryHeads, keyHeads, headSize }: Spec): Sizes {
  return { batch, queryLength, keyLength, queryHeads, keyHeads, headSize, valueSize: headSize };
}

/** Dropout's pattern depends on no size, so that of a one-token case serves. */
function keepFactorOf({ dtype, dropout, seed = 0 }: Spec): ByElement<number> | undefined {
  if (!dropout) return undefined;
  return problemOf({ name: 'dropout', dtype, queryLength: 1, dropout: { dropout, seed } }).keepFactor;
}

function planeOf(workload: Workload, batch: number, keyHead: number): Plane {
  const { mask } = workload.spec;
  // `mask.isVisible` checks its arguments on every call, which is too slow here.
  const hidden = mask.canonical().subarray(4 * mask.keyLength * (batch % mask.batch));
  const hides = (at: number, row: number): boolean => hidden[at] <= row && row < hidden[at + 1];
  return { workload, batch, keyHead, isVisible: (row, key) => !hides(4 * key, row) && !hides(4 * key + 2, row) };
}

async function excerptOf(plane: Plane, rows: readonly number[], keys: readonly number[]): Promise<Excerpt> {
  const { batch, keyHead } = plane;
  const { spec, inputs } = plane.workload;
  const whole = sizesOf(spec);
  const group = spec.queryHeads / spec.keyHeads;
  const places = rows.flatMap((_, token) => range(group).map((head) => ({ batch: 0, head, token })));
  const inWhole = ({ head, token }: Place): Place => ({ batch, head: keyHead * group + head, token: rows[token] });
  const rowIndices = places.map((place) => queryIndex(whole, inWhole(place)));
  const keyIndices = keys.map((token) => keyIndex(whole, { batch, head: keyHead, token }));
  const atRows: Excerpt['atRows'] = (tensor) => readVectors(tensor, rowIndices, spec.headSize);
  const atKeys: Excerpt['atKeys'] = (tensor) => readVectors(tensor, keyIndices, spec.headSize);
  const lseAt: Excerpt['lseAt'] = (lse, some) => {
    const indices = some.map((place) => lseIndex(whole, inWhole(place)));
    return readVectors(lse, indices, 1);
  };
  const [keep, { softcap, slopes }] = [keepFactorOf(spec), spec];
  const shift = whole.keyLength - whole.queryLength;
  const [q, k, v, dOut] = await Promise.all([
    atRows(inputs.q),
    atKeys(inputs.k),
    atKeys(inputs.v),
    atRows(inputs.dOut),
  ]);
  const problem: Problem = {
    ...{ ...whole, batch: 1, queryLength: rows.length, keyLength: keys.length, queryHeads: group, keyHeads: 1 },
    ...{ q, k, v, dOut, softcap },
    alibi: slopes && ((row, key, _, head) => -slopes[keyHead * group + head] * Math.abs(rows[row] + shift - keys[key])),
    isVisible: (row, key) => plane.isVisible(rows[row], keys[key]),
    keepFactor: keep && ((row, key, _, head) => keep(rows[row], keys[key], batch, keyHead * group + head)),
  };
  return { problem, atRows, atKeys, places, lseAt };
}

function tokensToCheck({ queryHeads, keyHeads }: Spec, length: number, seed: number): number[] {
  return integers(Math.ceil((SAMPLES * keyHeads) / queryHeads), seed, 0, length - 1);
}

async function compareRows(plane: Plane, { out, lse, dq }: Results, seed: number): Promise<Comparison[]> {
  const { mask } = plane.workload.spec;
  const rows = tokensToCheck(plane.workload.spec, mask.queryLength, seed);
  const keys = range(mask.keyLength).filter((key) => rows.some((row) => plane.isVisible(row, key)));
  const { problem, places, atRows, lseAt } = await excerptOf(plane, rows, keys);
  const exact = sampleRows(problem, places);
  const comparisons: Comparison[] = [
    ['out', await atRows(out), exact.out],
    ['lse', await lseAt(lse, places), exact.lse],
  ];
  return dq ? [...comparisons, ['dq', await atRows(dq), exact.dq]] : comparisons;
}

async function compareKeys(plane: Plane, results: Results, seed: number): Promise<Comparison[]> {
  if (!results.dk || !results.dv) return [];
  const { mask } = plane.workload.spec;
  const keys = tokensToCheck(plane.workload.spec, mask.keyLength, seed);
  const rows = range(mask.queryLength).filter((row) => keys.some((key) => plane.isVisible(row, key)));
  const { problem, places, atRows, atKeys, lseAt } = await excerptOf(plane, rows, keys);
  const byHead = places.toSorted((a, b) => a.head - b.head);
  const [out, lse] = await Promise.all([atRows(results.out), lseAt(results.lse, byHead)]);
  const samples = keys.map((_, token) => ({ batch: 0, head: 0, token }));
  const exact = sampleKeys(problem, samples, { out, lse });
  return [
    ['dk', await atKeys(results.dk), exact.dk],
    ['dv', await atKeys(results.dv), exact.dv],
  ];
}

/** The tolerances are for unit inputs. A row with one large weight has gradients that nearly cancel. */
export function toleranceOf({ dtype, spread = 1 }: Layer): number {
  return TOLERANCE[dtype] * spread;
}

/** The largest relative error among the results: at some rows and, if there are gradients, at some keys. */
export async function errorOf(workload: Workload, results: Results): Promise<number> {
  const { batch, keyHeads, mask } = workload.spec;
  const planes = [planeOf(workload, batch - 1, keyHeads - 1)];
  if (mask.keyLength <= TWO_PLANES_UP_TO) planes.push(planeOf(workload, 0, 0));
  const comparisons: Comparison[] = [];
  for (const [seed, plane] of planes.entries()) {
    comparisons.push(...(await compareRows(plane, results, seed)));
    comparisons.push(...(await compareKeys(plane, results, planes.length + seed)));
  }
  const errors = [...new Set(comparisons.map(([result]) => result))].map((result) => {
    const parts = comparisons.filter(([other]) => other === result);
    const [actual, exact] = ([1, 2] as const).map((side) => parts.flatMap((part) => [...part[side]]));
    return relativeError(actual, exact, LEAST_ELEMENT * Math.sqrt(exact.length));
  });
  return Math.max(...errors);
}
