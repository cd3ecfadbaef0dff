// Notes are what a step must know of its streamed rows beside their elements. They come as vec4u words, for each
// quad of four rows: if those are queries, their lse and delta; and last, if needed, dropout's salts.
import { wgsl } from '@wgops/core/kernel';
import { EMPTY_LSE, STATS, statIndex } from '../stats.js';
import { ownsQueries, type SweepConfig } from './roles.js';

/** The first words of `stats`, in their order there. */
const STAT_NOTES = 2;

/** The number of words for each quad. */
export function noteWords(config: SweepConfig): number {
  return (ownsQueries(config) ? 0 : STAT_NOTES) + Number(config.hasDropout);
}

/** Declares `statsAt(batch, head, token)`, the index in `stats` of the first word of the quad that holds a query. */
const STATS_AT = /* @__PURE__ */ wgsl`
  ${statIndex('tilesIn(params.queryLength)')}
  fn statsAt(batch: u32, head: u32, token: u32) -> u32 {
    return statAt(batch * params.queryHeads + head, token & ~3u, 0u) / 4u;
  }`;

const KEY_NOTES = 'return keySalts(positionsOf(params.keyPositions, token + vec4u(0u, 1u, 2u, 3u)));';

function queryNotes(hasDropout: boolean): string {
  return wgsl`
    ${
      hasDropout &&
      `if (word == ${STAT_NOTES}u) {
        return querySalts(line.task.batch, line.head, positionsOf(params.queryPositions, token + vec4u(0u, 1u, 2u, 3u)));
      }`
    }
    if (token >= params.queryLength) { return bitcast<vec4u>(vec4f(select(0.0, ${EMPTY_LSE}, word == ${STATS.lse}u))); }
    return stats[statsAt(line.task.batch, line.head, token) + word];`;
}

/** Declares `Owner` and `ownerOf(line, row)`: the same facts about an owned row. */
function declareOwner(config: SweepConfig): string {
  const { pass, hasDropout } = config;
  const isQuery = ownsQueries(config);
  const salts = isQuery
    ? 'querySalts(line.task.batch, row.head, positionsOf(params.queryPositions, vec4u(row.token)))'
    : 'keySalts(positionsOf(params.keyPositions, vec4u(row.token)))';
  return wgsl`
    struct Owner {
      token: u32,
      record: vec4u,
      lse: f32,
      delta: f32,
      dOutNorm: f32,
      salt: u32,
    }
    fn ownerOf(line: Line, row: Row) -> Owner {
      var owner = Owner();
      owner.token = row.token;
      ${!isQuery && 'owner.record = recordOf(line, row.token);'}
      ${
        pass === 'dq' &&
        (['lse', 'delta', 'dOutNorm'] as const).map(
          (stat) =>
            `owner.${stat} = bitcast<f32>(stats[statsAt(line.task.batch, row.head, row.token) + ${STATS[stat]}u][row.token % 4u]);`,
        )
      }
      ${hasDropout && `owner.salt = ${salts}.x;`}
      return owner;
    }`;
}

/** Declares `fetchNote(line, token, word)` for the quad that starts at `token`, `recordOf`, `ownerOf` and `hides`. */
export function noteDeclarations(config: SweepConfig): string {
  return wgsl`
    ${config.pass !== 'forward' && STATS_AT}
    ${
      noteWords(config) > 0 &&
      `fn fetchNote(line: Line, token: u32, word: u32) -> vec4u {
        ${ownsQueries(config) ? KEY_NOTES : queryNotes(config.hasDropout)}
      }`
    }
    fn recordOf(line: Line, key: u32) -> vec4u {
      return select(plan[line.plane * params.keyLength + key], vec4u(0u, params.queryLength, 0u, 0u), key >= params.keyLength);
    }
    ${declareOwner(config)}
    fn hides(record: vec4u, query: u32) -> bool {
      let isWithin = ((record.x <= query) & (query < record.y)) | ((record.z <= query) & (query < record.w));
      return isWithin${!ownsQueries(config) && ' | (query >= params.queryLength)'};
    }`;
}
