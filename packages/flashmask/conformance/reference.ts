// Attention and its gradients straight from their definitions, in float64, with no tiles and no running maximum.

/** The lengths of a call's axes. */
export interface Sizes {
  readonly batch: number;
  readonly queryLength: number;
  readonly keyLength: number;
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly valueSize: number;
  /** How many keys of each item exist, if not all do. */
  readonly keyLengths?: readonly number[];
}

/** A function of one element of the score matrices. `head` is a query head. */
export type ByElement<T> = (row: number, key: number, batch: number, head: number) => T;

/** One call, on the host. The arrays have the layouts of the tensors. */
export interface Problem extends Sizes {
  readonly q: ArrayLike<number>;
  readonly k: ArrayLike<number>;
  readonly v: ArrayLike<number>;
  readonly dOut: ArrayLike<number>;
  readonly dLse?: ArrayLike<number>;
  readonly sink?: ArrayLike<number>;
  readonly scale?: number;
  readonly softcap?: number;
  /** What ALiBi adds to a score. */
  readonly alibi?: ByElement<number>;
  readonly bias?: ArrayLike<number>;
  /** Which element of `bias` a score has. */
  readonly biasIndex?: ByElement<number>;
  readonly isVisible: ByElement<boolean>;
  /** What dropout multiplies a probability by. */
  readonly keepFactor?: ByElement<number>;
}

/** One token of one head: a query head for a row, and a key head for a key. */
export interface Place {
  readonly batch: number;
  readonly head: number;
  readonly token: number;
}

/** The results of a forward call. */
export type Forward = Readonly<Record<'out' | 'lse', ArrayLike<number>>>;

/** The results of a call in both directions. */
export type Solution = Record<'out' | 'lse' | 'dq' | 'dk' | 'dv' | 'dSink' | 'dBias', Float64Array>;

/** What a row's forward pass leaves for its gradients. */
interface Row {
  readonly place: Place;
  /** The lse is their sum. They stay apart, since beside a huge `top` even a float64 has no room for the other. */
  readonly top: number;
  readonly logTotal: number;
  readonly delta: number;
}

function dot(a: ArrayLike<number>, aStart: number, b: ArrayLike<number>, bStart: number, length: number): number {
  let sum = 0;
  for (let at = 0; at < length; at++) sum += a[aStart + at] * b[bStart + at];
  return sum;
}

function addScaled(sums: Float64Array, factor: number, terms: ArrayLike<number>, start: number): void {
  for (let at = 0; at < sums.length; at++) sums[at] += factor * terms[start + at];
}

function vectorOf(array: Float64Array, index: number, length: number): Float64Array {
  return array.subarray(index * length, (index + 1) * length);
}

/** The key that is a row's own: the last row has its item's last key. */
export function ownKey({ queryLength, keyLength, keyLengths }: Sizes, row: number, batch: number): number {
  return row + (keyLengths?.[batch] ?? keyLength) - queryLength;
}

/** The number of a query's vector in `q`, `out` or their gradients. */
export function queryIndex({ queryLength, queryHeads }: Sizes, { batch, head, token }: Place): number {
  return (batch * queryLength + token) * queryHeads + head;
}

/** The number of a key's vector in `k`, `v` or their gradients. */
export function keyIndex({ keyLength, keyHeads }: Sizes, { batch, head, token }: Place): number {
  return (batch * keyLength + token) * keyHeads + head;
}

/** The index of a row in `lse`. */
export function lseIndex({ queryLength, queryHeads }: Sizes, { batch, head, token }: Place): number {
  return (batch * queryHeads + head) * queryLength + token;
}

/** The formulas, one element of the score matrix at a time. */
class Formulas {
  private readonly scale: number;
  readonly groupSize: number;

  constructor(private readonly problem: Problem) {
    this.scale = problem.scale ?? 1 / Math.sqrt(problem.headSize);
    this.groupSize = problem.queryHeads / problem.keyHeads;
  }

  visibleKeys(place: Place): number[] {
    const keys: number[] = [];
    for (let key = 0; key < this.problem.keyLength; key++) {
      if (this.sees(place, key)) keys.push(key);
    }
    return keys;
  }

  sees(place: Place, key: number): boolean {
    const { bias, isVisible } = this.problem;
    return (
      isVisible(place.token, key, place.batch, place.head) &&
      bias?.[this.biasIndex(place, key)] !== Number.NEGATIVE_INFINITY
    );
  }

  /** The number of the vector in `k` and `v` that `row` reads for `key`. */
  keyFor({ batch, head }: Place, key: number): number {
    return keyIndex(this.problem, { batch, head: Math.floor(head / this.groupSize), token: key });
  }

  /** Adds the row's result to `out`. */
  forward(place: Place, out: Float64Array): Row {
    const { v, valueSize, sink } = this.problem;
    const keys = this.visibleKeys(place);
    const scores = keys.map((key) => this.logit(place, key, this.score(place, key)));
    const logits = sink ? [...scores, sink[place.head]] : scores;
    const top = logits.reduce((most, logit) => Math.max(most, logit), Number.NEGATIVE_INFINITY);
    const total = logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0);
    for (const [at, key] of keys.entries()) {
      const probability = Math.exp(scores[at] - top) / total;
      addScaled(out, probability * this.keepFactor(place, key), v, this.keyFor(place, key) * valueSize);
    }
    return { ...this.rowFrom(place, top, out, 0), logTotal: Math.log(total) };
  }

  rowFrom(place: Place, lse: number, out: ArrayLike<number>, start: number): Row {
    const { problem } = this;
    const product = dot(problem.dOut, queryIndex(problem, place) * problem.valueSize, out, start, problem.valueSize);
    return { place, top: lse, logTotal: 0, delta: product - (problem.dLse?.[lseIndex(problem, place)] ?? 0) };
  }

  /** Adds one visible element's share to each of the vectors given. */
  backward({ place, top, logTotal, delta }: Row, key: number, { dq, dk, dv, dBias }: Partial<Solution>): void {
    const { q, k, v, dOut, headSize, valueSize, softcap } = this.problem;
    const [query, other] = [queryIndex(this.problem, place), this.keyFor(place, key)];
    const score = this.score(place, key);
    const probability = Math.exp(this.logit(place, key, score) - top - logTotal);
    const keep = this.keepFactor(place, key);
    const dLogit = probability * (keep * dot(dOut, query * valueSize, v, other * valueSize, valueSize) - delta);
    const dScore = softcap ? dLogit / Math.cosh(score / softcap) ** 2 : dLogit;
    if (dBias) dBias[this.biasIndex(place, key)] += dLogit;
    if (dq) addScaled(dq, this.scale * dScore, k, other * headSize);
    if (dk) addScaled(dk, this.scale * dScore, q, query * headSize);
    if (dv) addScaled(dv, probability * keep, dOut, query * valueSize);
  }

  private score(row: Place, key: number): number {
    const { q, k, headSize } = this.problem;
    return this.scale * dot(q, queryIndex(this.problem, row) * headSize, k, this.keyFor(row, key) * headSize, headSize);
  }

  private logit(row: Place, key: number, score: number): number {
    const { softcap, alibi, bias } = this.problem;
    const capped = softcap ? softcap * Math.tanh(score / softcap) : score;
    return capped + (alibi?.(row.token, key, row.batch, row.head) ?? 0) + (bias?.[this.biasIndex(row, key)] ?? 0);
  }

  private biasIndex({ batch, head, token }: Place, key: number): number {
    return this.problem.biasIndex?.(token, key, batch, head) ?? 0;
  }

  private keepFactor({ batch, head, token }: Place, key: number): number {
    return this.problem.keepFactor?.(token, key, batch, head) ?? 1;
  }
}

/** Every result of a call. It takes time in proportion to the score matrices. */
export function denseAttention(problem: Problem): Solution {
  const { queryLength, queryHeads, headSize, valueSize, sink } = problem;
  const formulas = new Formulas(problem);
  const like = ({ length }: { length: number }): Float64Array => new Float64Array(length);
  const [out, dq, dk, dv] = [problem.dOut, problem.q, problem.k, problem.v].map(like);
  const [lse, dSink] = [problem.batch * queryHeads * queryLength, queryHeads].map((length) => like({ length }));
  const dBias = like(problem.bias ?? []);
  for (let at = 0; at < lse.length; at++) {
    const plane = Math.floor(at / queryLength);
    const place = { batch: Math.floor(plane / queryHeads), head: plane % queryHeads, token: at % queryLength };
    const query = queryIndex(problem, place);
    const row = formulas.forward(place, vectorOf(out, query, valueSize));
    lse[at] = row.top + row.logTotal;
    if (sink) dSink[place.head] -= Math.exp(sink[place.head] - row.top - row.logTotal) * row.delta;
    for (const key of formulas.visibleKeys(place)) {
      const other = formulas.keyFor(place, key);
      formulas.backward(row, key, {
        dq: vectorOf(dq, query, headSize),
        dk: vectorOf(dk, other, headSize),
        dv: vectorOf(dv, other, valueSize),
        dBias: problem.bias && dBias,
      });
    }
  }
  return { out, lse, dq, dk, dv, dSink, dBias };
}

/** `out`, `lse` and `dq` at some rows, one after another. Each takes time in proportion to the keys. */
export function sampleRows(problem: Problem, rows: readonly Place[]): Pick<Solution, 'out' | 'lse' | 'dq'> {
  const { headSize, valueSize } = problem;
  const formulas = new Formulas(problem);
  const [out, lse, dq] = [valueSize, 1, headSize].map((size) => new Float64Array(rows.length * size));
  for (const [at, place] of rows.entries()) {
    const row = formulas.forward(place, vectorOf(out, at, valueSize));
    lse[at] = row.top + row.logTotal;
    const sums = { dq: vectorOf(dq, at, headSize) };
    for (const key of formulas.visibleKeys(place)) formulas.backward(row, key, sums);
  }
  return { out, lse, dq };
}

/**
 * `dk` and `dv` at some keys, one after another. They need the forward pass of every row that sees the key, which is
 * quadratic. Given `forward`, whose rows `sampleRows` can check, each key takes time in proportion to the rows.
 */
export function sampleKeys(problem: Problem, keys: readonly Place[], forward?: Forward): Pick<Solution, 'dk' | 'dv'> {
  const { headSize, valueSize } = problem;
  const formulas = new Formulas(problem);
  const rowAt = (place: Place): Row =>
    forward
      ? formulas.rowFrom(
          place,
          forward.lse[lseIndex(problem, place)],
          forward.out,
          queryIndex(problem, place) * valueSize,
        )
      : formulas.forward(place, new Float64Array(valueSize));
  const [dk, dv] = [headSize, valueSize].map((size) => new Float64Array(keys.length * size));
  for (const [at, { batch, head: keyHead, token: key }] of keys.entries()) {
    const sums = { dk: vectorOf(dk, at, headSize), dv: vectorOf(dv, at, valueSize) };
    for (let head = keyHead * formulas.groupSize; head < (keyHead + 1) * formulas.groupSize; head++) {
      for (let token = 0; token < problem.queryLength; token++) {
        if (formulas.sees({ batch, head, token }, key)) formulas.backward(rowAt({ batch, head, token }), key, sums);
      }
    }
  }
  return { dk, dv };
}

/** The vectors of `length` elements that have these numbers, one after another: a result in the form of a sample. */
export function pickVectors(values: ArrayLike<number>, indices: readonly number[], length: number): number[] {
  return indices.flatMap((index) => Array.from({ length }, (_, at) => values[index * length + at]));
}

/** The most that ‖result − exact‖ / ‖exact‖ may be, on unit normal inputs. */
export const TOLERANCE = { f32: 1e-5, f16: 2e-3, bf16: 1e-2 } as const;
