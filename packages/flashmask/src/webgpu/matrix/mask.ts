// A key's record becomes a word with a bit for each of 32 queries, so that testing an element is one AND.
//
// Where keys are resident, a lane makes its own key's word for the block's queries. Where queries are, a warp's rows lie
// within one such word, so each lane makes the word of one of the block's keys and they share them by shuffles.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import type { MaskTest } from '../common/mask.js';
import { holdsQueries } from '../common/passes.js';
import { laneColumns, lanesPerRow, type MatrixConfig } from './smem.js';

export const HIDDEN_BITS: string = `
  // A bit for each of the 32 queries from \`first\` on, set if the record hides it.
  fn hiddenBits(record: vec4u, first: u32) -> u32 {
    let shifted = vec4u(0xffffffffu) << (max(record, vec4u(first)) - first);
    let onwards = select(shifted, vec4u(), record >= vec4u(first + 32u));
    return (onwards.x & ~onwards.y) | (onwards.z & ~onwards.w);
  }`;

/** Lanes of a warp that have the same columns. */
function peersOf(config: MatrixConfig): number {
  return config.lanes / lanesPerRow(config);
}

/** `body` for each key of the block whose word this lane makes. */
function eachKey(config: MatrixConfig, body: (index: number, key: string) => string): string {
  const [peers, columns] = [peersOf(config), laneColumns(config)];
  return unroll(Math.ceil(columns / peers), (index) =>
    body(index, `block.start + firstColumn + lane % ${Math.min(peers, columns)}u + ${index * peers}u`),
  );
}

/** For the prologue. */
export function setUpMask(config: MatrixConfig): Code {
  const findOwnBit = wgsl`
    let firstQuery = rowOf(work, rowIndex / 32u * 32u).token;
    let ownBit = 1u << (rowInfo.token - firstQuery);`;
  return holdsQueries(config) && findOwnBit;
}

/**
 * Prefetches the records of a masked block of keys. The condition differs in form from the masking's own, or compilers
 * would move the load into that branch.
 */
export function loadMaskRecords(config: MatrixConfig): string {
  return eachKey(
    config,
    (index, key) => wgsl`
    var record${index} = vec4u();
    if (${key} < select(0u, params.keyLength, needsMask(block))) { record${index} = plan[list.plane * params.keyLength + ${key}]; }`,
  );
}

export function maskTest(config: MatrixConfig): MaskTest {
  if (!holdsQueries(config)) {
    return {
      setUp: 'let hiddenWord = hiddenBits(rowInfo.record, block.start + firstColumn);',
      hides: (i) => `(vec4u(hiddenWord) & (vec4u(1u, 2u, 4u, 8u) << vec4u(${4 * i}u))) != vec4u()`,
    };
  }
  const peers = peersOf(config);
  const makeWord = (index: number, key: string): string =>
    `let hiddenWord${index} = select(0xffffffffu, hiddenBits(record${index}, firstQuery), ${key} < params.keyLength);`;
  const wordOf = (column: number): string => {
    const [own, from] = [`hiddenWord${Math.floor(column / peers)}`, `${column % peers}u`];
    return peers === config.lanes
      ? `subgroupBroadcast(${own}, ${from})`
      : `subgroupShuffle(${own}, lane / ${peers}u * ${peers}u + ${from})`;
  };
  return {
    setUp: eachKey(config, makeWord),
    hides: (i) => `(vec4u(${[0, 1, 2, 3].map((at) => wordOf(4 * i + at)).join(', ')}) & vec4u(ownBit)) != vec4u()`,
  };
}
