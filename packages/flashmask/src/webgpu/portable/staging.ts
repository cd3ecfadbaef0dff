// Streamed rows pass through workgroup memory as f32, in `staged`: an array of slots, each one step of one tensor.
//
// A step's sums and the next step's products run between the same two barriers, so streams are staged on the other
// side of those, while the step is weighed. One that only products read is then staged a step ahead, and one that only
// sums read just in time. One that both read takes two slots in turn, or if there is no room, two more barriers.
import { type Code, quadType, wgsl } from '@wgops/core/kernel';
import { type Operand, ROLES, streamedOf, widthOf } from '../sweep/roles.js';
import { type Stream, streamOf } from '../sweep/stream.js';
import { type PortableConfig, productGrid, sumGrid } from './tiling.js';

/** The statements that move a pass's streams. They declare and advance the cursors `at` and `next`. */
export interface Staging {
  readonly declaration: string;
  /** Quads from one row of a slot to the next. Past a row's end they stay zero, as WGSL starts them. */
  readonly stride: number;
  /** The slot that holds the step that is being taken. */
  slotOf(tensor: Operand): string;
  /** Before the first step. */
  readonly start: Code;
  /** In each step: after its weights are written, up to and with a barrier; and last. */
  readonly beforeSums: Code;
  readonly afterSums: Code;
}

/** Lays the streams out in at most `room` bytes. */
export function stagingOf(config: PortableConfig, room: number): Staging {
  const roles = ROLES[config.pass];
  const tensors = streamedOf(roles);
  const stride = Math.max(...[productGrid(config), sumGrid(config)].map(({ members, quads }) => members * quads));
  const isAhead = (tensor: Operand): boolean => roles.products.some(({ streamed }) => streamed === tensor);
  const readTwice = roles.sums.map(({ streamed }) => streamed).filter(isAhead);
  const hasRoom = 16 * config.step * stride * (tensors.length + readTwice.length) <= room;
  const doubled = hasRoom ? readTwice : [];
  const slots = tensors.flatMap((tensor) => (doubled.includes(tensor) ? [tensor, tensor] : [tensor]));
  const slotOf = (tensor: Operand, step: string): string =>
    `${slots.indexOf(tensor)}u${doubled.includes(tensor) ? ` + ${step} % 2u` : ''}`;

  const streamsInto = (step: string): Stream[] =>
    tensors.map((tensor) => {
      const source = { tensor, type: quadType(config.dtype), items: widthOf(config, tensor) / 4 };
      const target = { array: `staged[${slotOf(tensor, step)}]`, start: 0, stride };
      return streamOf({ ...source, ...target, convert: (item) => `unpackQuad(${item})` }, config);
    });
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
      var next = firstStep(line);
      ${later.map((stream) => stream.registers)}
      ${fetch(first, 'next')}
      ${first.map((stream) => stream.stage)}
      ${moveOn}`,
    beforeSums: hasRoom ? [stage, moveOn] : 'workgroupBarrier();',
    afterSums: !hasRoom && ['workgroupBarrier();', stage, moveOn],
  };
}
