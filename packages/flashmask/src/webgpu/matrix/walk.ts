// The order of a step's stages. The loops leave only at their end, and no multiplication stands under a condition.
// Otherwise NVIDIA's compiler keeps two copies of the sums, and the second does not fit in registers.
import { type Code, wgsl } from '@wgops/core/kernel';
import { widthOf } from '../sweep/roles.js';
import type { SweepParts } from '../sweep/shader.js';
import { fetchAll, lateStreamOf, type Stream, streamOf } from '../sweep/stream.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile } from './arena.js';
import { bringNotes } from './notes.js';
import { addToSums, takeProducts, weigh } from './step.js';
import { rescaleSums } from './transfer.js';

export type Walk = Pick<SweepParts, 'begin' | 'walk' | 'end'>;

function streamsOf(config: MatrixConfig): Stream[] {
  return [...arenaOf(config).streams].map(([tensor, { start, stride }]) => {
    const convert = (item: string): string => (config.dtype === 'f16' ? item : `toOperands(${item}, units.${tensor})`);
    const layout = {
      tensor,
      type: 'vec4u',
      items: widthOf(config, tensor) / 8,
      array: 'arena',
      start,
      stride,
      convert,
    };
    return (config.unrolls ? streamOf : lateStreamOf)(layout, matrixTile(config));
  });
}

/** Stages the first step of the `early` streams, and declares every stream's registers. */
function startLine(streams: readonly Stream[], early: readonly Stream[]): string {
  return wgsl`
    var next = firstStep(line);
    var taken = 0u;
    ${streams.map((stream) => stream.registers)}
    ${fetchAll(early.map((stream) => stream.fetch('next.token')))}
    ${early.map((stream) => stream.stage)}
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

/**
 * Four barriers a step, since one streamed tensor feeds both a product and a sum. Small tiles, with a second
 * workgroup to fill the waits, proved faster than a second buffer.
 */
export function backwardWalk(config: MatrixConfig): Walk {
  const streams = streamsOf(config);
  const step = wgsl`
    ${fetchAll(streams.map((stream) => stream.fetch('next.token')))}
    ${bringNotes(config, takeProducts(config))}
    workgroupBarrier();
    ${weigh(config)}
    workgroupBarrier();
    ${addToSums(config)}
    workgroupBarrier();
    ${streams.map((stream) => stream.stage)}
    workgroupBarrier();`;
  return { begin: '', walk: [startLine(streams, streams), repeat(step)], end: '' };
}

/**
 * Two barriers a step. The matrix units take this step's scores and the last one's sums; then the lanes weigh, and
 * refill the streams, in which the keys run a step ahead of the values. The inner loop is left early in the rare
 * step in which some row's reference moves.
 */
export function forwardWalk(config: MatrixConfig): Walk {
  const [keys, values] = streamsOf(config);
  const rows = Array.from({ length: laneRows(config) }, (_, row) => row);
  // The flag names the step, so it never needs clearing. Reading it is the second barrier.
  const step = wgsl`
    ${fetchAll([keys.fetch('next.token'), values.fetch('at.token')])}
    ${bringNotes(config, [takeProducts(config), addToSums(config)])}
    workgroupBarrier();
    ${weigh(config)}
    ${[keys.stage, values.stage]}
    ${rows.map((row) => `pending${row} = rescale${row};`)}
    if (${rows.map((row) => `(rescale${row} != 1.0)`).join(' | ')}) { atomicStore(&movedAt, taken); }
    hasMoved = workgroupUniformLoad(&movedAt) == taken;`;
  return {
    // The first step has no last one. Its sums must meet zeros, and not what the owned rows left in the arena.
    begin: wgsl`
      for (var index = thread; index < ${arenaOf(config).length}u; index += ${matrixTile(config).threads}u) { arena[index] = vec4u(); }
      workgroupBarrier();`,
    walk: wgsl`
      ${startLine([keys, values], [keys])}
      loop {
        ${rows.map((row) => `var pending${row} = 1.0;`)}
        var hasMoved = false;
        ${repeat(step, 'hasMoved | ')}
        if (hasMoved) {
          ${rescaleSums(config)}
        }
        if (taken >= line.steps) { break; }
      }`,
    end: addToSums(config),
  };
}
