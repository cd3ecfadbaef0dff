// The softmax step, between a mainloop's GEMMs: from S to P, and in the backward from P and dP to dS. A thread does it
// in registers, for a few vec4s of one row, which it names `s0`, `p0`, `s1` and so on.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { GEMMS, holdsQueries, type OutputGemm, type PassConfig } from './passes.js';
import { STATS, streamedStatCount } from './row-stats.js';

/** A thread's share of a block of scores, and where its variant keeps them. `i` counts the thread's vec4s. */
export interface ThreadScores {
  readonly config: PassConfig;
  readonly vec4s: number;
  /**
   * An exact kernel takes scores of any size, and stores `HIDDEN` for a hidden element, which its output GEMMs leave
   * out. Any other stores a zero.
   */
  readonly isExact: boolean;
  /** Where in the block a vec4 starts. */
  column(i: number): string;
  /** A vec4 of the result of a score GEMM: 0 for S, and 1 for dP. */
  load(gemm: number, i: number): string;
  /** The statement that stores a vec4 of an output GEMM's left operand. */
  store(gemm: number, i: number, value: string): string;
  /** A statistic of the vec4's streamed rows. The lse is lowered by `P_BIAS`, and delta multiplied by `scales.delta`. */
  stat(i: number, word: number): string;
  /** The greatest of `value` over the threads that share the row, if there are several. */
  maxOverRow?(value: string): string;
}

export function eachVec4({ vec4s }: ThreadScores, body: (i: number) => Code): string {
  return unroll(vec4s, body);
}

/**
 * WGSL promises no infinities, so the variant declares `LOWEST` to stand for −∞, as a hidden score and as the maximum of
 * a row that has seen nothing. It also declares `RESCALE_THRESHOLD`.
 */
export const SOFTMAX_FUNCTIONS: string = `
  // Its power of two is 0 in f32.
  const HIDDEN_EXPONENT = -256.0;
  // Returns the factor for the row's sum and accumulators. Rescaling is conditional, as in FlashAttention-4: rowMax
  // moves only when a score passes it by more than RESCALE_THRESHOLD, so the factor is nearly always 1.
  fn updateRowMax(rowMax: ptr<function, f32>, blockMax: f32, scale: f32) -> f32 {
    let old = *rowMax;
    let most = max(blockMax, old);
    let rise = select((most - old) * scale, 0.0, old == LOWEST);
    *rowMax = select(old, most, (rise > RESCALE_THRESHOLD) | (old == LOWEST));
    return select(1.0, exp2(-rise), rise > RESCALE_THRESHOLD);
  }
  // What to subtract from a row's scores. If all are hidden, subtracting LOWEST would give each a P of 1.
  fn safeMax(rowMax: f32) -> f32 {
    return select(rowMax, 0.0, rowMax == LOWEST);
  }
  fn maxOfVec4(values: vec4f) -> f32 {
    return max(max(values.x, values.y), max(values.z, values.w));
  }`;

/** Declares a variable with a vec4 of S. With score mods it has their `logits{i}` instead. */
function declareScores({ config, load, column }: ThreadScores, i: number, variable: string): Code {
  if (!config.mods) return `${variable}${i} = ${load(0, i)};`;
  return [
    `let logits${i} = logitsOf(${load(0, i)}, scales.logit, rowInfo.scoreRow, block.start + ${column(i)});`,
    `${variable}${i} = logits${i}.values;`,
  ];
}

/** Declares `s{i}`, which `scales.score` has yet to scale. */
export function loadScores(scores: ThreadScores): string {
  return eachVec4(scores, (i) => declareScores(scores, i, 'var s'));
}

/** The sum of all elements of the thread's vec4s. */
export function sumOverVec4s({ vec4s }: ThreadScores, term: (i: number) => string): string {
  return `dot(${Array.from({ length: vec4s }, (_, i) => term(i)).join(' + ')}, vec4f(1.0))`;
}

/** Updates `rowMax` and `rowSum`. Declares `p{i}`, and `rescale`, by which the accumulators must be multiplied. */
export function onlineSoftmax(scores: ThreadScores): string {
  const names = Array.from({ length: scores.vec4s }, (_, i) => `s${i}`);
  const threadMax = `maxOfVec4(${names.reduce((most, name) => `max(${most}, ${name})`)})`;
  const exponential = (i: number): string =>
    scores.isExact
      ? `exactExp2(s${i}, safeMax(rowMax), scales.score)`
      : `exp2((s${i} - safeMax(rowMax)) * scales.score + P_BIAS)`;
  return wgsl`
    let rescale = updateRowMax(&rowMax, ${scores.maxOverRow?.(threadMax) ?? threadMax}, scales.score);
    ${eachVec4(scores, (i) => `let p${i} = ${exponential(i)};`)}
    rowSum = rowSum * rescale + ${sumOverVec4s(scores, (i) => `p${i}`)};`;
}

/** `value`, with zeros where dropout drops. Its scale is in `scales`. */
export function withDropout({ config, stat }: ThreadScores, i: number, value: string): string {
  if (!config.hasDropout) return value;
  return `select(vec4f(), ${value}, areKept(rowInfo.salt, ${stat(i, streamedStatCount(config) - 1)}))`;
}

/** A statistic of the vec4's queries, whichever side they are on. */
function queryStat({ config, stat }: ThreadScores, name: 'lse' | 'delta', i: number): string {
  if (!holdsQueries(config)) return `bitcast<vec4f>(${stat(i, STATS[name])})`;
  return name === 'lse' ? 'vec4f(rowInfo.lse - P_BIAS)' : 'vec4f(rowInfo.delta * scales.delta)';
}

/** Replaces the exponents of rows whose lse is too large to use, which is rare. See `row-stats.ts`. */
function mendLargeExponents({ config, column }: ThreadScores, i: number): string {
  const stat = (word: number): string =>
    holdsQueries(config)
      ? `vec4u(stats[statsAt(work.batch, softmaxRow.head, rowInfo.token) + ${word}u][rowInfo.token % 4u])`
      : `stats[statsAt(work.batch, list.head, block.start + ${column(i)}) + ${word}u]`;
  return wgsl`
    if (any(areNan(lse${i}))) {
      let gaps = gapToMax(unscaled${i}, bitcast<vec4f>(${stat(STATS.rowMax)}));
      let exponents = gaps * scales.score - bitcast<vec4f>(${stat(STATS.lseOverMax)});
      s${i} = select(s${i}, keepNans(min(exponents, vec4f()), exponents), areNan(lse${i}));
    }`;
}

/** For the backward, declares `s{i}` as `S · scale − lse`: the base-2 exponents of P. */
export function loadExponents(scores: ThreadScores): string {
  return eachVec4(scores, (i) => [
    declareScores(scores, i, 'let unscaled'),
    `let lse${i} = ${queryStat(scores, 'lse', i)};`,
    `var s${i} = unscaled${i} * scales.score - lse${i};`,
    scores.isExact && mendLargeExponents(scores, i),
  ]);
}

/** For the backward, declares `p{i}`. */
export function recomputeP({ isExact }: ThreadScores, i: number): string {
  return `let p${i} = ${isExact ? `keepNans(exp2(s${i}), s${i})` : `exp2(s${i})`};`;
}

/** Stores a left operand, if one of the pass's output GEMMs takes it. */
function storeLeft(scores: ThreadScores, left: OutputGemm['left'], i: number, value: string): Code {
  const gemm = GEMMS[scores.config.pass].outputs.findIndex((output) => output.left === left);
  return gemm >= 0 && scores.store(gemm, i, scores.isExact ? `select(${value}, vec4f(HIDDEN), hidden${i})` : value);
}

/** Stores P, after dropout. */
export function storeP(scores: ThreadScores, i: number): Code {
  return storeLeft(scores, 'p', i, withDropout(scores, i, `p${i}`));
}

/** Stores `dS = P (dP − delta)`, times the soft cap's derivative. */
export function storeDS(scores: ThreadScores, i: number): Code {
  const dP = withDropout(scores, i, scores.load(1, i));
  const p = scores.config.mods?.hasSoftcap ? `p${i} * logits${i}.capSlopes` : `p${i}`;
  return storeLeft(scores, 'ds', i, `${p} * (${dP} * scales.dp - ${queryStat(scores, 'delta', i)})`);
}

/**
 * Declares `finishSoftmax(rowMax, rowSum, sink)`, in natural logarithms. `rowSum` is exactly zero only if the row saw
 * nothing. The sink and the lse are bits, since WGSL cannot name −∞: `NO_SINK` is that. Needs `FLOAT_FUNCTIONS`.
 */
export const FINISH_SOFTMAX: string = `
  const NO_SINK = 0xff800000u;
  struct SoftmaxEnd {
    // What the row's accumulators must be multiplied by.
    factor: f32,
    lse: u32,
    sinkWeight: f32,
    // The lse's two terms, whose sum may round the second away.
    maxLogit: u32,
    logSum: f32,
  }
  // exp(a - b) for a <= b. Where that is 0 in f32 it selects the 0, since the difference may be infinite.
  fn expBelow(a: f32, b: f32) -> f32 {
    return select(exp(a - b), 0.0, a < b - 128.0);
  }
  fn finishSoftmax(rowMax: f32, rowSum: f32, sink: u32) -> SoftmaxEnd {
    if (bitcast<u32>(rowSum) == 0u) { return SoftmaxEnd(0.0, sink, 1.0, sink, 0.0); }
    var most = rowMax;
    var rescale = 1.0;
    var sinkTerm = 0.0;
    if (sink != NO_SINK) {
      let logit = bitcast<f32>(sink);
      if (logit > rowMax) {
        most = logit;
        rescale = expBelow(rowMax, logit);
        sinkTerm = 1.0;
      } else {
        sinkTerm = select(expBelow(logit, rowMax), logit, isNan(logit));
      }
    }
    let sum = rowSum * rescale + sinkTerm;
    let logOfSum = select(log(sum), sum, isNan(sum));
    return SoftmaxEnd(rescale / sum, bitcast<u32>(most + logOfSum), sinkTerm / sum, bitcast<u32>(most), logOfSum);
  }`;

/** The statements that store the lse of `end`, whole or as its two terms. */
export function storeLse(index: string, hasLogSum: boolean): string {
  return hasLogSum ? `lse[${index}] = end.maxLogit; logSum[${index}] = end.logSum;` : `lse[${index}] = end.lse;`;
}

/** The last argument of `finishSoftmax`. It comes from the binding `sink`, or from the plan where a bias has taken that. */
export function sinkOf({ hasSink, mods }: Pick<PassConfig, 'hasSink' | 'mods'>, head: string): string {
  if (!hasSink) return 'NO_SINK';
  return mods?.bias ? `planWord(params.sinks + ${head})` : `bitcast<u32>(sink[${head}])`;
}
