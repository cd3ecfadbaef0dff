// The middle of a step: from products to weights. A thread does this for one owned row and a few quads of
// streamed ones, all in registers. Where those come from and go to is up to the variant.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { STATS } from '../stats.js';
import { noteWords } from './notes.js';
import { ownsQueries, ROLES, type SweepConfig, takesSoftmax } from './roles.js';

/** How a thread finds what is hidden in a step. */
export interface Masking {
  /** Encloses the code that masks, with whatever `hides` needs. */
  around(code: Code): Code;
  /** Which of a quad's elements are hidden. */
  hides(quad: number): string;
}

/** A thread's share of a step. `quad` counts from 0 within the thread. */
export interface WeighShare {
  readonly quads: number;
  /** Where in the step a quad starts. */
  column(quad: number): string;
  /** Four elements of a product. */
  product(product: number, quad: number): string;
  /** One of a quad's notes. Its lse is lowered by `WEIGHT_BIAS`, and its delta multiplied by `units.delta`. */
  note(quad: number, word: number): string;
  /** A faster way to tell what is hidden than to test each element against its record. */
  readonly masking?: Masking;
  /** The greatest of `value` over the threads that share its row. */
  rowMax(value: string): string;
  /**
   * An exact sweep hands on `HIDDEN` for a hidden element, which its sums leave out, and takes scores of any size.
   * Any other hands on a weight of zero.
   */
  readonly isExact: boolean;
  /** The statement that hands on four weights for one of the pass's sums. */
  put(sum: number, quad: number, value: string): string;
}

/**
 * The variant declares `LOWEST`, which is the score of a hidden element and the reference of a row that has seen nothing,
 * since WGSL promises no infinities. `baseOf` keeps the two apart, so a row of very negative scores is still a softmax.
 */
export const WEIGH_DECLARATIONS: string = `
  // An exponent whose power is 0 in f32.
  const NO_WEIGHT = -256.0;
  // Gives what the row's sums so far must be multiplied by. The reference moves only when a score passes it by
  // more than RESCALE_SLACK, so on ordinary data this is nearly always 1.
  fn raiseReference(reference: ptr<function, f32>, top: f32, unit: f32) -> f32 {
    let old = *reference;
    let most = max(top, old);
    let rise = select((most - old) * unit, 0.0, old == LOWEST);
    *reference = select(old, most, (rise > RESCALE_SLACK) | (old == LOWEST));
    return select(1.0, exp2(-rise), rise > RESCALE_SLACK);
  }
  fn baseOf(reference: f32) -> f32 {
    return select(reference, 0.0, reference == LOWEST);
  }
  fn greatest(values: vec4f) -> f32 {
    return max(max(values.x, values.y), max(values.z, values.w));
  }`;

/** Declares what a row carries from step to step, beside its sums. */
export function rowState(config: SweepConfig): Code {
  if (!takesSoftmax(config)) return false;
  return ['var reference = LOWEST;', 'var total = 0.0;', config.pass === 'stats' && 'var dotTotal = 0.0;'];
}

function byRecords(config: SweepConfig, share: WeighShare): Masking {
  const hides = (column: string): string =>
    ownsQueries(config)
      ? `hides(recordOf(line, at.token + ${column}), owner.token)`
      : `hides(owner.record, at.token + ${column})`;
  return {
    around: (code) => ['if (needsMask(at)) {', code, '}'],
    hides: (quad) => `vec4(${[0, 1, 2, 3].map((at) => hides(`${share.column(quad)} + ${at}u`)).join(', ')})`,
  };
}

/** In steps that hide anything, sets every `hidden`, and replaces the hidden elements of every `score`. */
function maskScores(config: SweepConfig, share: WeighShare, replacement: string): Code {
  const { around, hides } = share.masking ?? byRecords(config, share);
  return [
    unroll(share.quads, (quad) => `var hidden${quad} = vec4(false);`),
    around(
      unroll(share.quads, (quad) => [
        `hidden${quad} = ${hides(quad)};`,
        `score${quad} = select(score${quad}, vec4f(${replacement}), hidden${quad});`,
      ]),
    ),
  ];
}

/** `value`, with zeros where dropout drops. */
function dropped(config: SweepConfig, share: WeighShare, quad: number, value: string): string {
  if (!config.hasDropout) return value;
  return `select(vec4f(), ${value}, areKept(owner.salt, ${share.note(quad, noteWords(config) - 1)}))`;
}

function handOn(share: WeighShare, sum: number, quad: number, value: string): string {
  return share.put(sum, quad, share.isExact ? `select(${value}, vec4f(HIDDEN), hidden${quad})` : value);
}

/** The sum of all elements of a thread's quads. */
function sumOver({ quads }: WeighShare, term: (quad: number) => string): string {
  return `dot(${Array.from({ length: quads }, (_, quad) => term(quad)).join(' + ')}, vec4f(1.0))`;
}

/** The online softmax. It leaves `rescale`: what the row's sum must be multiplied by first. */
function updateSoftmax(config: SweepConfig, share: WeighShare): string {
  const scores = Array.from({ length: share.quads }, (_, quad) => `score${quad}`);
  const top = share.rowMax(`greatest(${scores.reduce((most, score) => `max(${most}, ${score})`)})`);
  const weights = (score: string): string =>
    share.isExact
      ? `weightsOf(${score}, baseOf(reference), units.score)`
      : `exp2((${score} - baseOf(reference)) * units.score + WEIGHT_BIAS)`;
  const kept = (quad: number): string => dropped(config, share, quad, `p${quad}`);
  const dotTerm = (quad: number): string => `select(${kept(quad)} * ${share.product(1, quad)}, vec4f(), hidden${quad})`;
  return wgsl`
    ${scores.map((score, quad) => `var ${score} = ${share.product(0, quad)};`)}
    ${maskScores(config, share, 'LOWEST')}
    let rescale = raiseReference(&reference, ${top}, units.score);
    ${scores.map((score, quad) => `let p${quad} = ${weights(score)};`)}
    total = total * rescale + ${sumOver(share, (quad) => `p${quad}`)};
    ${
      config.pass === 'stats'
        ? `dotTotal = dotTotal * rescale + ${sumOver(share, dotTerm)};`
        : unroll(share.quads, (quad) => handOn(share, 0, quad, kept(quad)))
    }`;
}

/** The exponents of the rows whose lse is too large to use, which is rare. See `../stats.ts`. */
function redoLargeExponents(config: SweepConfig, share: WeighShare, quad: number): string {
  const stat = (word: number): string =>
    ownsQueries(config)
      ? `vec4u(stats[statsAt(task.batch, weighedRow.head, owner.token) + ${word}u][owner.token % 4u])`
      : `stats[statsAt(task.batch, line.head, at.token + ${share.column(quad)}) + ${word}u]`;
  return wgsl`
    if (any(areNan(lse${quad}))) {
      let gaps = gapOf(product${quad}, bitcast<vec4f>(${stat(STATS.rowMax)}));
      let exponents = gaps * units.score - bitcast<vec4f>(${stat(STATS.lseOverMax)});
      score${quad} = select(score${quad}, keepNans(min(exponents, vec4f()), exponents), areNan(lse${quad}));
    }`;
}

/** `p` again from the saved lse, and `ds = p · (dOut·v − delta)`. */
function weighGradients(config: SweepConfig, share: WeighShare): string {
  const { side, sums } = ROLES[config.pass];
  const stat = (name: 'lse' | 'delta', quad: number): string =>
    side === 'query'
      ? `vec4f(owner.${name} ${name === 'lse' ? '- WEIGHT_BIAS' : '* units.delta'})`
      : `bitcast<vec4f>(${share.note(quad, STATS[name])})`;
  const exponents = (quad: number): string => wgsl`
    let product${quad} = ${share.product(0, quad)};
    let lse${quad} = ${stat('lse', quad)};
    var score${quad} = product${quad} * units.score - lse${quad};
    ${share.isExact && redoLargeExponents(config, share, quad)}`;
  const weigh = (quad: number): string => {
    const kept = (value: string): string => dropped(config, share, quad, value);
    const ds = (): string => `p${quad} * (${kept(share.product(1, quad))} * units.dot - ${stat('delta', quad)})`;
    return wgsl`
      let p${quad} = ${share.isExact ? `keepNans(exp2(score${quad}), score${quad})` : `exp2(score${quad})`};
      ${sums.map(({ weights }, sum) => handOn(share, sum, quad, weights === 'p' ? kept(`p${quad}`) : ds()))}`;
  };
  return wgsl`
    ${unroll(share.quads, exponents)}
    ${maskScores(config, share, 'NO_WEIGHT')}
    ${unroll(share.quads, weigh)}`;
}

/** The statements that weigh the step at `at`. */
export function weighStep(config: SweepConfig, share: WeighShare): string {
  return takesSoftmax(config) ? updateSoftmax(config, share) : weighGradients(config, share);
}
