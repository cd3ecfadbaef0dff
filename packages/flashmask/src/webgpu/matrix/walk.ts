// The order of a step's stages. The loops leave only at their end, and no multiplication stands under a condition.
// Otherwise NVIDIA's compiler keeps two copies of the sums, and the second does not fit in registers.
import { type Code, wgsl } from '@wgops/core/kernel';
import { type Operand, ROLES, widthOf } from '../sweep/roles.js';
import type { SweepParts } from '../sweep/shader.js';
import { fetchAll, lateStreamOf, type Stream, streamOf } from '../sweep/stream.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile } from './arena.js';
import { streamRegion } from './jobs.js';
import { bringNotes } from './notes.js';
import { addToSums, takeProducts, weigh } from './step.js';
import { rescaleSums } from './transfer.js';

export type Walk = Pick<SweepParts, 'begin' | 'walk' | 'end'>;

function streamsOf(config: MatrixConfig): Stream[] {
  return [...arenaOf(config).streams].map(([tensor, { stride }]) => {
    const convert = (item: string): string => (config.dtype === 'f16' ? item : `toOperands(${item}, units.${tensor})`);
    const items = widthOf(config, tensor) / 8;
    return (config.unrolls ? streamOf : lateStreamOf)(
      { tensor, type: 'vec4u', items, array: 'arena', stride, convert },
      matrixTile(config),
    );
  });
}

function stageAll(config: MatrixConfig, streams: readonly Stream[], buffer: string): Code {
  const startOf = (tensor: Operand): string => {
    const { start, toSecond } = streamRegion(config, tensor);
    return `${start}u + ${buffer} * ${toSecond}u`;
  };
  return streams.map((stream) => stream.stage(startOf(stream.tensor)));
}

/** Stages the first step of the streams that feed a product, and declares every stream's registers. */
function startLine(config: MatrixConfig, streams: readonly Stream[], early: readonly Stream[], buffer: string): string {
  return wgsl`
    var next = firstStep(line);
    var taken = 0u;
    ${streams.map((stream) => stream.registers)}
    ${fetchAll(early.map((stream) => stream.fetch('next.token')))}
    ${stageAll(config, early, buffer)}
    workgroupBarrier();`;
}

/** Repeats `step` for the line, and at least once: on an empty line it meets zeros, and weighs them with zeros. */
function repeat(step: Code, orLeave = ''): string {
  return wgsl`
    loop {
      let at = next;
      advance(line, &next);
      taken++;
      ${step}
      if (${orLeave}(taken >= line.steps)) { break; }
    }`;
}

/** Four barriers a step, and one buffer for each stream. Only for the backward. */
export function walkInTurn(config: MatrixConfig): Walk {
  const streams = streamsOf(config);
  const step = wgsl`
    ${fetchAll(streams.map((stream) => stream.fetch('next.token')))}
    ${bringNotes(config, takeProducts(config, '0u'))}
    workgroupBarrier();
    ${weigh(config)}
    workgroupBarrier();
    ${addToSums(config, '0u')}
    workgroupBarrier();
    ${stageAll(config, streams, '0u')}
    workgroupBarrier();`;
  return { begin: '', walk: wgsl`${[startLine(config, streams, streams, '0u'), repeat(step)]}`, end: '' };
}

/** Repeats a forward step, and leaves the inner loop in the rare step in which some row's reference moves. */
function repeatWithRescale(config: MatrixConfig, step: Code): string {
  const rows = Array.from({ length: laneRows(config) }, (_, row) => row);
  // The flag names the step, so it never needs clearing. Reading it is the barrier after the weighing.
  const announce = wgsl`
    ${rows.map((row) => `pending${row} = rescale${row};`)}
    if (${rows.map((row) => `(rescale${row} != 1.0)`).join(' | ')}) { atomicStore(&movedAt, taken); }
    hasMoved = workgroupUniformLoad(&movedAt) == taken;`;
  return wgsl`
    loop {
      ${rows.map((row) => `var pending${row} = 1.0;`)}
      var hasMoved = false;
      ${repeat([step, announce], 'hasMoved | ')}
      if (hasMoved) {
        ${rescaleSums(config)}
      }
      if (taken >= line.steps) { break; }
    }`;
}

/**
 * Two barriers a step. The matrix units take this step's products and the last one's sums; then the lanes weigh,
 * and refill the streams. A stream that feeds a product runs a step ahead of one that feeds only a sum.
 */
export function walkOverlapped(config: MatrixConfig): Walk {
  const streams = streamsOf(config);
  const early = streams.filter(({ tensor }) => ROLES[config.pass].products.some(({ streamed }) => streamed === tensor));
  const [current, other] = ['(turn & 1u)', '(~turn & 1u)'];
  const step = wgsl`
    ${fetchAll(streams.map((stream) => stream.fetch(early.includes(stream) ? 'next.token' : 'at.token')))}
    ${bringNotes(config, [takeProducts(config, current), addToSums(config, other)])}
    workgroupBarrier();
    ${weigh(config)}
    ${stageAll(config, streams, other)}
    turn++;`;
  return {
    // The first step has no last one. Its sums must meet zeros, and not what the owned rows left in the arena.
    begin: wgsl`
      for (var index = thread; index < ${arenaOf(config).length}u; index += ${matrixTile(config).threads}u) { arena[index] = vec4u(); }
      workgroupBarrier();
      var turn = 0u;`,
    walk: wgsl`
      ${startLine(config, streams, early, current)}
      ${config.pass === 'forward' ? repeatWithRescale(config, step) : repeat([step, 'workgroupBarrier();'])}`,
    end: addToSums(config, other),
  };
}
