// A key's record becomes a word, with a bit for each of 32 queries, so that testing an element is one AND.
// A lane that owns a key makes that word for the step's queries. Lanes that own queries share a group of 32, so each
// makes the word of one of the step's keys, and they pass the words round.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { ownsQueries } from '../sweep/roles.js';
import type { Masking } from '../sweep/weigh.js';
import { laneColumns, lanesPerRow, type MatrixConfig } from './arena.js';

export const HIDDEN_BITS: string = `
  // A bit for each of the 32 queries from \`first\` on, set if the record hides it.
  fn hiddenBits(record: vec4u, first: u32) -> u32 {
    let shifted = vec4u(0xffffffffu) << (max(record, vec4u(first)) - first);
    let onwards = select(shifted, vec4u(), record >= vec4u(first + 32u));
    return (onwards.x & ~onwards.y) | (onwards.z & ~onwards.w);
  }`;

/** Lanes of a subgroup that weigh the same columns. */
const peersOf = (config: MatrixConfig): number => config.lanes / lanesPerRow(config);

/** `body` for each key of the step whose word this lane makes. */
function eachKey(config: MatrixConfig, body: (index: number, key: string) => string): string {
  const [peers, columns] = [peersOf(config), laneColumns(config)];
  const key = (index: number): string =>
    `at.token + firstColumn + lane % ${Math.min(peers, columns)}u + ${index * peers}u`;
  return unroll(Math.ceil(columns / peers), (index) => body(index, key(index)));
}

/** Declares what is the same in every step. */
export function openMask(config: MatrixConfig): Code {
  return (
    ownsQueries(config) &&
    wgsl`
      let firstQuery = rowOf(task, laneRow / 32u * 32u).token;
      let ownBit = 1u << (owner.token - firstQuery);`
  );
}

/** Loads a masked step's records. Under the masking's own condition, compilers would move the load into its branch. */
export function fetchRecords(config: MatrixConfig): Code {
  const fetch = (index: number, key: string): string => wgsl`
    var record${index} = vec4u();
    if (${key} < select(0u, params.keyLength, needsMask(at))) { record${index} = plan[line.plane * params.keyLength + ${key}]; }`;
  return ownsQueries(config) && eachKey(config, fetch);
}

function queryMasking(config: MatrixConfig): Masking {
  const peers = peersOf(config);
  const word = (column: number): string => {
    const [own, from] = [`hiddenWord${Math.floor(column / peers)}`, `${column % peers}u`];
    return peers === config.lanes
      ? `subgroupBroadcast(${own}, ${from})`
      : `subgroupShuffle(${own}, lane / ${peers}u * ${peers}u + ${from})`;
  };
  const makeWord = (index: number, key: string): string =>
    `let hiddenWord${index} = select(0xffffffffu, hiddenBits(record${index}, firstQuery), ${key} < params.keyLength);`;
  return {
    around: (code) => ['if (needsMask(at)) {', eachKey(config, makeWord), code, '}'],
    hides: (quad) => `(vec4u(${[0, 1, 2, 3].map((at) => word(4 * quad + at)).join(', ')}) & vec4u(ownBit)) != vec4u()`,
  };
}

const KEY_MASKING: Masking = {
  around: (code) => [
    'if (needsMask(at)) {',
    'let hiddenWord = hiddenBits(owner.record, at.token + firstColumn);',
    code,
    '}',
  ],
  hides: (quad) => `(vec4u(hiddenWord) & (vec4u(1u, 2u, 4u, 8u) << vec4u(${4 * quad}u))) != vec4u()`,
};

export function maskingOf(config: MatrixConfig): Masking {
  return ownsQueries(config) ? queryMasking(config) : KEY_MASKING;
}
