import { type Elements, loadElements } from '@wgops/core/kernel';
import { TILE_KINDS } from '@wgops/mask/kernel';
import {
  type AttentionAttributes,
  type AttentionInputs,
  biasStrides,
  dimensionsOf,
  LEAST_BIAS,
} from '../attention/signatures.js';
import { isKept, keySalt, querySalt } from '../dropout.js';
import { kindAt } from '../plan/cpu.js';
import { LIST_HEADER, MIXED, NO_EXTRAS, type PlanLayout, planeFor, type SideLayout, TILE } from '../plan/layout.js';

/** One query row of one head, with the keys that it sees. The arrays are reused, and hold `count` entries. */
export interface Row {
  readonly head: number;
  /** Its index among the rows of `q` and `out`, and among the elements of `lse`. */
  readonly index: number;
  readonly lseIndex: number;
  readonly count: number;
  /** Each visible key's index among the rows of `k` and `v`. */
  readonly keys: Uint32Array;
  /** Their places in the bias, and the soft cap's derivative at each. */
  readonly biasIndices: Uint32Array;
  readonly capSlopes: Float64Array;
  /** The softmax of their scores and the sink. */
  readonly probabilities: Float64Array;
  readonly sinkWeight: number;
  /** The lse is the sum of these. */
  readonly rowMax: number;
  readonly logSum: number;
  /** What dropout multiplies each weight by. */
  readonly keep: Float64Array;
}

/** The dot product of two rows of `width` elements. */
export function dot(a: Elements, rowA: number, b: Elements, rowB: number, width: number): number {
  let sum = 0;
  for (let at = 0, i = rowA * width, j = rowB * width; at < width; at++) sum += a[i + at] * b[j + at];
  return sum;
}

/** Adds `factor` times a row of `from` to a row of `to`. */
export function addRow(
  to: Float64Array,
  rowTo: number,
  factor: number,
  from: Elements,
  rowFrom: number,
  width: number,
): void {
  for (let at = 0, i = rowTo * width, j = rowFrom * width; at < width; at++) to[i + at] += factor * from[j + at];
}

/** Calls `visit` with each key that `query` sees in a slice of the plan. Skipped tiles cost nothing. */
function forEachKey(
  plan: Elements,
  layout: PlanLayout,
  slice: number,
  query: number,
  visit: (key: number) => void,
): void {
  const { tiles, slots, lists } = layout.query;
  const rowTile = Math.floor(query / TILE);
  const list = lists + (slice * tiles + rowTile) * (LIST_HEADER + slots);
  const plane = plan[list + 1];
  const bounds = plan.subarray(layout.bounds);
  const hides = (at: number): boolean => plan[at] <= query && query < plan[at + 1];
  for (let slot = 0; slot < slots; slot++) {
    const run = plan[list + LIST_HEADER + slot];
    if ((run & 3) === TILE_KINDS.skipped) continue;
    const end = slot + 1 < slots ? plan[list + LIST_HEADER + slot + 1] >> 2 : layout.key.tiles;
    for (let tile = run >> 2; tile < end; tile++) {
      const kind = (run & 3) === MIXED ? kindAt(bounds, layout, plane, rowTile, tile) : run & 3;
      if (kind === TILE_KINDS.skipped) continue;
      for (let key = tile * TILE; key < Math.min((tile + 1) * TILE, layout.key.length); key++) {
        const record = 4 * (plane * layout.key.length + key);
        if (kind === TILE_KINDS.unmasked || !(hides(record) || hides(record + 2))) visit(key);
      }
    }
  }
}

/** Turns scores into their probabilities, in place. With no logit above −∞, all are 0. */
function softmax(scores: Float64Array, sink: number): Pick<Row, 'sinkWeight' | 'rowMax' | 'logSum'> {
  const rowMax = scores.reduce((most, score) => Math.max(most, score), sink);
  if (rowMax === Number.NEGATIVE_INFINITY) {
    scores.fill(0);
    return { sinkWeight: 0, rowMax, logSum: 0 };
  }
  // A sink of +∞ takes all the weight, where its difference from itself would be NaN.
  const sinkTerm = sink === rowMax ? 1 : Math.exp(sink - rowMax);
  let sum = sinkTerm;
  for (let at = 0; at < scores.length; at++) {
    scores[at] = Math.exp(scores[at] - rowMax);
    sum += scores[at];
  }
  for (let at = 0; at < scores.length; at++) scores[at] /= sum;
  return { sinkWeight: sinkTerm / sum, rowMax, logSum: Math.log(sum) };
}

/** Calls `visit` for every query row of every head, with its softmax. Memory is one row's worth. */
export function forEachRow(inputs: AttentionInputs, attributes: AttentionAttributes, visit: (row: Row) => void): void {
  const { batch, queryLength, keyLength, queryHeads, keyHeads, headSize } = dimensionsOf(
    inputs,
    attributes.layout.key.length,
  );
  const { layout, scale, softcap, dropout } = attributes;
  const { slopes, slopeStride, lengths, pages, pageShift } = layout.extras ?? NO_EXTRAS;
  const [q, k, plan] = [inputs.q, inputs.k, inputs.plan].map(loadElements);
  const sinks = inputs.sink && loadElements(inputs.sink);
  const positionOf = ({ positions }: SideLayout, at: number): number => (positions ? plan[positions + at] : at);
  const floats = new Float32Array(plan.buffer, plan.byteOffset, plan.length);
  const bias = inputs.bias && loadElements(inputs.bias);
  const strides = inputs.bias ? biasStrides(inputs.bias) : [0, 0, 0];
  const stored = (token: number): number =>
    pages ? (plan[pages + (token >> pageShift)] << pageShift) + (token % (1 << pageShift)) : token;
  const [keys, biasIndices] = [new Uint32Array(keyLength), new Uint32Array(keyLength)];
  const [scores, capSlopes] = [new Float64Array(keyLength), new Float64Array(keyLength)];
  const keep = new Float64Array(keyLength).fill(1);
  for (let lseIndex = 0; lseIndex < batch * queryHeads * queryLength; lseIndex++) {
    const query = lseIndex % queryLength;
    const head = Math.floor(lseIndex / queryLength) % queryHeads;
    const item = Math.floor(lseIndex / queryLength / queryHeads);
    const index = (item * queryLength + query) * queryHeads + head;
    const keyHead = Math.floor(head / (queryHeads / keyHeads));
    const salt = dropout ? querySalt(dropout, item, head, positionOf(layout.query, query)) : 0;
    const slope = slopes && floats[slopes + item * slopeStride + head];
    const shift = layout.query.positions ? 0 : (lengths ? plan[lengths + item] : keyLength) - queryLength;
    const biasRow = item * strides[0] + head * strides[1] + query * strides[2];
    let count = 0;
    forEachKey(plan, layout, planeFor([layout.batch, layout.heads], item, head, queryHeads), query, (key) => {
      const term = Math.max(bias?.[biasRow + key] ?? 0, LEAST_BIAS);
      if (bias?.[biasRow + key] === Number.NEGATIVE_INFINITY) return;
      keys[count] = stored(item * keyLength + key) * keyHeads + keyHead;
      biasIndices[count] = biasRow + key;
      const score = scale * dot(q, index, k, keys[count], headSize);
      const tanh = softcap ? Math.tanh(score / softcap) : 0;
      const distance = (positionOf(layout.query, query) | 0) + shift - (positionOf(layout.key, key) | 0);
      scores[count] = (softcap ? softcap * tanh : score) - slope * Math.abs(distance) + term;
      capSlopes[count] = 1 - tanh * tanh;
      if (dropout)
        keep[count] = isKept(dropout, salt, keySalt(dropout, positionOf(layout.key, key))) ? dropout.keepScale : 0;
      count++;
    });
    const end = softmax(scores.subarray(0, count), sinks?.[head] ?? Number.NEGATIVE_INFINITY);
    visit({ head, index, lseIndex, count, keys, biasIndices, capSlopes, probabilities: scores, keep, ...end });
  }
}
