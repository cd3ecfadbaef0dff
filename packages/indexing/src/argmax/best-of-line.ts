// Finds the best candidate of each line. A line is cut into chunks, each for up to a workgroup of lanes. A lane keeps
// the best of its places, a tree in shared memory that of the lanes, and another launch that of the chunks.
import type { Context, Tensor } from '@wgops/core';
import { ceilLog2 } from '@wgops/core/internal';
import { defineShader, dispatch, reads, type ShaderSource, scratch, wgsl, writes } from '@wgops/core/kernel';
import { LINE_FUNCTIONS, LINE_UNIFORMS, type Lines } from '../sort/lines.js';

const THREAD_SHIFT = 8;
const THREADS = 2 ** THREAD_SHIFT;
const PLACES_PER_LANE = 16;
/** Down columns, up to 2^this neighbouring threads take neighbouring lines, so that their loads coalesce. */
const COALESCED_SHIFT = 5;

/** A part of a shader. */
type Part = Pick<ShaderSource<string, string>, 'declarations'> &
  Partial<Pick<ShaderSource<string, string>, 'bindings' | 'uniforms' | 'fault'>>;

/** What is compared, and how. A `Candidate` is a vector of `words` words. */
export interface Contest<Config> {
  readonly name: string;
  readonly words: 2 | 4;
  /** Declares `beats(a, b)`, and `resultOf(line, best) -> u32`. A candidate may meet itself. */
  readonly rules: Part;
  /** Declares `candidateAt(line, place, index)`. */
  candidates(config: Config): Part;
}

interface Arguments {
  readonly lines: Lines;
  readonly bindings: Readonly<Record<string, Tensor | undefined>>;
  readonly uniforms?: Readonly<Record<string, number>>;
  /** Takes the result of each line. */
  readonly out: Tensor;
}

const EARLIER_WINNERS: Part = {
  bindings: { earlier: /* @__PURE__ */ reads('Candidate') },
  declarations: 'fn candidateAt(line: u32, place: u32, index: u32) -> Candidate { return earlier[index]; }',
};

function shaderSource({ words, rules }: Contest<never>, source: Part, isLast: boolean): ShaderSource<string, string> {
  return {
    bindings: { ...source.bindings, winners: writes(isLast ? 'u32' : 'Candidate') },
    uniforms: {
      ...rules.uniforms,
      ...source.uniforms,
      ...LINE_UNIFORMS,
      ...{ chunks: 'u32', slots: 'u32', laneShift: 'u32', strideShift: 'u32' },
    },
    threads: THREADS,
    fault: rules.fault,
    declarations: wgsl`
      alias Candidate = vec${words}u;
      var<workgroup> bests: array<Candidate, ${THREADS}>;
      ${LINE_FUNCTIONS}
      ${rules.declarations}
      ${source.declarations}`,
    main: wgsl`
      // A slot is one chunk of one line, numbered as [outer, chunks, inner]. Its lanes are \`stride\` threads apart.
      let lanes = 1u << params.laneShift;
      let stride = 1u << params.strideShift;
      let lane = (thread >> params.strideShift) & (lanes - 1u);
      let slot = group * (${THREADS}u >> params.laneShift)
        + (thread >> (params.strideShift + params.laneShift)) * stride + (thread & (stride - 1u));
      // Past either end a thread repeats the last slot or place, which changes no result.
      let within = min(slot, params.slots - 1u);
      let line = within / params.inner / params.chunks * params.inner + within % params.inner;
      let firstPlace = within / params.inner % params.chunks * lanes * ${PLACES_PER_LANE}u + lane;
      let start = indexInLine(line, 0u);

      var best = Candidate();
      for (var turn = 0u; turn < ${PLACES_PER_LANE}u; turn++) {
        let place = min(firstPlace + turn * lanes, params.length - 1u);
        let candidate = candidateAt(line, place, start + place * params.inner);
        if (turn == 0u || beats(candidate, best)) { best = candidate; }
      }
      for (var span = lanes / 2u; span > 0u; span /= 2u) {
        if (lane >= span && lane < 2u * span) { bests[thread] = best; }
        workgroupBarrier();
        if (lane < span) {
          let other = bests[thread + span * stride];
          if (beats(other, best)) { best = other; }
        }
      }
      if (lane == 0u && slot < params.slots) { winners[slot] = ${isLast ? 'resultOf(line, best)' : 'best'}; }`,
  };
}

/** Gives the function that runs a contest on lines that are not empty. A row of 4,096 takes one launch, and one of 2²⁴ two. */
export function defineBestOfLine<Config>(
  contest: Contest<Config>,
): (context: Context, config: Config, args: Arguments) => void {
  const shaderFor = defineShader(contest.name, ({ config, isLast }: { config: Config | null; isLast: boolean }) =>
    shaderSource(contest, config === null ? EARLIER_WINNERS : contest.candidates(config), isLast),
  );
  return (context, config, { lines, bindings, uniforms, out }) => {
    const { inner } = lines;
    const strideShift = Math.min(ceilLog2(inner), COALESCED_SHIFT);
    let { length } = lines;
    let earlier: Tensor | undefined;
    while (earlier !== out) {
      const laneShift = Math.min(ceilLog2(length / PLACES_PER_LANE), THREAD_SHIFT - strideShift);
      const chunks = Math.ceil(length / (PLACES_PER_LANE << laneShift));
      const slots = out.size * chunks;
      const isLast = chunks === 1;
      const winners = isLast ? out : scratch(context, [slots, contest.words], 'u32');
      dispatch(context, shaderFor({ config: earlier ? null : config, isLast }), {
        bindings: { ...bindings, earlier, winners },
        uniforms: { ...uniforms, length, inner, chunks, slots, laneShift, strideShift },
        groups: Math.ceil(slots / (THREADS >> laneShift)),
      });
      length = chunks;
      earlier = winners;
    }
  };
}
