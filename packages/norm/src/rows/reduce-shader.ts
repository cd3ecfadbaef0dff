// The shader that loads rows, or chunks of them, into registers and reduces them.
import { unroll } from '@wgops/core/internal';
import { type Code, type ShaderSource, wgsl, writes } from '@wgops/core/kernel';
import {
  formulaScope,
  formulaType,
  operandBindings,
  operandTypes,
  storeVector,
  vectorLoads,
  writeBindings,
} from './access.js';
import { outputStores } from './outputs.js';
import { entriesOf, type Reduce, type Reduction, type Result } from './program.js';
import { merged } from './reductions.js';
import { mergeFunctions, rescalePartial, rescalingFunctions } from './rescaling.js';
import { rowReduceFunctions } from './row-reduce.js';
import type { Tile } from './tiling.js';
import { columnAt, isPacked, type View } from './view.js';

/**
 * How far the shader takes a row.
 * - `summaries`: its threads have one chunk of it, and store the chunk's summary at `[chunk, row]`.
 * - `results`: they have all of it, and store every result.
 * - `outputs`: they have all of it, and also store the outputs and their partial column sums.
 */
export type Goal = 'summaries' | 'results' | 'outputs';

/** Whether a shader's terms are still to be squared, and not summaries that were kept in range before. */
function rescales({ rescaling, termType }: Reduction): boolean {
  return rescaling !== undefined && termType === 'f32';
}

/** Declares `termsOf(vector)`, and `summarize(terms, first)`, which leaves out the columns past the row's end. */
function summaryFunctions(view: View, { by, term }: Reduce): Code {
  const { program, access, width } = view;
  const terms = Array.from({ length: width }, (_, at) => ({
    value: `terms[${at}]`,
    present: access === 'wide' || at === 0 ? undefined : `${columnAt(view, at)} < params.length`,
  }));
  return wgsl`
    alias Summary = ${by.summaryType};
    alias Terms = array<${by.termType}, ${width}>;
    ${mergeFunctions(by)}
    fn termOf(element: Element) -> ${by.termType} {
      ${formulaScope(program)}
      return ${term};
    }
    fn termsOf(vector: Vector) -> Terms {
      return Terms(${terms.map((_, at) => `termOf(vector[${at}])`).join(', ')});
    }
    ${rescales(by) && rescalingFunctions(width)}
    fn summarizeTerms(terms: Terms, first: u32) -> Summary {
      ${by.summarize(terms)}
    }
    fn summarize(terms: Terms, first: u32) -> Summary {
      return select(${by.empty}, summarizeTerms(terms, first), first < params.length);
    }`;
}

/** Declares `Results` and `finish(total)`. */
function resultFunctions({ declarations, results }: Reduce): Code {
  const all = entriesOf(results);
  return wgsl`
    ${declarations}
    struct Results {
      ${all.map(([name, { type }]) => `${name}: ${formulaType(type)},`)}
    }
    fn finish(total: Summary) -> Results {
      return Results(${all.map(([, { value }]) => value).join(', ')});
    }`;
}

/** Two rows' halves share a word, which the even row writes. The odd row is in the same workgroup. */
function storeResult([name, { type }]: [string, Result]): Code {
  if (!isPacked(type)) return `${name}[row] = results.${name};`;
  return wgsl`
    if (row % 2u == 0u) {
      let odd = select(0.0, finish(rowTotal(id.localRow + 1u)).${name}, row + 1u < params.rows);
      ${name}[row / 2u] = pack_${type}(vec2f(results.${name}, odd));
    }`;
}

/** Declares `Sums`, a thread's column sums for one vector, with `accumulate` and `storeSums`. */
function columnSumFunctions(view: View): Code {
  const sums = entriesOf(view.program.columnSums);
  const columns = Array.from({ length: view.width }, (_, at) => at);
  const valuesOf = (sum: number): string[] => columns.map((at) => `sums[${at}]${sums.length > 1 ? `[${sum}]` : ''}`);
  const type = sums.length > 1 ? 'vec2f' : 'f32';
  return wgsl`
    alias Sums = array<${type}, ${view.width}>;
    fn columnTermOf(element: Element) -> ${type} {
      ${formulaScope(view.program)}
      return ${type}(${sums.map(([, { value }]) => value).join(', ')});
    }
    fn accumulate(sums: Sums, vector: Vector) -> Sums {
      return Sums(
        ${columns.map((at) => `sums[${at}] + columnTermOf(vector[${at}]),`)}
      );
    }
    // The partial sums are [groups * rowsPerGroup, length], contiguous whatever the layout.
    fn storeSums(sums: Sums, partialRow: u32, first: u32) {
      var rowInfo: RowInfo;
      rowInfo.start = partialRow * params.length;
      ${sums.map(([name], sum) =>
        storeVector(
          { ...view, access: view.access === 'wide' ? 'wide' : 'narrow' },
          `${name}Partial`,
          'f32',
          valuesOf(sum),
        ),
      )}
    }`;
}

/** The parts of an entry point. A thread's vectors are `fetched0` and so on, at the columns from `first0`. */
interface Stages {
  placeVectors(chunk: string): Code;
  fetchRow(keyword: 'let' | 'var', rowInfo: string, fetched: string, row: string): Code;
  readonly reduceInThread: Code;
  readonly storeResults: Code;
  readonly storeOutputs: Code;
}

function stagesOf({ program, width, run }: View, { loads }: Tile, stored: readonly [string, Result][]): Stages {
  const vectors = Array.from({ length: loads }, (_, at) => `unpack(fetched${at}, rowInfo, first${at})`);
  const hasSums = entriesOf(program.columnSums).length > 0;
  const { by } = program.reduce as Reduce;
  const summaryOf = (terms: (at: number) => string): string =>
    merged(
      vectors.map((_, at) => `summarize(${terms(at)}, first${at})`),
      rescales(by) ? 'mergeAlike' : 'merge',
    );
  return {
    placeVectors: (chunk) =>
      unroll(
        loads,
        (at) =>
          `let first${at} = (${chunk} * ${loads}u + ${at}u) * params.threadsPerRow * ${width}u + id.lane * ${run}u;`,
      ),
    fetchRow: (keyword, rowInfo, fetched, row) => [
      `${keyword} ${rowInfo} = loadRowInfo(min(${row}, params.rows - 1u));`,
      unroll(loads, (at) => `${keyword} ${fetched}${at} = fetch(${rowInfo}, first${at});`),
    ],
    reduceInThread: [
      vectors.map((vector, at) => `let terms${at} = termsOf(${vector});`),
      `var partial = ${summaryOf((at) => `terms${at}`)};`,
      rescales(by) && rescalePartial(by, loads, summaryOf),
    ],
    storeResults: wgsl`
      let results = finish(rowTotal(id.localRow));
      ${stored.length > 0 && ['if (id.lane == 0u) {', stored.map(storeResult), '}']}`,
    storeOutputs: vectors.map(
      (vector, at) => wgsl`
        if (first${at} < params.length) {
          let vector = ${vector};
          storeOutputs(vector, rowInfo, first${at}, results);
          ${hasSums && `sums${at} = accumulate(sums${at}, vector);`}
        }`,
    ),
  };
}

/** Each thread works on one chunk of one row. Adjacent workgroups take adjacent rows. */
function singleRowMain(stages: Stages, goal: Goal, isReversed = false): Code {
  const isChunked = goal === 'summaries';
  return wgsl`
    let id = threadIdOf(thread);
    let block = ${isReversed ? 'params.groups - 1u - group' : 'group'};
    let chunk = ${isChunked ? 'block / params.rowBlocks' : '0u'};
    let row = (block - chunk * params.rowBlocks) * params.rowsPerGroup + id.localRow;
    ${stages.placeVectors('chunk')}
    ${stages.fetchRow('let', 'rowInfo', 'fetched', 'row')}
    ${stages.reduceInThread}
    reduceRow(id, partial);
    if (!id.isActive || row >= params.rows) { return; }
    ${isChunked ? 'if (id.lane == 0u) { partials[chunk * params.rows + row] = rowTotal(id.localRow); }' : stages.storeResults}
    ${goal === 'outputs' && stages.storeOutputs}`;
}

/** A persistent workgroup loops over rows with its column sums in registers, and prefetches the next row. */
function persistentMain(stages: Stages, { loads }: Tile): Code {
  return wgsl`
    let id = threadIdOf(thread);
    let partialRow = group * params.rowsPerGroup + id.localRow;
    ${stages.placeVectors('0u')}
    ${unroll(loads, (at) => `var sums${at}: Sums;`)}
    ${stages.fetchRow('var', 'rowInfo', 'fetched', 'partialRow')}
    for (var rowBlock = group; rowBlock < params.rowBlocks; rowBlock += params.groups) {
      let row = rowBlock * params.rowsPerGroup + id.localRow;
      ${stages.fetchRow('let', 'nextRowInfo', 'next', 'row + params.groups * params.rowsPerGroup')}
      ${stages.reduceInThread}
      // All must have read the last row's total before it is overwritten.
      workgroupBarrier();
      reduceRow(id, partial);
      if (id.isActive && row < params.rows) {
        ${stages.storeResults}
        ${stages.storeOutputs}
      }
      rowInfo = nextRowInfo;
      ${unroll(loads, (at) => `fetched${at} = next${at};`)}
    }
    if (!id.isActive) { return; }
    ${unroll(loads, (at) => `if (first${at} < params.length) { storeSums(sums${at}, partialRow, first${at}); }`)}`;
}

/** The shader that takes the rows of a program as far as `goal`. */
export function reduceShader(view: View, tile: Tile, goal: Goal): ShaderSource<string, string> {
  const { program, access } = view;
  const reduce = program.reduce as Reduce;
  const isWhole = goal === 'outputs';
  const hasSums = isWhole && entriesOf(program.columnSums).length > 0;
  const stored = entriesOf(reduce.results).filter(([, { isInternal }]) => !(isWhole && isInternal));
  const stages = stagesOf(view, tile, stored);
  const partialSums = Object.fromEntries(
    entriesOf(program.columnSums).map(([name]) => [`${name}Partial`, { type: 'f32' as const }]),
  );
  return {
    bindings: {
      ...operandBindings(view),
      ...(goal === 'summaries'
        ? { partials: writes(reduce.by.summaryType) }
        : writeBindings(Object.fromEntries(stored), 'narrow')),
      ...(isWhole && writeBindings({ ...program.outputs, ...partialSums }, access)),
    },
    uniforms: {
      ...program.uniforms,
      rows: 'u32',
      length: 'u32',
      inner: 'u32',
      rowsPerGroup: 'u32',
      threadsPerRow: 'u32',
      rowBlocks: 'u32',
    },
    threads: tile.threads,
    fault: program.fault,
    declarations: [
      operandTypes(view),
      vectorLoads(view),
      summaryFunctions(view, reduce),
      rowReduceFunctions(reduce.by, access, tile.threads),
      goal !== 'summaries' && resultFunctions(reduce),
      isWhole && outputStores(view),
      hasSums && columnSumFunctions(view),
    ],
    main: hasSums ? persistentMain(stages, tile) : singleRowMain(stages, goal, program.isReversed),
  };
}
