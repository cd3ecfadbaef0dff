// Brings steps of the streamed tensors into the arena, in two halves: a fetch into registers, and later a stage.
// The work between the two hides the latency of the loads.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { otherSide } from '../../plan/layout.js';
import { type Operand, ROLES, widthOf } from '../sweep/roles.js';
import { type MatrixConfig, matrixTile } from './arena.js';
import { ringOf } from './jobs.js';

/** A step, counted from the one that is being weighed. */
export type Turn = -1 | 0 | 1;

/** Something that a step needs in workgroup memory. */
export interface Feed {
  /** Declares the registers in between. */
  readonly open: Code;
  /** Finds the rows of `line`. */
  readonly aim: Code;
  /** Loads the step that starts at a row. */
  fetch(token: string): Code;
  /** Writes what was fetched to the place of a step, which starts at a row. */
  stage(turn: Turn, token: string): Code;
}

/** Which of `buffers` buffers holds a step. */
export function bufferOf(buffers: number, turn: Turn): string {
  return `(taken + ${(buffers + turn) % buffers}u) % ${buffers}u`;
}

/** From the start of a tensor's ring to the buffer of a step. */
export function ringOffset(config: MatrixConfig, tensor: Operand, turn: Turn): string {
  return `${bufferOf(ringOf(config, tensor).buffers, turn)} * ${widthOf(config, tensor) / 8}u`;
}

/**
 * A few neighbouring threads share each row, so that all of a thread's loads are a constant apart. Rows past the end
 * are zeros. That condition also pins the loads in place: without one, compilers move each down to its use.
 */
export function streamOf(config: MatrixConfig, tensor: Operand): Feed {
  const { side } = ROLES[config.pass];
  const { threads, step } = matrixTile(config);
  const { start, stride } = ringOf(config, tensor);
  const [length, heads] = ['Length', 'Heads'].map((name) => `params.${otherSide(side)}${name}`);
  const items = widthOf(config, tensor) / 8;
  const sharers = threads / step;
  const [row, column] = [`thread / ${sharers}u`, `thread % ${sharers}u`];
  const head = side === 'query' ? 'task.keyHead' : 'line.head';
  const locate = [`let ${tensor}Stride = ${heads} * ${items}u;`, `var ${tensor}First: u32;`];
  const aim = `${tensor}First = (task.batch * ${length} + ${row}) * ${tensor}Stride + ${head} * ${items}u + ${column};`;
  const source = (token: string): string => `${token} * ${tensor}Stride + ${tensor}First`;
  const put = (turn: Turn, offset: string, item: string): string =>
    `arena[${row} * ${stride}u + ${column} + ${ringOffset(config, tensor, turn)} + ${start}u + ${offset}] = ${
      config.dtype === 'f16' ? item : `toOperands(${item}, units.${tensor})`
    };`;
  if (!config.unrolls) {
    // This form hides no latency and is short to compile: it remembers which step to fetch, and copies it in a loop.
    return {
      aim,
      open: [locate, `var ${tensor}Token = ${length};`],
      fetch: (token) => `${tensor}Token = ${token};`,
      stage: (turn) => wgsl`
        for (var offset = 0u; offset + ${column} < ${items}u; offset += ${sharers}u) {
          let item = select(vec4u(), ${tensor}[${source(`${tensor}Token`)} + offset], ${tensor}Token + ${row} < ${length});
          ${put(turn, 'offset', 'item')}
        }`,
    };
  }
  const each = (body: (register: string, offset: number) => string): string =>
    unroll(Math.ceil(items / sharers), (round) => body(`${tensor}Fetched${round}`, round * sharers));
  return {
    aim,
    open: [locate, each((register) => `var ${register}: vec4u;`)],
    // Threads that a last round has no item for load from a later row, and stage nothing.
    fetch: (token) => wgsl`
      ${each((register) => `${register} = vec4u();`)}
      if (${token} + ${row} < ${length}) {
        ${each((register, offset) => `${register} = ${tensor}[${source(token)} + ${offset}u];`)}
      }`,
    stage: (turn) =>
      each((register, offset) => {
        const store = put(turn, `${offset}u`, register);
        return items - offset >= sharers ? store : `if (${column} < ${items - offset}u) { ${store} }`;
      }),
  };
}
