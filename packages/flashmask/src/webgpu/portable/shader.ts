// The portable sweep, in f32. Workgroup memory delivers one number for every two multiply-adds at best, and a thread
// has no other way to share one. So each stage of a step deals its work out in the way that reads least:
//
//   products  A thread holds a patch of an owned tensor, and multiplies it with the same columns of the streamed rows.
//   weights   One thread for each row adds up those partial products, and weighs them. No other repeats that.
//   sums      A thread holds a patch of a result, and adds the outer product of its rows' weights and its columns.
//
// Where a stage has two tensors, half of the threads take each, which makes patches twice as large.
import { unroll, vec4Type } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, type Product, ROLES, type Sum, takesSoftmax, widthOf } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { outFactor } from '../sweep/store.js';
import { weighStep } from '../sweep/weigh.js';
import {
  addToSums,
  arithmeticDeclarations,
  clearSums,
  eachQuad,
  gatherSums,
  rescaleSums,
  type StreamedQuad,
  sumOf,
  takeProducts,
} from './arithmetic.js';
import { byCrew, type Grid, gridsOf, placeIn, quadIn, rowIn } from './grid.js';
import { type Staging, stagingOf } from './staging.js';
import type { PortableConfig } from './tiling.js';

/** WebGPU's default limit on workgroup memory, which the portable variant keeps to on every device. */
const WORKGROUP_BYTES = 16384;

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
  const load = ({ owned: tensor }: Product): string => {
    const quads = widthOf(config, tensor) / 4;
    return eachQuad(grid, (row, at, id) => {
      const statement = `owned${id} = unpackQuad(${tensor}[index${row} * ${quads}u + ${quadIn(grid, at)}]) * units.${tensor};`;
      return (at + 1) * grid.members <= quads ? statement : `if (${quadIn(grid, at)} < ${quads}u) { ${statement} }`;
    });
  };
  return wgsl`
    ${unroll(grid.rows, (row) => `let index${row} = rowOf(task, ${rowIn(grid, row)}).index;`)}
    ${eachQuad(grid, (_row, _at, id) => `var owned${id} = vec4f();`)}
    ${byCrew(grid, ROLES[config.pass].products, load)}`;
}

/**
 * Who weighs a step: the first `threads` threads, each some `quads` of one row. An online softmax has one thread for
 * each row.
 */
function weighersOf(config: PortableConfig): { threads: number; quads: number } {
  const { rows, step } = config;
  return takesSoftmax(config) ? { threads: rows, quads: step / 4 } : { threads: (rows * step) / 4, quads: 1 };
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
    quads: weighersOf(config).quads,
    column: (quad) => `4u * (ownQuad + ${quad}u)`,
    product: (product, quad) =>
      sumOf(members, (member) => `partials[ownQuad + ${quad}u][${product}][${member}][ownRow]`),
    note: (quad, word) => `note${quad}_${word}`,
    rowMax: (value) => value,
    isExact: true,
    put: (sum, quad, value) => `weights[ownQuad + ${quad}u][${sum}][ownRow] = ${value};`,
  });
  return wgsl`
    if (weighs) {
      ${statements}
      ${config.pass === 'forward' && 'factors[ownRow] = rescale;'}
    }`;
}

/** Stores in loops, which take far less time to compile than a store for each quad. */
function storeSums({ pass }: PortableConfig, grid: Grid): string {
  if (pass === 'stats') return 'if (weighs) { store_stats(task, weighedRow, units, reference, total, dotTotal); }';
  const store = ({ result }: Sum): string => {
    const factor = result === 'out' ? 'factors[index]' : `units.${result}`;
    return `store_${result}(task, stored, sumMember + at * ${grid.members}u, sums[row * ${grid.quads}u + at] * ${factor});`;
  };
  return wgsl`
    ${pass === 'forward' && [`if (weighs) { factors[ownRow] = ${outFactor('total', 'true')}; }`, 'workgroupBarrier();']}
    ${gatherSums(grid)}
    for (var row = 0u; row < ${grid.rows}u; row++) {
      let index = sumTeam + row * ${grid.teams}u;
      let stored = rowOf(task, index);
      for (var at = 0u; at < ${grid.quads}u; at++) {
        ${byCrew(grid, ROLES[pass].sums, store)}
      }
    }`;
}

export function portableSource(config: PortableConfig): SweepSource {
  const { pass, rows, isRedo } = config;
  const hasSums = pass !== 'stats';
  const roles = ROLES[pass];
  const [products, sums] = gridsOf(config);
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
      // A redo seldom runs and is always compiled, so it has only the short form.
      isRedo || 'isMasked',
    );
  return sweepSource(config, {
    tile: config,
    usesMatrices: false,
    isRedo,
    operandType: vec4Type(config.dtype),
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
    threadRow: 'ownRow',
    begin: [loadOwned(config, products), hasSums && clearSums(sums)],
    walk: wgsl`
      ${staging.start}
      for (var taken = 0u; exists(at); taken++) {
        let isMasked = needsMask(at);
        ${fetchNotes(config)}
        ${unroll(quads, multiply)}
        workgroupBarrier();
        ${weigh(config, products)}
        ${staging.beforeSums}
        ${pass === 'forward' && rescaleSums(sums, (row) => `factors[${rowIn(sums, row)}]`)}
        ${hasSums && unroll(quads, add)}
        ${staging.afterSums}
      }
      workgroupBarrier();`,
    end: storeSums(config, sums),
  });
}
