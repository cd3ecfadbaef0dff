// Sums of results, in a fixed order. A sum is cut into `splits`, each for `splitThreads` threads of one workgroup. Each
// thread adds a few terms, a tree in shared memory adds the threads' sums, and a further pass adds the splits'.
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
/** A workgroup has at least two splits, so that it writes whole words. Down columns it has eight, to coalesce loads. */
const MAX_SPLIT_THREADS = { row: 128, column: 32 };
/** Along a row, at least this many threads share a sum, so that their loads cover a cache line. */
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
      let threadInSplit = thread & (params.splitThreads - 1u);
      let slot = group * params.groupSplits + (thread >> firstTrailingBit(params.splitThreads));
      let base = kept(slot / params.splits);
      let firstTerm = slot % params.splits * params.splitThreads + threadInSplit;`
    : wgsl`
      let threadInSplit = thread >> firstTrailingBit(params.groupSplits);
      let slot = group * params.groupSplits + (thread & (params.groupSplits - 1u));
      let base = kept(slot % params.columns * ${width}u);
      let firstTerm = slot / params.columns * params.splitThreads + threadInSplit;`;
}

function addOwnTerms(lanes: number, type: string, width: number): string {
  const termsOf = (load: number, sum: number): string =>
    Array.from({ length: lanes / width }, (_, lane) => `vector${load}[${sum + lane}].y0`).join(' + ');
  const termAt = (load: number): string => `term + ${load}u * step`;
  return wgsl`
    ${unroll(width, (sum) => `var sum${sum} = ${type}();`)}
    let step = params.splits * params.splitThreads;
    let terms = select(0u, params.terms, slot < params.slots);
    for (var term = firstTerm; term < terms; term += ${IN_FLIGHT}u * step) {
      ${unroll(IN_FLIGHT, (load) => `let vector${load} = evaluate(base + summed(min(${termAt(load)}, terms - 1u) * ${lanes / width}u));`)}
      ${unroll(IN_FLIGHT, (load) =>
        unroll(width, (sum) => `sum${sum} += select(${type}(), ${termsOf(load, sum)}, ${termAt(load)} < terms);`),
      )}
    }`;
}

/** Reduces the sums of each split's threads in shared memory, into the place of its first thread. */
function reduceThreads(alongRows: boolean, width: number): string {
  return wgsl`
    ${unroll(width, (sum) => `sums[${sum * THREADS}u + thread] = sum${sum};`)}
    for (var span = params.splitThreads / 2u; span > 0u; span /= 2u) {
      workgroupBarrier();
      if (threadInSplit < span) {
        let other = thread + span${!alongRows && ' * params.groupSplits'};
        ${unroll(width, (sum) => `sums[${sum * THREADS}u + thread] += sums[${sum * THREADS}u + other];`)}
      }
    }
    workgroupBarrier();`;
}

/** A workgroup's sums are consecutive in the output, and even in number, so it owns whole words of halves. */
function storeSums(to: DType, width: number): string {
  const word = isHalf(to) ? `pack_${to}(vec2f(total(2u * word), total(2u * word + 1u)))` : 'bitcast<u32>(total(word))';
  return wgsl`
    let words = params.groupSplits * ${width}u${isHalf(to) && ' / 2u'};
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
      ...{
        splitThreads: 'u32',
        groupSplits: 'u32',
        splits: 'u32',
        columns: 'u32',
        slots: 'u32',
        terms: 'u32',
        words: 'u32',
      },
    },
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${offsetFunction('kept', config.keptRank)}
      ${offsetFunction('summed', config.summedRank)}
      var<workgroup> sums: array<${type}, ${width * THREADS}>;
      fn total(at: u32) -> ${type} {
        return sums[${alongRows ? 'at * params.splitThreads' : `at % ${width}u * ${THREADS}u + at / ${width}u`}];
      }`,
    main: [
      locate(alongRows, width),
      addOwnTerms(lanes, type, width),
      reduceThreads(alongRows, width),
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

/** The threads that share a sum of `terms` steps: `splits` of `splitThreads` each. */
function splitSum(terms: number, alongRows: boolean): { splitThreads: number; splits: number } {
  const threads = Math.max(Math.ceil(terms / FAN_IN), alongRows ? Math.min(terms, ROW_NEIGHBOURS) : 1, 1);
  const splitThreads = Math.min(
    2 ** Math.ceil(Math.log2(threads)),
    alongRows ? MAX_SPLIT_THREADS.row : MAX_SPLIT_THREADS.column,
  );
  return { splitThreads, splits: Math.ceil(threads / splitThreads) };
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
    const { splitThreads, splits } = splitSum(terms, alongRows);
    const [groupSplits, slots] = [THREADS / splitThreads, columns * splits];
    const to = splits === 1 ? dtype : scalarType(dtype);

    const ranks = { keptRank: kept.length, summedRank: summed.length };
    const shader = shaderFor({ ...layoutOf(call, walks, lanes), ...ranks, alongRows, to });
    const counts = { splitThreads, groupSplits, splits, columns, slots, terms, words: wordCount(to, size * splits) };
    const uniforms = { ...walkValues(walks), ...offsetValues('kept', kept), ...offsetValues('summed', summed) };
    const pass = launchOf(source, shader, { ...uniforms, ...counts }, Math.ceil(slots / groupSplits));
    if (splits === 1) return pass;

    const [partialShape, sumShape] = alongRows
      ? [
          [size, splits],
          [size, 1],
        ]
      : [[splits, size], [size]];
    const rest = copyOf(to, dtype);
    return (context, { inputs, numbers, outputs }) => {
      const partials = [scratch(context, partialShape, to)];
      pass(context, { shape: partialShape, inputs, numbers, outputs: partials });
      rest(context, { shape: partialShape, inputs: partials, outputs: [outputs[0].alias(sumShape)] });
    };
  };
}
