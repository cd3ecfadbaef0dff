import { unroll } from '@wgops/core/internal';
import { reads, wgsl, writes } from '@wgops/core/kernel';
import { ownsQueries } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { accuracyDeclarations, usesRanges } from './accuracy.js';
import { arenaOf, type Bands, lanesPerRow, type MatrixConfig, matrixTile } from './arena.js';
import { HIDDEN_BITS } from './masking.js';
import { sharedNoteDeclarations } from './notes.js';
import { laneWeighs } from './step.js';
import { storeSums } from './transfer.js';
import { matrixWalk } from './walk.js';

/** Declares `name(own)`, which combines the values of the lanes that share a row. */
function rowReduction(config: MatrixConfig, name: string, combine: string): string {
  const exchange = (round: number): string =>
    `{ let other = subgroupShuffleXor(value, ${config.lanes >> (round + 1)}u); value = ${combine}; }`;
  return wgsl`
    fn ${name}(own: f32) -> f32 {
      var value = own;
      ${unroll(Math.log2(lanesPerRow(config)), exchange)}
      return value;
    }`;
}

function laneDeclarations(config: MatrixConfig): string {
  const scaled = (quad: string): string =>
    config.dtype === 'f16'
      ? `bitcast<vec2u>(bitcast<vec4h>(${quad}) * f16(factor))`
      : `toHalves(unpackQuad(${quad}) * factor)`;
  return wgsl`
    var<workgroup> arena: array<vec4u, ${arenaOf(config).length}>;
    ${config.pass === 'forward' && 'var<workgroup> movedAt: atomic<u32>;'}
    ${ownsQueries(config) && `var<workgroup> factors: array<f32, ${matrixTile(config).rows}>;`}
    fn toHalves(values: vec4f) -> vec2u {
      return bitcast<vec2u>(vec4h(values));
    }
    // A conversion to f16 rounds to nearest even on every device with matrix units, unlike pack2x16float.
    fn packResult(values: vec4f) -> vec2u {
      return ${config.dtype === 'f16' ? 'toHalves' : 'packQuad'}(values);
    }
    // In f16 the factor is only ever a sign, so the product is exact.
    fn toOperands(item: vec4u, factor: f32) -> vec4u {
      return vec4u(${['xy', 'zw'].map((half) => scaled(`item.${half}`)).join(', ')});
    }
    ${[rowReduction(config, 'rowMax', 'max(value, other)'), rowReduction(config, 'rowSum', 'value + other')]}`;
}

/**
 * Names this subgroup's fragments, and what this lane weighs: a row, from `firstColumn` on. Of each eight lanes, four
 * take rows of an even band and four of an odd one. Some of the remainders change nothing. They let the compiler see
 * that every index is in bounds.
 */
function prelude(config: MatrixConfig): string {
  const { subgroups, team, fragment, lanes, step } = config;
  const { products, weights } = arenaOf(config);
  const [{ rows }, sharers] = [matrixTile(config), lanesPerRow(config)];
  const placeIn = ({ start, stride, density, toEven, toOdd }: Bands): string =>
    `${start}u + pair * ${toEven}u + odd * ${toOdd}u + bandRow * ${stride}u + firstColumn / ${density}u`;
  return wgsl`
    let member = subgroup % ${team}u;
    let teamIndex = subgroup % ${subgroups}u / ${team}u;
    let seat = (subgroup * ${lanes / sharers}u + lane % ${lanes / sharers}u) % ${rows}u;
    let pair = seat / ${2 * fragment}u;
    let odd = seat / 4u % 2u;
    let bandRow = seat % ${2 * fragment}u / 8u * 4u + seat % 4u;
    let laneRow = (2u * pair + odd) * ${fragment}u + bandRow;
    let firstColumn = lane / ${lanes / sharers}u % ${sharers}u * ${step / sharers}u;
    let leads = firstColumn == 0u && ${laneWeighs(config)};
    let productsAt = ${placeIn(products)};
    let weightsAt = ${placeIn(weights)};`;
}

export function matrixSource(config: MatrixConfig): SweepSource {
  const { begin, walk, end } = matrixWalk(config);
  return sweepSource(config, {
    tile: matrixTile(config),
    usesMatrices: true,
    operandType: 'vec4u',
    pieceQuads: 2,
    bindings: { ranges: usesRanges(config) && reads('f32'), redo: writes('atomic<u32>') },
    declarations: [accuracyDeclarations(config), laneDeclarations(config), sharedNoteDeclarations(config), HIDDEN_BITS],
    prelude: prelude(config),
    threadRow: 'laneRow',
    begin,
    walksOn: true,
    walk,
    end: [end, storeSums(config)],
  });
}
