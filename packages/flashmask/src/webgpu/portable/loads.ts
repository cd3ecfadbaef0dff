// Brings the streamed blocks into shared memory as f32, through registers, so that an iteration's work hides the loads'
// latency. Each element of `stages` is one block of one tensor.
//
// No barrier parts an iteration's output GEMMs from the next one's score GEMMs, so blocks are stored during the softmax
// step: the next block of a tensor that the score GEMMs read, and the current block of one that only the output GEMMs
// read. A tensor that both read has two stages. If there is no room for that, blocks are stored after the output GEMMs,
// at the cost of two more barriers.
import { unroll, vec4Type } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { feeds, type Operand, streamedBy, strided, widthOf } from '../common/passes.js';
import { threadLayouts } from './thread-tiles.js';
import type { PortableConfig } from './tiling.js';

/** The statements that move a pass's blocks. They declare and advance the iterator `block`. */
export interface Loads {
  readonly declaration: string;
  /** A vec4 of the current block of a tensor; or of the second of two, where the WGSL `isSecond` holds. Past a row's end it is zero. */
  read(tensors: readonly Operand[], isSecond: string, row: number, column: string): string;
  /** Before the mainloop. */
  readonly start: Code;
  /** This has the barrier that the output GEMMs need. */
  readonly beforeOutputGemms: Code;
  readonly afterOutputGemms: Code;
}

/** For heads so wide that a block does not fit in shared memory: threads read it from global memory as they go. */
export function directLoads(config: PortableConfig): Loads {
  const tensors = streamedBy(config);
  const load = (tensor: Operand): string => {
    const vec4s = `${widthOf(config, tensor) / 4}u`;
    return `return select(vec4f(), unpackQuad(${tensor}[streamedIndex(list, start, row, column, ${vec4s})]), column < ${vec4s});`;
  };
  return {
    declaration: wgsl`
      fn streamedVec4(tensor: u32, list: BlockList, start: u32, row: u32, column: u32) -> vec4f {
        if (tensor == 0u) { ${load(tensors[0])} }
        ${load(tensors[1])}
      }`,
    read: (which, isSecond, row, column) =>
      `streamedVec4(${either(
        which.map((tensor) => `${tensors.indexOf(tensor)}u`),
        isSecond,
      )}, list, block.start, ${row}u, ${column})`,
    start: 'var block = first;',
    beforeOutputGemms: 'workgroupBarrier();',
    afterOutputGemms: 'advance(list, &block);',
  };
}

function either([first, second]: readonly string[], isSecond: string): string {
  return second === undefined ? first : `select(${first}, ${second}, ${isSecond})`;
}

/** Lays the stages out in at most `room` bytes. Past a row's end they stay zero, as WGSL starts them. */
export function stagedLoads(config: PortableConfig, room: number): Loads {
  const { blockN, threads, dtype } = config;
  const tensors = streamedBy(config);
  const stride = Math.max(...threadLayouts(config).map(({ threadsPerRow, vec4s }) => threadsPerRow * vec4s));
  const early = tensors.filter((tensor) => feeds(config, tensor, 'scores'));
  const readTwice = early.filter((tensor) => feeds(config, tensor, 'outputs'));
  const hasRoom = 16 * blockN * stride * (tensors.length + readTwice.length) <= room;
  const doubled = hasRoom ? readTwice : [];
  const stages = tensors.flatMap((tensor) => (doubled.includes(tensor) ? [tensor, tensor] : [tensor]));
  const stageOf = (tensor: Operand, iteration: string): string =>
    `${stages.indexOf(tensor)}u${doubled.includes(tensor) ? ` + ${iteration} % 2u` : ''}`;

  /** `body` for each register of a thread. Only the first `left` threads have an element for it. */
  const eachRegister = (
    which: readonly Operand[],
    body: (tensor: Operand, register: string, place: [row: string, column: string], left: number) => string,
  ): Code =>
    which.map((tensor) => {
      const vec4s = widthOf(config, tensor) / 4;
      return unroll(Math.ceil((blockN * vec4s) / threads), (round) =>
        body(tensor, `${tensor}Loaded${round}`, strided(threads, vec4s, round), blockN * vec4s - round * threads),
      );
    });
  // The condition also keeps compilers from moving the loads down to their use.
  const load = (which: readonly Operand[], iterator: string): string => wgsl`
    if (exists(${iterator})) {
      ${eachRegister(which, (tensor, register, [row, column]) => {
        const start = early.includes(tensor) ? 'next.start' : 'block.start';
        return `${register} = ${tensor}[streamedIndex(list, ${start}, ${row}, ${column}, ${widthOf(config, tensor) / 4}u)];`;
      })}
    }`;
  const store = (which: readonly Operand[], iteration: string): Code =>
    eachRegister(which, (tensor, register, [row, column], left) => {
      const statement = `stages[${stageOf(tensor, iteration)}][${row} * ${stride}u + ${column}] = unpackQuad(${register});`;
      return left >= threads ? statement : `if (thread < ${left}u) { ${statement} }`;
    });
  const moveOn = ['workgroupBarrier();', 'block = next;', 'advance(list, &next);', load(tensors, 'block')];
  const storeAndMoveOn = [store(tensors, '(iteration + 1u)'), moveOn];
  return {
    declaration: `var<workgroup> stages: array<array<vec4f, ${blockN * stride}>, ${stages.length}>;`,
    read: (which, isSecond, row, column) =>
      `stages[${either(
        which.map((tensor) => stageOf(tensor, 'iteration')),
        isSecond,
      )}][${column} + ${row * stride}u]`,
    start: wgsl`
      var block = Block();
      var next = first;
      ${eachRegister(tensors, (_, register) => `var ${register} = ${vec4Type(dtype)}();`)}
      ${[load(early, 'next'), store(early, '0u'), moveOn]}`,
    beforeOutputGemms: hasRoom ? storeAndMoveOn : 'workgroupBarrier();',
    afterOutputGemms: !hasRoom && ['workgroupBarrier();', storeAndMoveOn],
  };
}
