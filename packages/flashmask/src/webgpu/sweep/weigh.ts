// The middle of a step: from products to weights. A thread does this for one owned row and a few quads of
// streamed ones, all in registers. Where those come from and go to is up to the variant.
import { type Code, unroll, wgsl } from '@wgops/core/kernel';
import { DELTA_NOTE, LSE_NOTE, noteWords } from './notes.js';
import { ownsQueries, ROLES, type SweepConfig } from './roles.js';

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
  /** The function that raises 2 to four exponents, if not `exp2`. */
  readonly power?: string;
  /** The statement that hands on four weights for one of the pass's sums. */
  put(sum: number, quad: number, value: string): string;
}

/**
 * `LOWEST` marks a hidden score and a row that has seen nothing, since WGSL promises no infinities. It never enters
 * a result: `baseOf` keeps the two apart, so a row whose scores are all very negative is still a softmax.
 * Times a large scale it overflows, so the drivers are trusted for one thing: that `exp2` of that is 0.
 */
export const WEIGH_DECLARATIONS: string = `
  const LOWEST = -0x1.fffffep127f;
  // Gives what the row's sums so far must be multiplied by. The reference moves only when a score passes it by
  // more than RESCALE_SLACK, so on ordinary data this is nearly always 1.
  fn raiseReference(reference: ptr<function, f32>, top: f32, unit: f32) -> f32 {
    let old = *reference;
    let rise = select((top - old) * unit, 0.0, old == LOWEST);
    *reference = select(old, top, (rise > RESCALE_SLACK) | (old == LOWEST));
    return select(1.0, exp2(-rise), rise > RESCALE_SLACK);
  }
  fn baseOf(reference: f32) -> f32 {
    return select(reference, 0.0, reference == LOWEST);
  }
  fn greatest(values: vec4f) -> f32 {
    return max(max(values.x, values.y), max(values.z, values.w));
  }`;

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

/** Replaces the hidden elements of every `score` by `LOWEST`, in steps that have any. */
function maskScores(config: SweepConfig, share: WeighShare): Code {
  const { around, hides } = share.masking ?? byRecords(config, share);
  return around(unroll(share.quads, (quad) => `score${quad} = select(score${quad}, vec4f(LOWEST), ${hides(quad)});`));
}

/** `value`, with zeros where dropout drops. */
function dropped(config: SweepConfig, share: WeighShare, quad: number, value: string): string {
  if (!config.hasDropout) return value;
  return `select(vec4f(), ${value}, areKept(owner.salt, ${share.note(quad, noteWords(config) - 1)}))`;
}

/** The online softmax. It leaves `rescale`: what the row's sum must be multiplied by first. */
function updateSoftmax(config: SweepConfig, share: WeighShare): string {
  const scores = Array.from({ length: share.quads }, (_, quad) => `score${quad}`);
  const top = share.rowMax(`greatest(${scores.reduce((most, score) => `max(${most}, ${score})`)})`);
  return wgsl`
    ${scores.map((score, quad) => `var ${score} = ${share.product(0, quad)};`)}
    ${maskScores(config, share)}
    let rescale = raiseReference(&reference, ${top}, units.score);
    ${scores.map((score, quad) => `let p${quad} = ${share.power ?? 'exp2'}((${score} - baseOf(reference)) * units.score + WEIGHT_BIAS);`)}
    total = total * rescale + dot(${scores.map((_, quad) => `p${quad}`).join(' + ')}, vec4f(1.0));
    ${unroll(share.quads, (quad) => share.put(0, quad, dropped(config, share, quad, `p${quad}`)))}`;
}

/** `p` again from the saved lse, and `ds = p · (dOut·v − delta)`. */
function weighGradients(config: SweepConfig, share: WeighShare): string {
  const { side, sums } = ROLES[config.pass];
  const stat = (name: 'lse' | 'delta', quad: number): string =>
    side === 'query'
      ? `(owner.${name} ${name === 'lse' ? '- WEIGHT_BIAS' : '* units.delta'})`
      : `bitcast<vec4f>(${share.note(quad, name === 'lse' ? LSE_NOTE : DELTA_NOTE)})`;
  const weigh = (quad: number): string => {
    const kept = (value: string): string => dropped(config, share, quad, value);
    const ds = (): string => `p${quad} * (${kept(share.product(1, quad))} * units.dot - ${stat('delta', quad)})`;
    return wgsl`
      let p${quad} = ${share.power ?? 'exp2'}(score${quad});
      ${sums.map(({ weights }, sum) => share.put(sum, quad, weights === 'p' ? kept(`p${quad}`) : ds()))}`;
  };
  return wgsl`
    ${unroll(share.quads, (quad) => `var score${quad} = ${share.product(0, quad)} * units.score - ${stat('lse', quad)};`)}
    ${maskScores(config, share)}
    ${unroll(share.quads, weigh)}`;
}

/** The statements that weigh the step at `at`. */
export function weighStep(config: SweepConfig, share: WeighShare): string {
  return config.pass === 'forward' ? updateSoftmax(config, share) : weighGradients(config, share);
}
