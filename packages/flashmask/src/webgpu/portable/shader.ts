// The portable sweep, in f32. What limits it is workgroup memory, which delivers a number for every two multiply-adds
// at best. So each stage of a step shares the work out in the way that reads least:
//
//   products  A thread holds a patch of an owned tensor, and multiplies it with the same columns of the streamed rows.
//   weights   One thread for each row adds up those partial products, and weighs them. No other repeats that.
//   sums      A thread holds a patch of a result, and adds the outer product of its rows' weights and its columns.
//
// Where a stage has two tensors, half of the threads take each, which makes patches twice as large.
import { type Code, quadType, unroll, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, type Result, ROLES, widthOf } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { resultFactor } from '../sweep/store.js';
import { weighStep } from '../sweep/weigh.js';
import {
  addToSums,
  arithmeticDeclarations,
  clearSums,
  eachQuad,
  rescaleSums,
  type StreamedQuad,
  sumOf,
  takeProducts,
} from './arithmetic.js';
import { type Staging, stagingOf } from './staging.js';
import { type Grid, type PortableConfig, productGrid, sumGrid } from './tiling.js';

/** WebGPU's default limit on workgroup memory, which the portable variant keeps to on every device. */
const WORKGROUP_BYTES = 16384;

/** Names a thread's place in a grid. A read costs half if pairs of neighbours share it, and here they share both. */
function placeIn({ name, crews, teams, members }: Grid): string {
  const pair = Math.min(members, 2);
  return wgsl`
    let ${name}Crew = thread / ${teams * members}u % ${crews}u;
    let ${name}Team = thread / ${pair}u % ${teams}u;
    let ${name}Member = (thread / ${pair * teams}u * ${pair}u + thread % ${pair}u) % ${members}u;`;
}

/** One of this thread's rows among the workgroup's, and one of its quads among a row's. */
function rowIn({ name, teams }: Grid, row: number): string {
  return `${name}Team + ${row * teams}u`;
}

function quadIn({ name, members }: Grid, at: number): string {
  return `${name}Member + ${at * members}u`;
}

/** Has each crew run its own statements. */
function byCrew({ name }: Grid, [first, second]: readonly string[]): string {
  return second === undefined ? first : `if (${name}Crew == 0u) {\n${first}\n} else {\n${second}\n}`;
}

/** What a thread reads of one quad of the rows that stream past its crew. */
function streamedQuad(
  grid: Grid,
  staging: Staging,
  roles: readonly { streamed: Operand }[],
  quad: number,
): StreamedQuad {
  const [first, second] = roles.map(({ streamed }) => staging.slotOf(streamed));
  const slot = second === undefined ? first : `select(${first}, ${second}, ${grid.name}Crew == 1u)`;
  return (token, at) => `staged[${slot}][${quadIn(grid, at)} + ${(4 * quad + token) * staging.stride}u]`;
}

function loadOwned(config: PortableConfig, grid: Grid): string {
  const load = (tensor: Operand): string => {
    const quads = widthOf(config, tensor) / 4;
    return eachQuad(grid, (row, at, id) => {
      const statement = `owned${id} = unpackQuad(${tensor}[index${row} * ${quads}u + ${quadIn(grid, at)}]) * units.${tensor};`;
      return (at + 1) * grid.members <= quads ? statement : `if (${quadIn(grid, at)} < ${quads}u) { ${statement} }`;
    });
  };
  return wgsl`
    ${unroll(grid.rows, (row) => `let index${row} = rowOf(task, ${rowIn(grid, row)}).index;`)}
    ${eachQuad(grid, (_row, _at, id) => `var owned${id} = vec4f();`)}
    ${byCrew(
      grid,
      ROLES[config.pass].products.map(({ owned }) => load(owned)),
    )}`;
}

/**
 * Who weighs a step: the first `threads` threads, each some `quads` of one row. A row of the forward has one thread,
 * which holds its softmax.
 */
function weighersOf({ pass, rows, step }: PortableConfig): { threads: number; quads: number } {
  return pass === 'forward' ? { threads: rows, quads: step / 4 } : { threads: (rows * step) / 4, quads: 1 };
}

/** Loads the step's notes a stage before they are needed. */
function fetchNotes(config: PortableConfig): Code {
  const eachNote = (body: (note: string, quad: number, word: number) => string): string =>
    unroll(weighersOf(config).quads, (quad) =>
      unroll(noteWords(config), (word) => body(`note${quad}_${word}`, quad, word)),
    );
  if (noteWords(config) === 0) return false;
  return wgsl`
    ${eachNote((note) => `var ${note} = vec4u();`)}
    if (weighs) {
      ${eachNote((note, quad, word) => `${note} = fetchNote(line, at.token + 4u * (ownQuad + ${quad}u), ${word}u);`)}
    }`;
}

function weigh(config: PortableConfig, { members }: Grid): string {
  const statements = weighStep(config, {
    rows: 1,
    quads: weighersOf(config).quads,
    column: (quad) => `4u * (ownQuad + ${quad}u)`,
    product: (product, _, quad) =>
      sumOf(members, (member) => `partials[ownQuad + ${quad}u][${product}][${member}][ownRow]`),
    note: (quad, word) => `note${quad}_${word}`,
    rowMax: (value) => value,
    power: 'exp2OrNan',
    put: (sum, _, quad, value) => `weights[ownQuad + ${quad}u][${sum}][ownRow] = ${value};`,
  });
  return wgsl`
    if (weighs) {
      ${statements}
      ${config.pass === 'forward' && 'factors[ownRow] = rescale0;'}
    }`;
}

function storeSums({ pass }: PortableConfig, grid: Grid): string {
  const store = (result: Result): string =>
    eachQuad(grid, (row, at, id) => {
      const factor = result === 'out' ? `factors[${rowIn(grid, row)}]` : `units.${result}`;
      return `store_${result}(task, target${row}, ${quadIn(grid, at)}, sum${id} * ${factor});`;
    });
  return wgsl`
    ${pass === 'forward' && [`if (weighs) { factors[ownRow] = ${resultFactor('out', 0, 'total0', 'true')}; }`, 'workgroupBarrier();']}
    ${unroll(grid.rows, (row) => `let target${row} = rowOf(task, ${rowIn(grid, row)});`)}
    ${byCrew(
      grid,
      ROLES[pass].sums.map(({ result }) => store(result)),
    )}`;
}

export function portableSource(config: PortableConfig): SweepSource {
  const { pass, rows } = config;
  const roles = ROLES[pass];
  const [products, sums] = [productGrid(config), sumGrid(config)];
  const [quads, weighers] = [config.step / 4, weighersOf(config).threads];
  const rowBytes = 16 * quads * (products.crews * products.members + sums.crews) + (pass === 'forward' ? 4 : 0);
  const staging = stagingOf(config, WORKGROUP_BYTES - rows * rowBytes);
  const multiply = (quad: number): string =>
    takeProducts(
      products,
      streamedQuad(products, staging, roles.products, quad),
      (row) => `partials[${quad}][productCrew][productMember][${rowIn(products, row)}]`,
    );
  const add = (quad: number): string =>
    addToSums(
      sums,
      streamedQuad(sums, staging, roles.sums, quad),
      (row) => `weights[${quad}][sumCrew][${rowIn(sums, row)}]`,
    );
  return sweepSource(config, {
    tile: config,
    usesMatrices: false,
    operandType: quadType(config.dtype),
    declarations: wgsl`
      ${arithmeticDeclarations(config.dtype)}
      ${staging.declaration}
      alias Quads = array<vec4f, ${rows}>;
      var<workgroup> partials: array<array<array<Quads, ${products.members}>, ${products.crews}>, ${quads}>;
      var<workgroup> weights: array<array<Quads, ${sums.crews}>, ${quads}>;
      ${pass === 'forward' && `var<workgroup> factors: array<f32, ${rows}>;`}`,
    prelude: wgsl`
      ${[products, sums].map(placeIn)}
      let weighs = thread < ${weighers}u;
      let ownRow = thread % ${rows}u;
      let ownQuad = thread % ${weighers}u / ${rows}u;`,
    threadRows: ['ownRow'],
    begin: [loadOwned(config, products), clearSums(sums)],
    walk: wgsl`
      ${staging.start}
      for (var taken = 0u; exists(at); taken++) {
        ${fetchNotes(config)}
        ${unroll(quads, multiply)}
        workgroupBarrier();
        ${weigh(config, products)}
        ${staging.beforeSums}
        ${pass === 'forward' && rescaleSums(sums, (row) => `factors[${rowIn(sums, row)}]`)}
        ${unroll(quads, add)}
        ${staging.afterSums}
      }
      workgroupBarrier();`,
    end: storeSums(config, sums),
  });
}
