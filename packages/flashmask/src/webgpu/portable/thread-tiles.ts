import { wgsl } from '@wgops/core/kernel';
import { GEMMS, type Operand, type Result, widthOf } from '../common/passes.js';
import type { RegisterTile } from './fma.js';
import type { PortableConfig } from './tiling.js';

/**
 * How the threads divide a stage. Each of its `gemms` has a grid of `threadRows × threadsPerRow` of them. A thread's rows
 * lie `threadRows` apart, and its vec4s `threadsPerRow` apart.
 */
export interface ThreadLayout extends RegisterTile {
  readonly name: 'score' | 'output';
  readonly gemms: number;
  readonly threadRows: number;
  readonly threadsPerRow: number;
}

export function threadLayouts(config: PortableConfig): [score: ThreadLayout, output: ThreadLayout] {
  const layoutOf = (name: ThreadLayout['name'], tensors: readonly (Operand | Result)[], rows: number): ThreadLayout => {
    const [gemms, threadRows] = [tensors.length, config.blockM / rows];
    const threadsPerRow = config.threads / gemms / threadRows;
    const width = Math.max(...tensors.map((tensor) => widthOf(config, tensor)));
    return { name, gemms, threadRows, threadsPerRow, rows, vec4s: Math.ceil(width / 4 / threadsPerRow) };
  };
  const operands = GEMMS[config.pass].scores.map(({ resident }) => resident);
  // The stats pass lays its memory out as `dq` does, and has no accumulators.
  const results = GEMMS[config.pass === 'stats' ? 'dq' : config.pass].outputs.map(({ result }) => result);
  return [layoutOf('score', operands, config.scoreRows), layoutOf('output', results, config.outputRows)];
}

/**
 * Declares a thread's GEMM, row and column in a layout. A read of shared memory costs less if pairs of threads share it,
 * so every four neighbours form a 2 × 2 square: they share their streamed values in pairs, and their P too.
 */
export function coordinatesIn({ name, gemms, threadRows, threadsPerRow }: ThreadLayout): string {
  const pair = Math.min(threadsPerRow, 2);
  return wgsl`
    let ${name}Gemm = thread / ${threadRows * threadsPerRow}u % ${gemms}u;
    let ${name}Row = thread / ${pair}u % ${threadRows}u;
    let ${name}Column = (thread / ${pair * threadRows}u * ${pair}u + thread % ${pair}u) % ${threadsPerRow}u;`;
}

/** One of this thread's rows among the workgroup's. */
export function rowIn({ name, threadRows }: ThreadLayout, row: number): string {
  return `${name}Row + ${row * threadRows}u`;
}

/** One of this thread's vec4s among a row's. */
export function columnIn({ name, threadsPerRow }: ThreadLayout, at: number): string {
  return `${name}Column + ${at * threadsPerRow}u`;
}

/** Has each thread run `body` for its own GEMM. */
export function byGemm<Gemm>({ name }: ThreadLayout, gemms: readonly Gemm[], body: (gemm: Gemm) => string): string {
  const [first, second] = gemms.map(body);
  return second === undefined ? first : `if (${name}Gemm == 0u) {\n${first}\n} else {\n${second}\n}`;
}
