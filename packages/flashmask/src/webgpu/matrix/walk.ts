// The order of a step's stages.
import { type Code, wgsl } from '@wgops/core/kernel';
import { type Operand, ROLES, widthOf } from '../sweep/roles.js';
import type { SweepParts } from '../sweep/shader.js';
import { fetchAll, type Stream, streamOf } from '../sweep/stream.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile } from './arena.js';
import { addToSums, bringNotes, bufferStride, takeProducts, weigh } from './step.js';
import { rescaleSums } from './transfer.js';

export type Walk = Pick<SweepParts, 'begin' | 'walk' | 'end'>;

function streamsOf(config: MatrixConfig): Stream[] {
  return [...arenaOf(config).streams].map(([tensor, { stride }]) => {
    const convert = (item: string): string => (config.dtype === 'f16' ? item : `toOperands(${item}, units.${tensor})`);
    const items = widthOf(config, tensor) / 8;
    return streamOf({ tensor, type: 'vec4u', items, array: 'arena', stride, convert }, matrixTile(config));
  });
}

function stageAll(config: MatrixConfig, streams: readonly Stream[], buffer: string): Code {
  const startOf = (tensor: Operand): string =>
    `${arenaOf(config).streams.get(tensor)?.start}u + ${buffer} * ${bufferStride(config, tensor)}u`;
  return streams.map((stream) => stream.stage(startOf(stream.tensor)));
}

function repeat(config: MatrixConfig, body: Code): string {
  if ((config as any).dw)
    return wgsl`
    var count = 0u;
    loop {
      ${body}
      count++;
      if (count >= line.steps) { break; }
    }`;
  return wgsl`
    let steps = line.steps;
    for (var count = 0u; count < steps; count++) {
      ${body}
    }`;
}

/** Four barriers a step, and one buffer for each stream. Only for the backward. */
export function walkInTurn(config: MatrixConfig): Walk {
  const streams = streamsOf(config);
  const walk = wgsl`
    var next = firstStep(line);
    ${streams.map((stream) => [stream.registers, stream.fetch('next.token')])}
    ${stageAll(config, streams, '0u')}
    workgroupBarrier();
    ${repeat(
      config,
      wgsl`
      let at = next;
      advance(line, &next);
      ${fetchAll(streams.map((stream) => stream.fetch('next.token')))}
      ${bringNotes(config, takeProducts(config, '0u'))}
      workgroupBarrier();
      ${weigh(config)}
      workgroupBarrier();
      ${addToSums(config, '0u')}
      workgroupBarrier();
      ${stageAll(config, streams, '0u')}
      workgroupBarrier();`,
    )}`;
  return { begin: '', walk, end: '' };
}

/** Repeats a forward step, and leaves the inner loop only in the rare step in which a row's reference moves. */
function repeatWithRescale(config: MatrixConfig, step: Code): string {
  const rows = Array.from({ length: laneRows(config) }, (_, row) => row);
  const flag = `if (${rows.map((row) => `(rescale${row} != 1.0)`).join(' | ')}) { atomicStore(&movedAt, turn); }`;
  const c = config as any;
  if (c.no) return repeat(config, [step, 'workgroupBarrier();']);
  if (c.in)
    return repeat(
      config,
      wgsl`
    ${step}
    ${flag}
    if (workgroupUniformLoad(&movedAt) == turn) {
      ${rows.map((row) => `let pending${row} = rescale${row};`)}
      ${rescaleSums(config)}
    } ${c.el && 'else { workgroupBarrier(); }'}`,
    );
  // The flag names the step, so it never needs clearing. Reading it is the barrier after the weighing.
  return wgsl`
    loop {
      ${rows.map((row) => `var pending${row} = 1.0;`)}
      var hasMoved = false;
      loop {
        ${step}
        ${rows.map((row) => `pending${row} = rescale${row};`)}
        ${flag}
        hasMoved = workgroupUniformLoad(&movedAt) == turn;
        if (hasMoved | (turn >= line.steps)) { break; }
      }
      ${c.al ? rescaleSums(config) : `if (hasMoved) {\n${rescaleSums(config)}\n}`}
      if (turn >= line.steps) { break; }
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
    let at = next;
    advance(line, &next);
    ${fetchAll(streams.map((stream) => stream.fetch(early.includes(stream) ? 'next.token' : 'at.token')))}
    ${bringNotes(config, [takeProducts(config, current), addToSums(config, other)])}
    workgroupBarrier();
    ${weigh(config)}
    ${stageAll(config, streams, other)}
    turn++;`;
  // The first step's sums have weights of zero, which must not meet what the owned rows left in the arena.
  const { length } = arenaOf(config);
  const { threads } = matrixTile(config);
  return {
    begin: wgsl`
      for (var index = thread; index < ${length}u; index += ${threads}u) { arena[index] = vec4u(); }
      workgroupBarrier();
      var turn = 0u;`,
    walk: wgsl`
      var next = firstStep(line);
      ${streams.map((stream) => stream.registers)}
      ${early.map((stream) => stream.fetch('next.token'))}
      ${stageAll(config, early, current)}
      workgroupBarrier();
      ${config.pass === 'forward' ? repeatWithRescale(config, step) : repeat(config, [step, 'workgroupBarrier();'])}`,
    end: addToSums(config, other),
  };
}
