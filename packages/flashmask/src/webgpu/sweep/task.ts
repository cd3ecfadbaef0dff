import { wgsl } from '@wgops/core/kernel';
import { DROPOUT_FUNCTIONS } from '../../dropout.js';
import { type Side, TILE } from '../../plan/layout.js';
import { ROLES, type SweepConfig, type Tile } from './roles.js';

/** The uniforms of every sweep. Offsets into the plan are in words, and are those of the owning side. */
export const SWEEP_UNIFORMS = {
  queryLength: 'u32',
  keyLength: 'u32',
  queryHeads: 'u32',
  keyHeads: 'u32',
  /** Tasks in all. A sweep has a workgroup for each, unless it redoes marked rows. */
  tasks: 'u32',
  /** Query heads that one workgroup handles, and the reciprocal of that. */
  fold: 'u32',
  perFold: 'f32',
  /** Such folds of heads in the whole batch, and workgroups of one fold that start together. */
  folds: 'u32',
  cohort: 'u32',
  /** Workgroups that share one tile's rows; and that share the same rows, dividing their keys or their query heads. */
  blocks: 'u32',
  splits: 'u32',
  /** From a batch item's slices of the plan to the next one's, and query heads in a slice. */
  sliceStride: 'u32',
  sliceHeads: 'u32',
  bounds: 'u32',
  lines: 'u32',
  slots: 'u32',
  order: 'u32',
  queryPositions: 'u32',
  keyPositions: 'u32',
  scale: 'f32',
  keepScale: 'f32',
  threshold: 'u32',
  querySeed: 'u32',
  keySeed: 'u32',
} as const;

export type SweepUniform = keyof typeof SWEEP_UNIFORMS;

/** Declares `Task`, a workgroup's share of the work, and `taskOf(group)`. */
function declareTask(side: Side, { rows }: Tile): string {
  return wgsl`
    struct Task {
      batch: u32,
      // The first of its query heads, their end, and their key head.
      head: u32,
      endHead: u32,
      keyHead: u32,
      tile: u32,
      firstRow: u32,
      split: u32,
    }
    fn planWord(word: u32) -> u32 {
      return plan[word / 4u][word % 4u];
    }
    fn tilesIn(count: u32) -> u32 {
      return (count + ${TILE - 1}u) / ${TILE}u;
    }
    fn sliceOf(batch: u32, head: u32) -> u32 {
      return batch * params.sliceStride + head / params.sliceHeads;
    }
    // A fold's shares are ranked by their work, the heaviest first, so that the last workgroups to start are the
    // shortest. They start a cohort at a time: the first cohort of every fold, then the second of every fold.
    fn taskOf(group: u32) -> Task {
      let tiles = tilesIn(params.${side}Length);
      let turn = group / params.cohort;
      let share = turn / params.folds * params.cohort + group % params.cohort;
      let block = share / params.splits;
      let rank = block / params.blocks;
      let firstHead = turn % params.folds * params.fold;
      let batch = firstHead / params.queryHeads;
      let head = firstHead % params.queryHeads;
      // What pads the last cohort gets a tile that does not exist.
      let tile = select(planWord(params.order + sliceOf(batch, head) * tiles + rank), tiles, rank >= tiles);
      let keyHead = head / (params.queryHeads / params.keyHeads);
      let split = share % params.splits;
      let heads = head + ${side === 'query' ? 'vec2u(0u, params.fold)' : 'vec2u(split, split + 1u) * params.fold / params.splits'};
      return Task(batch, heads.x, heads.y, keyHead, tile, block % params.blocks * ${rows}u, split);
    }`;
}

/**
 * Declares `Row` and `rowOf(task, index)`. Query rows interleave the task's heads, so that a few queries still
 * make a tile of rows that share their keys. A row past the end repeats the last one, and is not stored.
 */
function declareRow(side: Side): string {
  const heads = `params.${side}Heads`;
  return wgsl`
    struct Row {
      token: u32,
      head: u32,
      // Its index among the rows of the owning side's tensors.
      index: u32,
      exists: bool,
    }
    // How far into its tile a row's token is. On numbers this small the product is exact, and cheaper than a division.
    fn offsetOf(row: u32) -> u32 {
      return ${side === 'query' ? 'u32((f32(row) + 0.5) * params.perFold)' : 'row'};
    }
    fn rowOf(task: Task, index: u32) -> Row {
      let row = task.firstRow + index;
      let offset = offsetOf(row);
      let wanted = task.tile * ${TILE}u + offset;
      let token = min(wanted, params.${side}Length - 1u);
      let head = ${side === 'query' ? 'task.head + row - offset * params.fold' : 'task.keyHead'};
      return Row(token, head, (task.batch * params.${side}Length + token) * ${heads} + head, token == wanted && offset < ${TILE}u);
    }`;
}

/** Declares `positionsOf(section, tokens)`: where dropout takes four rows or keys to be. */
const POSITIONS = `
  fn positionsOf(section: u32, tokens: vec4u) -> vec4u {
    if (section == 0u) { return tokens; }
    let at = section + tokens;
    return vec4u(planWord(at.x), planWord(at.y), planWord(at.z), planWord(at.w));
  }`;

/** Declares what tells a workgroup its rows. */
export function taskDeclarations(config: SweepConfig, tile: Tile): string {
  const { side } = ROLES[config.pass];
  return wgsl`
    ${declareTask(side, tile)}
    ${declareRow(side)}
    ${config.hasDropout && [DROPOUT_FUNCTIONS, POSITIONS]}`;
}
