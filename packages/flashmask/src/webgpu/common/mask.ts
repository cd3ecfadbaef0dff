// Masking within a block. A key's record is two intervals of queries that may not see it.
import { type Code, wgsl } from '@wgops/core/kernel';
import { holdsQueries } from './passes.js';
import { eachVec4, type ThreadScores } from './softmax.js';

export const HIDES: string = `
  fn hides(record: vec4u, query: u32) -> bool {
    return ((record.x <= query) & (query < record.y)) | ((record.z <= query) & (query < record.w));
  }`;

/** Declares `recordOf(list, key)`, which hides a key past the end from every query, and `hides(record, query)`. */
export const MASK_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  fn recordOf(list: BlockList, key: u32) -> vec4u {
    return select(plan[list.plane * params.keyLength + key], vec4u(0u, params.queryLength, 0u, 0u), key >= params.keyLength);
  }
  ${HIDES}`;

/** How a thread finds which of its scores are hidden. */
export interface MaskTest {
  /** Runs once in each block that needs a mask. */
  readonly setUp?: Code;
  /** A `vec4<bool>` for the thread's vec4 number `i`. */
  hides(i: number): string;
}

function testEachRecord({ config, column }: ThreadScores): MaskTest {
  const hides = (token: string): string =>
    holdsQueries(config)
      ? `hides(recordOf(list, ${token}), rowInfo.token)`
      : `hides(rowInfo.record, ${token}) | (${token} >= params.queryLength)`;
  return { hides: (i) => `vec4(${[0, 1, 2, 3].map((at) => hides(`block.start + ${column(i)} + ${at}u`)).join(', ')})` };
}

/** Declares `hidden{i}`, and replaces the hidden elements of `s{i}`. A block that hides nothing pays one branch. */
export function applyMask(scores: ThreadScores, replacement: string, test: MaskTest = testEachRecord(scores)): string {
  return wgsl`
    ${eachVec4(scores, (i) => `var hidden${i} = vec4(false);`)}
    if (needsMask(block)) {
      ${test.setUp}
      ${eachVec4(scores, (i) => [
        `hidden${i} = ${test.hides(i)};`,
        `s${i} = select(s${i}, vec4f(${replacement}), hidden${i});`,
      ])}
    }
    ${
      scores.config.mods?.bias &&
      eachVec4(scores, (i) => [
        `hidden${i} |= logits${i}.hidden;`,
        `s${i} = select(s${i}, vec4f(${replacement}), logits${i}.hidden);`,
      ])
    }`;
}
