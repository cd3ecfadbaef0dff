// Streamed rows pass through workgroup memory as f32, in `staged`: an array of slots, each one step of one tensor.
//
// No barrier parts a step's sums from the next step's products, so streams are staged while a step is weighed: the
// next step of one that the products read, and this step of one that only the sums read. One that both read takes two
// slots in turn. If there is no room for that, streams are staged after the sums, at the cost of two more barriers.
import { type Code, wgsl } from '@wgops/core/kernel';
import { type Operand, ROLES, streamedOf } from '../sweep/roles.js';
import { gridsOf } from './grid.js';
import { type Stream, streamOf } from './stream.js';
import type { PortableConfig } from './tiling.js';

/** The statements that move a pass's streams. They declare and advance the cursors `at` and `next`. */
export interface Staging {
  /** Declares `staged`. */
  readonly declaration: string;
  /** Quads from one row of a slot to the next. Past a row's end they stay zero, as WGSL starts them. */
  readonly stride: number;
  /** The slot that holds the step that is being taken. */
  slotOf(tensor: Operand): string;
  /** Before the first step. */
  readonly start: Code;
  /** Between a step's weights and its sums. It has the barrier that those need. */
  readonly beforeSums: Code;
  /** At the end of a step. */
  readonly afterSums: Code;
}

/** Lays the streams out in at most `room` bytes. */
export function stagingOf(config: PortableConfig, room: number): Staging {
  const roles = ROLES[config.pass];
  const tensors = streamedOf(roles);
  const stride = Math.max(...gridsOf(config).map(({ members, quads }) => members * quads));
  const isAhead = (tensor: Operand): boolean => roles.products.some(({ streamed }) => streamed === tensor);
  const readTwice = roles.sums.map(({ streamed }) => streamed).filter(isAhead);
  const hasRoom = 16 * config.step * stride * (tensors.length + readTwice.length) <= room;
  const doubled = hasRoom ? readTwice : [];
  const slots = tensors.flatMap((tensor) => (doubled.includes(tensor) ? [tensor, tensor] : [tensor]));
  const slotOf = (tensor: Operand, step: string): string =>
    `${slots.indexOf(tensor)}u${doubled.includes(tensor) ? ` + ${step} % 2u` : ''}`;

  const streamsInto = (step: string): Stream[] =>
    tensors.map((tensor) => streamOf(config, tensor, `staged[${slotOf(tensor, step)}]`, stride));
  // The condition also keeps compilers from moving the loads down to their use.
  const fetch = (streams: readonly Stream[], cursor: string): string => wgsl`
    if (exists(${cursor})) {
      ${streams.map((stream) => stream.fetch(isAhead(stream.tensor) ? 'next.token' : 'at.token'))}
    }`;
  const [first, later] = [streamsInto('0u').filter(({ tensor }) => isAhead(tensor)), streamsInto('(taken + 1u)')];
  const stage = later.map((stream) => stream.stage);
  const moveOn = wgsl`
    workgroupBarrier();
    at = next;
    advance(line, &next);
    ${fetch(later, 'at')}`;
  return {
    declaration: `var<workgroup> staged: array<array<vec4f, ${config.step * stride}>, ${slots.length}>;`,
    stride,
    slotOf: (tensor) => slotOf(tensor, 'taken'),
    start: wgsl`
      var at = Cursor();
      var next = start;
      ${later.map((stream) => stream.registers)}
      ${fetch(first, 'next')}
      ${first.map((stream) => stream.stage)}
      ${moveOn}`,
    beforeSums: hasRoom ? [stage, moveOn] : 'workgroupBarrier();',
    afterSums: !hasRoom && ['workgroupBarrier();', stage, moveOn],
  };
}
