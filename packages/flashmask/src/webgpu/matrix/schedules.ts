// How the stages of a step are laid between barriers. A step starts with what its products and its weighing need
// already in workgroup memory, and brings that in for the next one.
import type { Code } from '@wgops/core/kernel';
import { arenaOf, type MatrixConfig, type Schedule, usesOf } from './arena.js';
import { fetchRecords } from './masking.js';
import { noteFeeds } from './notes.js';
import { addToSums, takeProducts, weigh } from './step.js';
import { type Feed, streamOf } from './streams.js';

export interface Timetable {
  /** What is staged a step ahead, and so before a line's first; and what is staged in its own step. */
  readonly early: readonly Feed[];
  readonly late: readonly Feed[];
  /** The step at the cursor `at`, up to its last barrier. The one after it starts at the row `next`. */
  readonly step: Code;
  /** What is left after the last step of all. */
  readonly drain: Code;
}

const BARRIER = 'workgroupBarrier();';

/** Four barriers, and the least memory: each stage waits for the one before. */
function serial(config: MatrixConfig): Timetable {
  const early = [
    ...[...arenaOf(config).streams.keys()].map((tensor) => streamOf(config, tensor)),
    ...noteFeeds(config),
  ];
  const step = [
    [fetchRecords(config), takeProducts(config), early.map((feed) => feed.fetch('next'))],
    BARRIER,
    weigh(config),
    BARRIER,
    addToSums(config, 0, [BARRIER, early.map((feed) => feed.stage(1, 'next'))]),
  ];
  return { early, late: [], step, drain: '' };
}

/** Two barriers. The matrix units take this step's products and the last one's sums; then the lanes weigh and stage. */
function paired(config: MatrixConfig): Timetable {
  const streams = (forProducts: boolean): Feed[] =>
    [...arenaOf(config).streams.keys()]
      .filter((tensor) => usesOf(config, tensor).product === forProducts)
      .map((tensor) => streamOf(config, tensor));
  const [early, late] = [[...streams(true), ...noteFeeds(config)], streams(false)];
  const sums = addToSums(config, -1);
  const step = [
    [early.map((feed) => feed.fetch('next')), takeProducts(config)],
    [fetchRecords(config), late.map((feed) => feed.fetch('at.token')), sums],
    BARRIER,
    weigh(config),
    [early.map((feed) => feed.stage(1, 'next')), late.map((feed) => feed.stage(0, 'at.token'))],
  ];
  return { early, late, step, drain: sums };
}

export const SCHEDULES: Readonly<Record<Schedule, (config: MatrixConfig) => Timetable>> = { serial, paired };
