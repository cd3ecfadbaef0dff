// Notes are what a step must know of its streamed rows beside their elements. They come as vec4u words, for each
// quad of four rows: if those are queries, their lse and delta; and last, if needed, dropout's salts.
import { wgsl } from '@wgops/core/kernel';
import { TILE } from '../../plan/layout.js';
import { ownsQueries, type SweepConfig } from './roles.js';

export const LSE_NOTE = 0;
export const DELTA_NOTE = 1;

/** The number of words for each quad. */
export function noteWords(config: SweepConfig): number {
  return (ownsQueries(config) ? 0 : 2) + Number(config.hasDropout);
}

/** Declares `statsAt(batch, head, token)`, the index of the two words of `stats` for the quad that holds a query. */
const STATS_AT = `
  fn statsAt(batch: u32, head: u32, token: u32) -> u32 {
    return 2u * ((batch * params.queryHeads + head) * tilesIn(params.queryLength) * ${TILE / 4}u + token / 4u);
  }`;

const KEY_NOTES = 'return keySalts(positionsOf(params.keyPositions, token + vec4u(0u, 1u, 2u, 3u)));';

function queryNotes(hasDropout: boolean): string {
  return wgsl`
    ${
      hasDropout &&
      `if (word == 2u) {
        return querySalts(line.task.batch, line.head, positionsOf(params.queryPositions, token + vec4u(0u, 1u, 2u, 3u)));
      }`
    }
    if (token >= params.queryLength) { return bitcast<vec4u>(vec4f(select(0.0, 1e38, word == ${LSE_NOTE}u))); }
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
      salt: u32,
    }
    fn ownerOf(line: Line, row: Row) -> Owner {
      var owner = Owner();
      owner.token = row.token;
      ${!isQuery && 'owner.record = recordOf(line, row.token);'}
      ${
        pass === 'dq' &&
        `let at = statsAt(line.task.batch, row.head, row.token);
        owner.lse = bitcast<f32>(stats[at + ${LSE_NOTE}u][row.token % 4u]);
        owner.delta = bitcast<f32>(stats[at + ${DELTA_NOTE}u][row.token % 4u]);`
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
      return ((record.x <= query) & (query < record.y)) | ((record.z <= query) & (query < record.w));
    }`;
}
