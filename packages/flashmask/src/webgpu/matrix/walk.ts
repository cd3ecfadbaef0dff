// The loops around a step. The inner one goes through a run, so that the plan costs a step next to nothing, and the
// outer one through all the runs of all the task's lines.
//
// Their shape is what NVIDIA's compiler needs: they leave only where a step ends, no multiplication stands under a
// condition, and there is no third loop. Otherwise it keeps two copies of the sums, and the second spills.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { ROLES } from '../sweep/roles.js';
import type { SweepParts } from '../sweep/shader.js';
import { boundErrors } from './accuracy.js';
import { arenaOf, type MatrixConfig, matrixTile } from './arena.js';
import { openMask } from './masking.js';
import { rescaleSums, WATCH_REFERENCES } from './rescale.js';
import { SCHEDULES } from './schedules.js';
import { declareFragments, loadOwned } from './transfer.js';

/** The first step has no last one. Its sums must meet zeros, and not what the owned rows left in the arena. */
function clearArena(config: MatrixConfig): Code {
  return wgsl`
    for (var index = thread; index < ${arenaOf(config).products.start}u; index += ${matrixTile(config).threads}u) { arena[index] = vec4u(); }
    workgroupBarrier();`;
}

/** Takes the steps of the run at `at`. The forward leaves early in the rare step in which some row's reference moves. */
function walkRun(config: MatrixConfig, step: Code): string {
  const isForward = config.pass === 'forward';
  const takeStep = wgsl`
    {
      let following = at.token + ${config.step}u;
      let next = select(later.token, following, following < at.end);
      ${step}
      taken++;
      at.token = following;
      ${isForward ? WATCH_REFERENCES : 'workgroupBarrier();'}
      if (${isForward && 'hasMoved | '}(following >= at.end)) { break; }
    }`;
  return wgsl`
    ${isForward && ['var pending = 1.0;', 'var hasMoved = false;']}
    loop {
      ${unroll(config.copies, () => takeStep)}
    }
    ${isForward && ['if (hasMoved) {', rescaleSums(config), '}']}`;
}

export function matrixWalk(config: MatrixConfig): Pick<SweepParts, 'begin' | 'walk' | 'end'> {
  const { early, late, step, drain } = SCHEDULES[config.schedule](config);
  const feeds = [...early, ...late];
  const fetchFirst = [feeds.map((feed) => feed.aim), early.map((feed) => feed.fetch('at.token'))];
  const stageFirst = [early.map((feed) => feed.stage(0, 'at.token')), 'workgroupBarrier();'];
  const nextLine = wgsl`
    if (!exists(at)) {
      findWork(&line, &at);
      if (exists(at)) {
        owner = ownerOf(line, weighedRow);
        ${[fetchFirst, stageFirst]}
      }
    }`;
  const begin = wgsl`
    var at = start;
    var taken = 0u;
    ${[feeds.map((feed) => feed.open), openMask(config), declareFragments(config)]}
    ${loadOwned(config, [fetchFirst, boundErrors(config)])}
    ${config.pass === 'dq' && 'if (leads) { factors[laneRow] = units.dq; }'}
    ${config.schedule === 'paired' && clearArena(config)}
    ${stageFirst}`;
  const walk = wgsl`
    loop {
      var later = at;
      seek(line, &later, 0u);
      ${walkRun(config, step)}
      if (at.token >= at.end) { at = later; }
      ${ROLES[config.pass].side === 'key' && nextLine}
      if (!exists(at)) { break; }
    }`;
  return { begin, walk, end: drain };
}
