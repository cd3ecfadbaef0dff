// The shader in which teams load rows, or chunks of them, into registers and reduce them.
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
import { teamFunctions } from './team.js';
import type { Tile } from './tiling.js';
import { mergeFunctions, rescaleOwn, rescalingFunctions } from './units.js';
import { columnAt, isPacked, type View } from './view.js';

/**
 * How far the shader takes a row.
 * - `summaries`: a team has a chunk of it, and stores the chunk's summary at `[chunk, row]`.
 * - `results`: a team has all of it, and stores every result.
 * - `outputs`: a team has all of it, and also stores the outputs and its share of the column sums.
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

/** A word of halves is written by the even row's team. The odd row's is in the same workgroup. */
function storeResult([name, { type }]: [string, Result]): Code {
  if (!isPacked(type)) return `${name}[row] = results.${name};`;
  return wgsl`
    if (row % 2u == 0u) {
      let odd = select(0.0, finish(teamTotal(seat.team + 1u)).${name}, row + 1u < params.rows);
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
    // Each team of the launch has a row of its own, in arrays that are contiguous whatever the layout.
    fn storeSums(sums: Sums, team: u32, first: u32) {
      var line: Row;
      line.start = team * params.length;
      ${sums.map(([name], sum) =>
        storeVector(
          { ...view, access: view.access === 'wide' ? 'wide' : 'narrow' },
          `${name}Share`,
          'f32',
          valuesOf(sum),
        ),
      )}
    }`;
}

/** The parts of an entry point. A thread's vectors are `fetched0` and so on, at the columns from `first0`. */
interface Stages {
  placeVectors(chunk: string): Code;
  fetchRow(keyword: 'let' | 'var', line: string, fetched: string, row: string): Code;
  readonly summarizeOwn: Code;
  readonly storeResults: Code;
  readonly storeOutputs: Code;
}

function stagesOf({ program, width, run }: View, { loads }: Tile, stored: readonly [string, Result][]): Stages {
  const vectors = Array.from({ length: loads }, (_, at) => `unpack(fetched${at}, line, first${at})`);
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
        (at) => `let first${at} = (${chunk} * ${loads}u + ${at}u) * params.lanes * ${width}u + seat.lane * ${run}u;`,
      ),
    fetchRow: (keyword, line, fetched, row) => [
      `${keyword} ${line} = openRow(min(${row}, params.rows - 1u));`,
      unroll(loads, (at) => `${keyword} ${fetched}${at} = fetch(${line}, first${at});`),
    ],
    summarizeOwn: [
      vectors.map((vector, at) => `let terms${at} = termsOf(${vector});`),
      `var own = ${summaryOf((at) => `terms${at}`)};`,
      rescales(by) && rescaleOwn(by, loads, summaryOf),
    ],
    storeResults: wgsl`
      let results = finish(teamTotal(seat.team));
      ${stored.length > 0 && ['if (seat.lane == 0u) {', stored.map(storeResult), '}']}`,
    storeOutputs: vectors.map(
      (vector, at) => wgsl`
        if (first${at} < params.length) {
          let vector = ${vector};
          storeOutputs(vector, line, first${at}, results);
          ${hasSums && `sums${at} = accumulate(sums${at}, vector);`}
        }`,
    ),
  };
}

/** A team takes one chunk of one row. Neighbouring workgroups take neighbouring rows. */
function onceMain(stages: Stages, goal: Goal, isReversed = false): Code {
  const isChunked = goal === 'summaries';
  return wgsl`
    let seat = seatOf(thread);
    let turn = ${isReversed ? 'params.groups - 1u - group' : 'group'};
    let chunk = ${isChunked ? 'turn / params.batches' : '0u'};
    let row = (turn - chunk * params.batches) * params.teams + seat.team;
    ${stages.placeVectors('chunk')}
    ${stages.fetchRow('let', 'line', 'fetched', 'row')}
    ${stages.summarizeOwn}
    reduceTeam(seat, own);
    if (!seat.isTaken || row >= params.rows) { return; }
    ${isChunked ? 'if (seat.lane == 0u) { partials[chunk * params.rows + row] = teamTotal(seat.team); }' : stages.storeResults}
    ${goal === 'outputs' && stages.storeOutputs}`;
}

/** A team takes many rows in turn and keeps its column sums in registers. It loads the next row while on this one. */
function summingMain(stages: Stages, { loads }: Tile): Code {
  return wgsl`
    let seat = seatOf(thread);
    let team = group * params.teams + seat.team;
    ${stages.placeVectors('0u')}
    ${unroll(loads, (at) => `var sums${at}: Sums;`)}
    ${stages.fetchRow('var', 'line', 'fetched', 'team')}
    for (var batch = group; batch < params.batches; batch += params.groups) {
      let row = batch * params.teams + seat.team;
      ${stages.fetchRow('let', 'nextLine', 'next', 'row + params.groups * params.teams')}
      ${stages.summarizeOwn}
      // All must have read the last row's total before it is overwritten.
      workgroupBarrier();
      reduceTeam(seat, own);
      if (seat.isTaken && row < params.rows) {
        ${stages.storeResults}
        ${stages.storeOutputs}
      }
      line = nextLine;
      ${unroll(loads, (at) => `fetched${at} = next${at};`)}
    }
    if (!seat.isTaken) { return; }
    ${unroll(loads, (at) => `if (first${at} < params.length) { storeSums(sums${at}, team, first${at}); }`)}`;
}

/** The shader that takes the rows of a program as far as `goal`. */
export function reduceShader(view: View, tile: Tile, goal: Goal): ShaderSource<string, string> {
  const { program, access } = view;
  const reduce = program.reduce as Reduce;
  const isWhole = goal === 'outputs';
  const hasSums = isWhole && entriesOf(program.columnSums).length > 0;
  const stored = entriesOf(reduce.results).filter(([, { isInternal }]) => !(isWhole && isInternal));
  const stages = stagesOf(view, tile, stored);
  const shares = Object.fromEntries(
    entriesOf(program.columnSums).map(([name]) => [`${name}Share`, { type: 'f32' as const }]),
  );
  return {
    bindings: {
      ...operandBindings(view),
      ...(goal === 'summaries'
        ? { partials: writes(reduce.by.summaryType) }
        : writeBindings(Object.fromEntries(stored), 'narrow')),
      ...(isWhole && writeBindings({ ...program.outputs, ...shares }, access)),
    },
    uniforms: {
      ...program.uniforms,
      rows: 'u32',
      length: 'u32',
      inner: 'u32',
      teams: 'u32',
      lanes: 'u32',
      batches: 'u32',
    },
    threads: tile.threads,
    fault: program.fault,
    declarations: [
      operandTypes(view),
      vectorLoads(view),
      summaryFunctions(view, reduce),
      teamFunctions(reduce.by, access, tile.threads),
      goal !== 'summaries' && resultFunctions(reduce),
      isWhole && outputStores(view),
      hasSums && columnSumFunctions(view),
    ],
    main: hasSums ? summingMain(stages, tile) : onceMain(stages, goal, program.isReversed),
  };
}
