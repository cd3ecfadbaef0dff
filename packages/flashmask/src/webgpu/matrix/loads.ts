// Brings the streamed blocks, and their rows' statistics, from global into shared memory. WebGPU has no asynchronous
// copy, so a block is loaded into registers and stored later. The GEMMs in between hide the loads' latency.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { otherSide } from '../../plan/layout.js';
import { GEMMS, holdsQueries, type Operand, widthOf } from '../common/passes.js';
import { STAT_WORDS, STATS, streamedStatCount } from '../common/row-stats.js';
import { type MatrixConfig, matrixTile, stagesOf } from './smem.js';

/** A block, relative to the one whose softmax this iteration takes. */
export type WhichBlock = 'previous' | 'current' | 'next';

/** `start` is a WGSL expression for a block's first row. */
export interface Loader {
  /** Declares the registers that hold a block on its way. */
  readonly registers: Code;
  /** Points it at the head of `list`. */
  readonly seekHead: Code;
  load(start: string): Code;
  /** Writes what was loaded to the pipeline stage of a block. */
  store(block: WhichBlock, start: string): Code;
}

/** Which of `count` pipeline stages holds a block. */
function stageOf(count: number, block: WhichBlock): string {
  return `(iteration + ${(count + { previous: -1, current: 0, next: 1 }[block]) % count}u) % ${count}u`;
}

/** From a tensor's first stage to that of a block. */
export function stageOffset(config: MatrixConfig, tensor: Operand, block: WhichBlock): string {
  return `${stageOf(stagesOf(config, tensor).count, block)} * ${widthOf(config, tensor) / 8}u`;
}

/**
 * A few neighbouring threads share each row, so that a thread's 16-byte loads are a constant offset apart. Rows past
 * the end are zeros. That condition also pins the loads in place: without one, compilers move each down to its use.
 */
function operandLoader(config: MatrixConfig, tensor: Operand): Loader {
  const { side } = GEMMS[config.pass];
  const { threads, blockN } = matrixTile(config);
  const stages = stagesOf(config, tensor);
  const [length, heads] = ['Length', 'Heads'].map((name) => `params.${otherSide(side)}${name}`);
  const [chunks, threadsPerRow] = [widthOf(config, tensor) / 8, threads / blockN];
  const [row, column] = [`thread / ${threadsPerRow}u`, `thread % ${threadsPerRow}u`];
  const head = side === 'query' ? 'work.keyHead' : 'list.head';
  const addressing = [`let ${tensor}Stride = ${heads} * ${chunks}u;`, `var ${tensor}First: u32;`];
  const seekHead = `${tensor}First = (work.batch * ${length} + ${row}) * ${tensor}Stride + ${head} * ${chunks}u + ${column};`;
  const source = (start: string): string =>
    config.isPaged
      ? `streamedIndex(list, ${start}, ${row}, ${column}, ${chunks}u)`
      : `${start} * ${tensor}Stride + ${tensor}First`;
  const put = (block: WhichBlock, offset: string, chunk: string): string =>
    `smem[${row} * ${stages.stride}u + ${column} + ${stageOffset(config, tensor, block)} + ${stages.start}u + ${offset}] = ${
      config.dtype === 'f16' ? chunk : `toOperands(${chunk}, scales.${tensor})`
    };`;
  if (!config.unrolls) {
    // This form hides no latency and is quick to compile: it remembers which block to load, and copies it in a loop.
    return {
      registers: [addressing, `var ${tensor}Start = ${length};`],
      seekHead,
      load: (start) => `${tensor}Start = ${start};`,
      store: (block) => wgsl`
        for (var offset = 0u; offset + ${column} < ${chunks}u; offset += ${threadsPerRow}u) {
          let chunk = select(vec4u(), ${tensor}[${source(`${tensor}Start`)} + offset], ${tensor}Start + ${row} < ${length});
          ${put(block, 'offset', 'chunk')}
        }`,
    };
  }
  const each = (body: (register: string, offset: number) => string): string =>
    unroll(Math.ceil(chunks / threadsPerRow), (round) => body(`${tensor}Loaded${round}`, round * threadsPerRow));
  return {
    registers: [addressing, each((register) => `var ${register}: vec4u;`)],
    seekHead,
    // Threads that the last round has no chunk for load from a later row, and store nothing.
    load: (start) => wgsl`
      ${each((register) => `${register} = vec4u();`)}
      if (${start} + ${row} < ${length}) {
        ${each((register, offset) => `${register} = ${tensor}[${source(start)} + ${offset}u];`)}
      }`,
    store: (block) =>
      each((register, offset) => {
        const store = put(block, `${offset}u`, register);
        return chunks - offset >= threadsPerRow ? store : `if (${column} < ${chunks - offset}u) { ${store} }`;
      }),
  };
}

/**
 * The stages of the statistics, and each stage's f32 values of lse and delta, and vec4s of salts. Every thread writes
 * one value, so that it needs no branch, and the surplus goes unread. Only the serial schedule has a barrier between
 * the softmax step and the next block's stores, so the other needs a second stage.
 */
function statLayout(config: MatrixConfig): { stages: number; values: number; salts: number } {
  return {
    stages: config.schedule === 'serial' ? 1 : 2,
    values: holdsQueries(config) ? 0 : matrixTile(config).threads,
    salts: config.hasDropout ? config.blockN / 4 : 0,
  };
}

export function statBytes(config: MatrixConfig): number {
  const { stages, values, salts } = statLayout(config);
  return stages * (4 * values + 16 * salts);
}

export function statDeclarations(config: MatrixConfig): string {
  const { stages, values, salts } = statLayout(config);
  return wgsl`
    ${values > 0 && `var<workgroup> blockStats: array<f32, ${stages * values}>;`}
    ${salts > 0 && `var<workgroup> blockSalts: array<vec4u, ${stages * salts}>;`}`;
}

function statAt(config: MatrixConfig, kind: 'values' | 'salts', block: WhichBlock, index: string): string {
  const layout = statLayout(config);
  return `${kind === 'salts' ? 'blockSalts' : 'blockStats'}[${stageOf(layout.stages, block)} * ${layout[kind]}u + ${index}]`;
}

/** Loads the lse and delta of streamed queries, and hashes dropout's salts. */
function statLoader(config: MatrixConfig): Loader {
  const { values, salts } = statLayout(config);
  const isDelta = `thread / 4u % 2u == ${STATS.delta}u`;
  return {
    registers: values > 0 && ['var statFirst: u32;', 'var stat: f32;'],
    seekHead:
      values > 0 &&
      `statFirst = statsAt(work.batch, list.head, 4u * (thread % ${2 * config.blockN}u / 8u)) + thread / 4u % 2u;`,
    load: (start) =>
      values > 0 &&
      `if (${start} < params.queryLength) { stat = bitcast<f32>(stats[statFirst + ${start} / 4u * ${STAT_WORDS}u][thread % 4u]); }`,
    store: (block, start) => [
      values > 0 &&
        `${statAt(config, 'values', block, 'thread')} = select(stat - P_BIAS, stat * scales.delta, ${isDelta});`,
      salts > 0 &&
        `if (thread < ${salts}u) { ${statAt(config, 'salts', block, 'thread')} = streamedStat(list, ${start} + 4u * thread, ${streamedStatCount(config) - 1}u); }`,
    ],
  };
}

/** One statistic of the four rows at a column of the current block. */
export function streamedStat(config: MatrixConfig, column: string, word: number): string {
  const isSalt = config.hasDropout && word === streamedStatCount(config) - 1;
  if (isSalt) return statAt(config, 'salts', 'current', `${column} / 4u`);
  const values = [0, 1, 2, 3].map((at) => statAt(config, 'values', 'current', `2u * ${column} + ${4 * word + at}u`));
  return `vec4f(${values.join(', ')})`;
}

/** One loader for all of `parts`. */
export function loaderOf(config: MatrixConfig, parts: readonly (Operand | 'stats')[]): Loader {
  const loaders = parts.map((part) => (part === 'stats' ? statLoader(config) : operandLoader(config, part)));
  return {
    registers: loaders.map((loader) => loader.registers),
    seekHead: loaders.map((loader) => loader.seekHead),
    load: (start) => loaders.map((loader) => loader.load(start)),
    store: (block, start) => loaders.map((loader) => loader.store(block, start)),
  };
}
