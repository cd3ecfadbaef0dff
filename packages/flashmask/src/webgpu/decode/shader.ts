// The forward for a few rows, whose time is that of reading K and V. So they go from storage straight to the registers
// of the threads that multiply them, in f32, and a register is loaded again as soon as its item is used.
//
// A *strand* of threads takes four keys of each step, and keeps its own softmax until the end. It has a *team* for each
// band of rows, whose members hold a slice of the columns each. Teams leave their partial products in workgroup memory,
// where one thread for each row of each strand adds them up and weighs them. That pair is a *seat*.
import { isHalf, unroll, vec4Type } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import {
  addToSums,
  arithmeticDeclarations,
  clearSums,
  type Patch,
  rescaleSums,
  type StreamedQuad,
  sumOf,
  takeProducts,
} from '../portable/arithmetic.js';
import { widthOf } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { weighStep } from '../sweep/weigh.js';
import { countsOf, type DecodeConfig, decodeTile, itemQuads } from './tiling.js';

type Streamed = 'k' | 'v';
const STREAMED = ['k', 'v'] as const;

function itemType(config: DecodeConfig): string {
  return isHalf(config.dtype) && itemQuads(config) === 2 ? 'vec4u' : vec4Type(config.dtype);
}

function itemsIn(config: DecodeConfig, tensor: Streamed): number {
  return widthOf(config, tensor) / 4 / itemQuads(config);
}

/** Items in a member's slice of a row. They lie a team apart. */
function sliceItems(config: DecodeConfig, tensor: Streamed): number {
  return Math.ceil(itemsIn(config, tensor) / config.members);
}

function patchOf(config: DecodeConfig, tensor: Streamed): Patch {
  return { rows: config.teamRows, quads: sliceItems(config, tensor) * itemQuads(config) };
}

/** Quad `at` of a slice whose items are named `name0`, `name1` and so on. Past the row's end it is zero. */
function sliceQuad(config: DecodeConfig, tensor: Streamed, name: string, at: number): string {
  const [item, half] = itemQuads(config) === 2 ? [at >> 1, ['.xy', '.zw'][at % 2]] : [at, ''];
  const quad = `unpackQuad(${name}${item}${half})`;
  const left = itemsIn(config, tensor) - item * config.members;
  return left < config.members ? `select(vec4f(), ${quad}, member < ${left}u)` : quad;
}

function streamedQuad(config: DecodeConfig, tensor: Streamed): StreamedQuad {
  return (key, at) => sliceQuad(config, tensor, `${tensor}${key}_`, at);
}

/** The seat of one of this team's rows. Seats go through every team's first row, then every team's second. */
function seatOf(config: DecodeConfig, row: number): string {
  return `team + ${row * countsOf(config).teams}u`;
}

function loadQueries(config: DecodeConfig): string {
  const { bands } = countsOf(config);
  return unroll(
    config.teamRows,
    (row) => wgsl`
      let first${row} = rowOf(task, ${row * bands}u + team % ${bands}u).index * ${itemsIn(config, 'k')}u + member;
      ${unroll(sliceItems(config, 'k'), (item) => `let q${row}_${item} = q[first${row} + ${item * config.members}u];`)}
      ${unroll(patchOf(config, 'k').quads, (at) => `let owned${row}_${at} = ${sliceQuad(config, 'k', `q${row}_`, at)} * units.q;`)}`,
  );
}

/** `body` for each register that holds an item of this strand's keys, with what it is loaded from for the step `next`. */
function eachItem(config: DecodeConfig, tensor: Streamed, body: (register: string, source: string) => string): string {
  return unroll(4, (key) =>
    unroll(sliceItems(config, tensor), (item) => {
      const place = `4u * strand + ${key}u, member + ${item * config.members}u, ${itemsIn(config, tensor)}u`;
      return body(`${tensor}${key}_${item}`, `${tensor}[streamedIndex(line, next.token, ${place})]`);
    }),
  );
}

/** Loads the step `next`, if the line has it. The condition also keeps compilers from moving loads down to their use. */
function fetch(config: DecodeConfig, tensors: readonly Streamed[]): string {
  return wgsl`
    if (exists(next)) {
      ${tensors.map((tensor) => eachItem(config, tensor, (register, source) => `${register} = ${source};`))}
    }`;
}

function weigh(config: DecodeConfig): string {
  return weighStep(config, {
    quads: 1,
    column: () => '4u * seatStrand',
    product: () => sumOf(config.members, (member) => `partials[seat][${member}]`),
    note: (_, word) => `fetchNote(line, at.token + 4u * seatStrand, ${word}u)`,
    rowMax: (value) => value,
    isExact: true,
    put: (_sum, _quad, value) => `weights[seat] = ${value};`,
  });
}

/** Ends each row's softmax over all strands, and leaves in `factors` each seat's share of the result. */
function joinStrands(config: DecodeConfig): string {
  const { bands, strands } = countsOf(config);
  const eachStrand = (statement: string): string => wgsl`
    for (var other = 0u; other < ${strands}u; other++) {
      let end = ends[seat - seatStrand * ${bands}u + other * ${bands}u];
      ${statement}
    }`;
  return wgsl`
    if (isSeated) { ends[seat] = vec2f(reference, total); }
    workgroupBarrier();
    if (isSeated) {
      var top = LOWEST;
      ${eachStrand('top = max(top, end.x);')}
      var whole = 0.0;
      ${eachStrand('whole += end.y * weightsOf(vec4f(end.x), baseOf(top), units.score).x;')}
      let share = weightsOf(vec4f(reference), baseOf(top), units.score).x;
      factors[seat] = share * finish_out(task, weighedRow, units, top, whole, seatStrand == 0u);
    }`;
}

/**
 * Adds up the strands' sums and stores them, a quad of each slice at a time. A loop would compile faster, but it would
 * take the sums out of the registers, which costs a twentieth of a short call.
 */
function storeSums(config: DecodeConfig): string {
  const { teams, bands, strands } = countsOf(config);
  const [{ rows, quads }, perItem] = [patchOf(config, 'v'), itemQuads(config)];
  const storeQuad = (at: number): string => wgsl`
    workgroupBarrier();
    ${unroll(rows, (row) => `partials[${seatOf(config, row)}][member] = sum${row}_${at} * factors[${seatOf(config, row)}];`)}
    workgroupBarrier();
    for (var row = team; row < ${config.rows}u; row += ${teams}u) {
      let first = row / ${bands}u * ${teams}u + row % ${bands}u;
      let sum = ${sumOf(strands, (strand) => `partials[first + ${strand * bands}u][member]`)};
      let quad = (member + ${Math.floor(at / perItem) * config.members}u) * ${perItem}u + ${at % perItem}u;
      store_out(task, rowOf(task, row), quad, sum);
    }`;
  return unroll(quads, storeQuad);
}

export function decodeSource(config: DecodeConfig): SweepSource {
  const { members, teamRows } = config;
  const { teams, bands } = countsOf(config);
  const seats = teams * teamRows;
  const [owned, sums] = STREAMED.map((tensor) => patchOf(config, tensor));
  return sweepSource(config, {
    tile: decodeTile(config),
    usesMatrices: false,
    operandType: itemType(config),
    declarations: wgsl`
      ${arithmeticDeclarations(config.dtype)}
      // One spare element puts neighbouring seats in different banks.
      var<workgroup> partials: array<array<vec4f, ${members + 1}>, ${seats}>;
      var<workgroup> weights: array<vec4f, ${seats}>;
      var<workgroup> factors: array<f32, ${seats}>;
      var<workgroup> ends: array<vec2f, ${seats}>;`,
    prelude: wgsl`
      let member = thread % ${members}u;
      let team = thread / ${members}u % ${teams}u;
      let strand = team / ${bands}u;
      let seat = thread % ${seats}u;
      let seatStrand = seat % ${teams}u / ${bands}u;
      let isSeated = thread < ${seats}u;`,
    threadRow: `seat / ${teams}u * ${bands}u + seat % ${bands}u`,
    // The first keys are asked for before the queries, so that both are waited for at once.
    begin: wgsl`
      var next = start;
      ${STREAMED.map((tensor) => eachItem(config, tensor, (register) => `var ${register} = ${itemType(config)}();`))}
      ${fetch(config, STREAMED)}
      ${loadQueries(config)}
      ${clearSums(sums)}`,
    walk: wgsl`
      while (exists(next)) {
        let at = next;
        advance(line, &next);
        ${takeProducts(owned, streamedQuad(config, 'k'), (row) => `partials[${seatOf(config, row)}][member]`)}
        ${fetch(config, ['k'])}
        workgroupBarrier();
        if (isSeated) {
          ${weigh(config)}
          factors[seat] = rescale;
        }
        workgroupBarrier();
        ${rescaleSums(sums, (row) => `factors[${seatOf(config, row)}]`)}
        ${addToSums(sums, streamedQuad(config, 'v'), (row) => `weights[${seatOf(config, row)}]`, 'needsMask(at)')}
        ${fetch(config, ['v'])}
      }`,
    end: [joinStrands(config), storeSums(config)],
  });
}
