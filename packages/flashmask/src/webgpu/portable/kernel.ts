// The parts of the portable mainloops. Without subgroups, threads can share values only through shared memory, which at
// best delivers one for every two FMAs. So each stage of an iteration has the thread layout that reads least:
//
//   score GEMMs    A thread holds a register tile of a resident tensor, and leaves partial dot products.
//   softmax step   One thread for each row adds those up, and computes P or dS. No other repeats that.
//   output GEMMs   A thread holds a register tile of accumulators, and adds outer products to it.
//
// Where a stage has two GEMMs, half of the threads take each, which makes register tiles twice as large.
import { unroll, vec4Type } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import {
  GEMMS,
  hasOnlineSoftmax,
  isWide,
  type Operand,
  type OutputGemm,
  type ScoreGemm,
  widthOf,
} from '../common/passes.js';
import { streamedStatCount } from '../common/row-stats.js';
import { type AttentionSource, attentionSource } from '../common/shader.js';
import type { ThreadScores } from '../common/softmax.js';
import {
  accumulate,
  eachRegister,
  exactDeclarations,
  mayHide,
  partialScores,
  rescaleAccumulators,
  type StreamedVec4,
  treeSum,
  zeroAccumulators,
} from './fma.js';
import { directLoads, type Loads, stagedLoads } from './loads.js';
import { byGemm, columnIn, coordinatesIn, rowIn, type ThreadLayout, threadLayouts } from './thread-tiles.js';
import type { PortableConfig } from './tiling.js';

/** WebGPU's default limit on shared memory, which the portable variant keeps to on every device. */
const SHARED_BYTES = 16384;

export interface PortableKernel {
  /** Loads the resident rows, and zeroes the accumulators. */
  readonly prologue: Code;
  readonly loads: Loads;
  /** Loads the block's row statistics, a stage before they are needed. */
  readonly loadStats: Code;
  readonly scoreGemms: Code;
  /** The share of a thread that `hasRow`. */
  readonly scores: ThreadScores;
  /** Multiplies each row's accumulators by its entry of `rowFactors`. */
  rescaleAccumulators(): Code;
  outputGemms(): Code;
  storeAccumulators(): Code;
  source(kernel: Code): AttentionSource;
}

/** How a thread reads rows `4 i` to `4 i + 3` of the block that its GEMM streams. */
function streamedRows(
  layout: ThreadLayout,
  loads: Loads,
  gemms: readonly { streamed: Operand }[],
  i: number,
): StreamedVec4 {
  const tensors = gemms.map(({ streamed }) => streamed);
  return (token, at) => loads.read(tensors, `${layout.name}Gemm == 1u`, 4 * i + token, columnIn(layout, at));
}

function loadResident(config: PortableConfig, layout: ThreadLayout): string {
  const load = ({ resident: tensor }: ScoreGemm): string => {
    const vec4s = widthOf(config, tensor) / 4;
    return eachRegister(layout, (row, at, id) => {
      const statement = `resident${id} = unpackQuad(${tensor}[index${row} * ${vec4s}u + ${columnIn(layout, at)}]) * scales.${tensor};`;
      return (at + 1) * layout.threadsPerRow <= vec4s
        ? statement
        : `if (${columnIn(layout, at)} < ${vec4s}u) { ${statement} }`;
    });
  };
  return wgsl`
    ${unroll(layout.rows, (row) => `let index${row} = rowOf(work, ${rowIn(layout, row)}).index;`)}
    ${eachRegister(layout, (_row, _at, id) => `var resident${id} = vec4f();`)}
    ${byGemm(layout, GEMMS[config.pass].scores, load)}`;
}

function loadStats({ config, vec4s }: ThreadScores): Code {
  const each = (body: (name: string, i: number, word: number) => string): string =>
    unroll(vec4s, (i) => unroll(streamedStatCount(config), (word) => body(`stat${i}_${word}`, i, word)));
  if (streamedStatCount(config) === 0) return false;
  return wgsl`
    ${each((name) => `var ${name} = vec4u();`)}
    if (hasRow) {
      ${each((name, i, word) => `${name} = streamedStat(list, block.start + 4u * (firstVec4 + ${i}u), ${word}u);`)}
    }`;
}

/** Stores in loops, which take far less time to compile than a store for each register. */
function storeAccumulators({ pass }: PortableConfig, layout: ThreadLayout): string {
  const store = ({ result }: OutputGemm): string => {
    const factor = result === 'out' ? 'rowFactors[index]' : `scales.${result}`;
    return `store_${result}(work, stored, outputColumn + at * ${layout.threadsPerRow}u, accumulators[row * ${layout.vec4s}u + at] * ${factor});`;
  };
  return wgsl`
    var accumulators = array(
      ${eachRegister(layout, (_row, _at, id) => `acc${id},`)}
    );
    for (var row = 0u; row < ${layout.rows}u; row++) {
      let index = outputRow + row * ${layout.threadRows}u;
      let stored = rowOf(work, index);
      for (var at = 0u; at < ${layout.vec4s}u; at++) {
        ${byGemm(layout, GEMMS[pass].outputs, store)}
      }
    }`;
}

export function portableKernel(config: PortableConfig): PortableKernel {
  const { pass, blockM, isRedo } = config;
  const gemms = GEMMS[pass];
  const [score, output] = threadLayouts(config);
  const blockVec4s = config.blockN / 4;
  const rowBytes = 16 * blockVec4s * (score.gemms * score.threadsPerRow + output.gemms) + (pass === 'forward' ? 4 : 0);
  const loads = isWide(config) ? directLoads(config) : stagedLoads(config, SHARED_BYTES - blockM * rowBytes);
  // An online softmax has one thread for each row. The backward has one for each vec4 of P.
  const vec4s = hasOnlineSoftmax(config) ? blockVec4s : 1;
  const softmaxThreads = (blockM * blockVec4s) / vec4s;
  const scores: ThreadScores = {
    config,
    vec4s,
    isExact: true,
    column: (i) => `4u * (firstVec4 + ${i}u)`,
    load: (gemm, i) =>
      treeSum(score.threadsPerRow, (part) => `partials[firstVec4 + ${i}u][${gemm}][${part}][rowIndex]`),
    store: (gemm, i, value) => `probabilities[firstVec4 + ${i}u][${gemm}][rowIndex] = ${value};`,
    stat: (i, word) => `stat${i}_${word}`,
  };
  const declarations = wgsl`
    ${[exactDeclarations(config.dtype), loads.declaration]}
    alias Column = array<vec4f, ${blockM}>;
    var<workgroup> partials: array<array<array<Column, ${score.threadsPerRow}>, ${score.gemms}>, ${blockVec4s}>;
    var<workgroup> probabilities: array<array<Column, ${output.gemms}>, ${blockVec4s}>;
    ${pass === 'forward' && `var<workgroup> rowFactors: array<f32, ${blockM}>;`}`;
  const threadLayout = wgsl`
    ${[score, output].map(coordinatesIn)}
    let hasRow = thread < ${softmaxThreads}u;
    let rowIndex = thread % ${blockM}u;
    let firstVec4 = thread % ${softmaxThreads}u / ${blockM}u;`;
  const parts = { tile: config, isRedo, operandType: vec4Type(config.dtype), declarations, threadLayout };
  return {
    prologue: [loadResident(config, score), pass !== 'stats' && zeroAccumulators(output)],
    loads,
    loadStats: loadStats(scores),
    scoreGemms: unroll(blockVec4s, (i) => {
      const target = (row: number): string => `partials[${i}][scoreGemm][scoreColumn][${rowIn(score, row)}]`;
      return partialScores(score, streamedRows(score, loads, gemms.scores, i), target);
    }),
    scores,
    rescaleAccumulators: () => rescaleAccumulators(output, (row) => `rowFactors[${rowIn(output, row)}]`),
    outputGemms: () =>
      unroll(blockVec4s, (i) => {
        const left = (row: number): string => `probabilities[${i}][outputGemm][${rowIn(output, row)}]`;
        // A redo seldom runs and is always compiled, so it has only the form that is short.
        return accumulate(
          output,
          streamedRows(output, loads, gemms.outputs, i),
          left,
          isRedo || mayHide(config, 'isMasked'),
        );
      }),
    storeAccumulators: () => storeAccumulators(config, output),
    source: (kernel) => attentionSource(config, { ...parts, chunkSize: 4 }, kernel),
  };
}
