// Row statistics: what the softmax step needs of a row beside its elements. For a query in the backward that is its lse
// and delta, and with dropout every row has a salt.
//
// `preprocess.ts` writes them to `stats`, `[B, Hq, padded Sq / 4, STAT_WORDS, 4]`, where one vec4 holds one statistic
// of four rows.
//
// P is `exp2(S · scale · log2(e) − lse)`. But a large f32 has few bits of fraction, and P depends on the fraction. So a
// row with a large lse is marked, and gets a NaN in its place. The `stats` pass then takes that row's softmax again, to
// find its `rowMax`, its `lseOverMax` and its delta. An exact kernel uses those where it meets the NaN. A matrix kernel
// lets the NaN through, which marks every row of a gradient that depends on it. In bf16 the other rows' `lseOverMax` is
// 0, less the logarithm of the weight that `part.ts` gives the keys.
import { wgsl } from '@wgops/core/kernel';
import { DROPOUT_FUNCTIONS } from '../../dropout.js';
import { TILE } from '../../plan/layout.js';
import { holdsQueries, type PassConfig } from './passes.js';

/** Logarithms are in base 2, `delta` is `dOut·out − dLse`, and `dOutNorm` is an L1 norm. */
export const STATS = { lse: 0, delta: 1, sinkWeight: 2, dOutNorm: 3, rowMax: 4, lseOverMax: 5 } as const;
export const STAT_WORDS = 6;

/** The lse of a row that saw nothing, and of those that pad the last tile. It makes P zero. */
export const EMPTY_LSE = '1e38';

/** Declares `statAt(plane, token, word)`, an index into `stats` as scalars. A plane is one batch item and query head. */
export function statIndex(tiles: string): string {
  return wgsl`
    fn statAt(plane: u32, token: u32, word: u32) -> u32 {
      return ((plane * ${tiles} * ${TILE / 4}u + token / 4u) * ${STAT_WORDS}u + word) * 4u + token % 4u;
    }`;
}

const STATS_AT = /* @__PURE__ */ wgsl`
  ${statIndex('tilesIn(params.queryLength)')}
  // The index in \`stats\`, as vec4s, of the first statistic of the four queries that include this one.
  fn statsAt(batch: u32, head: u32, token: u32) -> u32 {
    return statAt(batch * params.queryHeads + head, token & ~3u, 0u) / 4u;
  }`;

export const POSITIONS: string = `
  // Where dropout and ALiBi take four rows to be.
  fn positionsOf(section: u32, tokens: vec4u) -> vec4u {
    if (section == 0u) { return tokens; }
    let at = section + tokens;
    return vec4u(planWord(at.x), planWord(at.y), planWord(at.z), planWord(at.w));
  }`;

/** How many statistics a streamed row has: for a query its lse and delta, and last, with dropout, its salt. */
export function streamedStatCount(config: PassConfig): number {
  return (holdsQueries(config) ? 0 : 2) + Number(config.hasDropout);
}

function declareStreamedStat(config: PassConfig): string {
  const positions = (side: string): string => `positionsOf(params.${side}Positions, token + vec4u(0u, 1u, 2u, 3u))`;
  const ofQueries = wgsl`
    ${config.hasDropout && `if (word == 2u) { return querySalts(list.work.batch, list.head, ${positions('query')}); }`}
    if (token >= params.queryLength) { return bitcast<vec4u>(vec4f(select(0.0, ${EMPTY_LSE}, word == ${STATS.lse}u))); }
    return stats[statsAt(list.work.batch, list.head, token) + word];`;
  return wgsl`
    // One statistic of the four streamed rows from \`token\` on.
    fn streamedStat(list: BlockList, token: u32, word: u32) -> vec4u {
      ${holdsQueries(config) ? `return keySalts(${positions('key')});` : ofQueries}
    }`;
}

function declareRowInfo(config: PassConfig): string {
  const salts = holdsQueries(config)
    ? 'querySalts(list.work.batch, row.head, positionsOf(params.queryPositions, vec4u(row.token)))'
    : 'keySalts(positionsOf(params.keyPositions, vec4u(row.token)))';
  const load = (stat: keyof typeof STATS): string =>
    `info.${stat} = bitcast<f32>(stats[statsAt(list.work.batch, row.head, row.token) + ${STATS[stat]}u][row.token % 4u]);`;
  return wgsl`
    // A resident row's statistics, and for a key its mask record.
    struct RowInfo {
      token: u32,
      record: vec4u,
      lse: f32,
      delta: f32,
      dOutNorm: f32,
      salt: u32,
      ${config.mods && 'scoreRow: ScoreRow,'}
    }
    fn rowInfoOf(list: BlockList, row: Row) -> RowInfo {
      var info = RowInfo();
      info.token = row.token;
      ${!holdsQueries(config) && 'info.record = recordOf(list, row.token);'}
      ${config.pass === 'dq' && (['lse', 'delta', 'dOutNorm'] as const).map(load)}
      ${config.hasDropout && `info.salt = ${salts}.x;`}
      ${config.mods && `info.scoreRow = scoreRowOf(list.work.batch, ${holdsQueries(config) ? 'row' : 'list'}.head, row.token);`}
      return info;
    }`;
}

/** Declares `streamedStat(list, token, word)` and `rowInfoOf(list, row)`. */
export function rowStatDeclarations(config: PassConfig): string {
  return wgsl`
    ${config.hasDropout && DROPOUT_FUNCTIONS}
    ${(config.hasDropout || config.mods?.hasPositions) && POSITIONS}
    ${config.pass !== 'forward' && STATS_AT}
    ${streamedStatCount(config) > 0 && declareStreamedStat(config)}
    ${declareRowInfo(config)}`;
}
