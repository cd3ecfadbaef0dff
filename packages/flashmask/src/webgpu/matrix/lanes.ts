// Which scores each lane takes in the softmax step: a run of columns of one row, from `firstColumn` on.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import type { ThreadScores } from '../common/softmax.js';
import { streamedStat } from './loads.js';
import {
  allLanesHaveRows,
  laneColumns,
  lanesPerRow,
  type MatrixConfig,
  matrixTile,
  type RowTiles,
  smemLayout,
} from './smem.js';

function hasRow(config: MatrixConfig): string {
  return `subgroup < ${(lanesPerRow(config) * matrixTile(config).blockM) / config.lanes}u`;
}

export function inSoftmaxLanes(config: MatrixConfig, code: Code): Code {
  return allLanesHaveRows(config) ? code : [`if (${hasRow(config)}) {`, code, '}'];
}

/**
 * Declares the warp's and the lane's coordinates. Of each eight lanes, four take rows of an even fragment and four of
 * an odd one. Some of the remainders change nothing, but let the compiler see that every index is in bounds.
 */
export function laneLayout(config: MatrixConfig): string {
  const { warps, warpsPerRow, fragment, lanes, blockN } = config;
  const { scores, probabilities } = smemLayout(config);
  const rowsPerWarp = lanes / lanesPerRow(config);
  const placeIn = ({ start, stride, density, toEven, toOdd }: RowTiles): string =>
    `${start}u + fragmentPair * ${toEven}u + isOdd * ${toOdd}u + fragmentRow * ${stride}u + firstColumn / ${density}u`;
  return wgsl`
    let warpColumn = subgroup % ${warpsPerRow}u;
    let warpRow = subgroup % ${warps}u / ${warpsPerRow}u;
    let unswizzledRow = (subgroup * ${rowsPerWarp}u + lane % ${rowsPerWarp}u) % ${matrixTile(config).blockM}u;
    let fragmentPair = unswizzledRow / ${2 * fragment}u;
    let isOdd = unswizzledRow / 4u % 2u;
    let fragmentRow = unswizzledRow % ${2 * fragment}u / 8u * 4u + unswizzledRow % 4u;
    let rowIndex = (2u * fragmentPair + isOdd) * ${fragment}u + fragmentRow;
    let firstColumn = lane / ${rowsPerWarp}u % ${lanesPerRow(config)}u * ${blockN / lanesPerRow(config)}u;
    let isLeader = firstColumn == 0u && ${hasRow(config)};
    let scoresAt = ${placeIn(scores)};
    let probabilitiesAt = ${placeIn(probabilities)};`;
}

/** Declares `maxOverRow` and `sumOverRow`: butterfly reductions over the lanes that share a row. */
export function laneFunctions(config: MatrixConfig): Code {
  return Object.entries({ maxOverRow: 'max(value, other)', sumOverRow: 'value + other' }).map(([name, combine]) => {
    const exchange = (round: number): string =>
      `{ let other = subgroupShuffleXor(value, ${config.lanes >> (round + 1)}u); value = ${combine}; }`;
    return wgsl`
      fn ${name}(own: f32) -> f32 {
        var value = own;
        ${unroll(Math.log2(lanesPerRow(config)), exchange)}
        return value;
      }`;
  });
}

/** A lane reads S and dP from shared memory as f32, and writes P and dS there as f16, two vec4s to an element. */
export function laneScores(config: MatrixConfig): ThreadScores {
  const { blockN } = config;
  const column = (i: number): string => `(firstColumn + ${4 * i}u)`;
  return {
    config,
    vec4s: laneColumns(config) / 4,
    isExact: false,
    column,
    load: (gemm, i) => `bitcast<vec4f>(smem[scoresAt + ${(gemm * blockN) / 4 + i}u])`,
    store: (gemm, i, value) => wgsl`
      let packed${gemm}_${i} = toF16(${value});
      ${i % 2 === 1 && `smem[probabilitiesAt + ${(gemm * blockN) / 8 + (i >> 1)}u] = vec4u(packed${gemm}_${i - 1}, packed${gemm}_${i});`}`,
    stat: (i, word) => streamedStat(config, column(i), word),
    maxOverRow: (value) => `maxOverRow(${value})`,
  };
}
