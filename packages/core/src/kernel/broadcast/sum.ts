// Sums of results, in a fixed order. A sum's terms are dealt to `pieces` teams. Each member of a team adds a few,
// the team adds its members' as a tree, and if there are several pieces, a further pass adds those in the same way.
import { type DType, isHalf, wordCount } from '../../dtype.js';
import { scratch } from '../../operator.js';
import type { Shape } from '../../shape.js';
import { scalarType } from '../access.js';
import { defineShader, type ShaderSource, writes } from '../shader.js';
import { type Axis, axesOf, mergeAxes, offsetFunction, offsetUniforms, offsetValues } from '../strides.js';
import { unroll, wgsl } from '../wgsl.js';
import { evaluation, launchOf } from './evaluate.js';
import { type Layout, layoutOf, WIDE_FROM, walksOf, walkValues, wideLanes } from './layout.js';
import type { Broadcast, BroadcastCall, BroadcastSource } from './types.js';

const THREADS = 256;
/** The vectors that one thread adds, and how many of them it loads at once. */
const FAN_IN = 16;
const IN_FLIGHT = 4;
/** A workgroup has at least two teams, so that its sums fill words. Down columns it has eight, to fill cache lines. */
const MAX_TEAM = { row: 128, column: 32 };
/** Along a row, so many neighbours read together that they fill a line of the cache. */
const ROW_NEIGHBOURS = 8;

interface Config extends Layout {
  readonly keptRank: number;
  readonly summedRank: number;
  /** Whether a vector's lanes are terms of one sum. Otherwise each belongs to a sum of its own, down a column. */
  readonly alongRows: boolean;
  readonly to: DType;
}

/** Finds a thread's sum and its first term, so that neighbouring threads read neighbouring vectors. */
function locate(alongRows: boolean, width: number): string {
  return alongRows
    ? wgsl`
      let member = thread & (params.team - 1u);
      let slot = group * params.teams + (thread >> firstTrailingBit(params.team));
      let base = kept(slot / params.pieces);
      let firstTerm = slot % params.pieces * params.team + member;`
    : wgsl`
      let member = thread >> firstTrailingBit(params.teams);
      let slot = group * params.teams + (thread & (params.teams - 1u));
      let base = kept(slot % params.columns * ${width}u);
      let firstTerm = slot / params.columns * params.team + member;`;
}

function addOwnTerms(lanes: number, type: string, width: number): string {
  const termsOf = (turn: number, sum: number): string =>
    Array.from({ length: lanes / width }, (_, lane) => `vector${turn}[${sum + lane}].y0`).join(' + ');
  const termAt = (turn: number): string => `term + ${turn}u * step`;
  return wgsl`
    ${unroll(width, (sum) => `var sum${sum} = ${type}();`)}
    let step = params.pieces * params.team;
    let terms = select(0u, params.terms, slot < params.slots);
    for (var term = firstTerm; term < terms; term += ${IN_FLIGHT}u * step) {
      ${unroll(IN_FLIGHT, (turn) => `let vector${turn} = evaluate(base + summed(min(${termAt(turn)}, terms - 1u) * ${lanes / width}u));`)}
      ${unroll(IN_FLIGHT, (turn) =>
        unroll(width, (sum) => `sum${sum} += select(${type}(), ${termsOf(turn, sum)}, ${termAt(turn)} < terms);`),
      )}
    }`;
}

/** Leaves each team's sums in the place of its first member. */
function addMembers(alongRows: boolean, width: number): string {
  return wgsl`
    ${unroll(width, (sum) => `sums[${sum * THREADS}u + thread] = sum${sum};`)}
    for (var span = params.team / 2u; span > 0u; span /= 2u) {
      workgroupBarrier();
      if (member < span) {
        let other = thread + span${!alongRows && ' * params.teams'};
        ${unroll(width, (sum) => `sums[${sum * THREADS}u + thread] += sums[${sum * THREADS}u + other];`)}
      }
    }
    workgroupBarrier();`;
}

/** A workgroup's sums are consecutive in the output, and even in number, so it owns whole words of halves. */
function storeSums(to: DType, width: number): string {
  const word = isHalf(to) ? `pack_${to}(vec2f(total(2u * word), total(2u * word + 1u)))` : 'bitcast<u32>(total(word))';
  return wgsl`
    let words = params.teams * ${width}u${isHalf(to) && ' / 2u'};
    for (var word = thread; word < words && group * words + word < params.words; word += ${THREADS}u) {
      output0[group * words + word] = ${word};
    }`;
}

function sumShader(source: BroadcastSource, config: Config): ShaderSource<string, string> {
  const { lanes, alongRows, to } = config;
  const { bindings, uniforms, declarations } = evaluation(source, config);
  const type = scalarType(to);
  /** The sums that a thread works on. */
  const width = alongRows ? 1 : lanes;
  return {
    bindings: { ...bindings, output0: writes('u32') },
    uniforms: {
      ...uniforms,
      ...offsetUniforms('kept', config.keptRank),
      ...offsetUniforms('summed', config.summedRank),
      ...{ team: 'u32', teams: 'u32', pieces: 'u32', columns: 'u32', slots: 'u32', terms: 'u32', words: 'u32' },
    },
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${offsetFunction('kept', config.keptRank)}
      ${offsetFunction('summed', config.summedRank)}
      var<workgroup> sums: array<${type}, ${width * THREADS}>;
      fn total(at: u32) -> ${type} {
        return sums[${alongRows ? 'at * params.team' : `at % ${width}u * ${THREADS}u + at / ${width}u`}];
      }`,
    main: [
      locate(alongRows, width),
      addOwnTerms(lanes, type, width),
      addMembers(alongRows, width),
      storeSums(to, width),
    ],
  };
}

/** Sum `i` is over the positions `kept(i) + summed(j)`, for each step `j` of `summed`. */
function splitAxes(from: Shape, to: Shape): { kept: Axis[]; summed: Axis[] } {
  const isKept = (axis: Axis, at: number): boolean => axis.length === to[at - from.length + to.length];
  const axes = axesOf(from);
  return { kept: mergeAxes(axes.filter(isKept)), summed: mergeAxes(axes.filter((axis, at) => !isKept(axis, at))) };
}

/** The threads that share a sum of `terms` steps: `pieces` teams of `team`. */
function shareOut(terms: number, alongRows: boolean): { team: number; pieces: number } {
  const threads = Math.max(Math.ceil(terms / FAN_IN), alongRows ? Math.min(terms, ROW_NEIGHBOURS) : 1, 1);
  const team = Math.min(2 ** Math.ceil(Math.log2(threads)), alongRows ? MAX_TEAM.row : MAX_TEAM.column);
  return { team, pieces: Math.ceil(threads / team) };
}

/** Gives the function that plans a call whose one output is smaller than its shape. `copyOf` makes later passes. */
export function sumPlanner(
  source: BroadcastSource,
  copyOf: (from: DType, to: DType) => Broadcast,
): (call: BroadcastCall) => Broadcast {
  const shaderFor = defineShader(`${source.name} summed`, (config: Config) => sumShader(source, config));
  return (call) => {
    const { size, dtype, shape } = call.outputs[0];
    const { kept, summed } = splitAxes(call.shape, shape);
    const count = summed.reduce((product, axis) => product * axis.length, 1);
    const alongRows = summed.at(-1)?.stride === 1;
    const row = (alongRows ? summed : kept).at(-1)?.length ?? 1;
    const walks = walksOf(call.inputs, call.shape);
    const widest = size * count < WIDE_FROM ? 1 : wideLanes(call.inputs, walks, []);
    const lanes = row % widest === 0 ? widest : 1;
    const [terms, columns] = alongRows ? [count / lanes, size] : [count, size / lanes];
    const { team, pieces } = shareOut(terms, alongRows);
    const [teams, slots] = [THREADS / team, columns * pieces];
    const to = pieces === 1 ? dtype : scalarType(dtype);

    const ranks = { keptRank: kept.length, summedRank: summed.length };
    const shader = shaderFor({ ...layoutOf(call, walks, lanes), ...ranks, alongRows, to });
    const counts = { team, teams, pieces, columns, slots, terms, words: wordCount(to, size * pieces) };
    const uniforms = { ...walkValues(walks), ...offsetValues('kept', kept), ...offsetValues('summed', summed) };
    const pass = launchOf(source, shader, { ...uniforms, ...counts }, Math.ceil(slots / teams));
    if (pieces === 1) return pass;

    const [partialShape, sumShape] = alongRows
      ? [
          [size, pieces],
          [size, 1],
        ]
      : [[pieces, size], [size]];
    const rest = copyOf(to, dtype);
    return (context, { inputs, numbers, outputs }) => {
      const partials = [scratch(context, partialShape, to)];
      pass(context, { shape: partialShape, inputs, numbers, outputs: partials });
      rest(context, { shape: partialShape, inputs: partials, outputs: [outputs[0].alias(sumShape)] });
    };
  };
}
