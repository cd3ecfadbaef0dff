import { unroll, wgsl } from '@wgops/core/kernel';
import type { Operand, Tile } from './roles.js';

/** How a variant holds one step of a streamed tensor in workgroup memory. */
export interface StreamLayout {
  readonly tensor: Operand;
  /** Elements of the binding in one row. Each becomes one element of the workgroup array. */
  readonly items: number;
  /** From one row to the next in the workgroup array. What lies past `items` stays zero, as WGSL starts it. */
  readonly stride: number;
  /** The element type of the workgroup array. */
  readonly type: string;
  /** Steps that the array has room for. */
  readonly buffers: number;
  /** From an element of the binding to one of the array. */
  convert(item: string): string;
}

/** The two halves of bringing a step in. Work between them hides the latency of the loads. */
export interface Stream {
  readonly array: string;
  readonly declaration: string;
  /** Loads the step that starts at `token` into registers. */
  fetch(token: string): string;
  /** Writes those registers to the array, from its element `start`. */
  stage(start?: string): string;
}

export function streamOf(
  { tensor, items, stride, type, buffers, convert }: StreamLayout,
  { step, threads }: Tile,
): Stream {
  const array = `${tensor}Step`;
  const count = step * items;
  const rounds = Math.ceil(count / threads);
  // Where threads outnumber the items of a round, the spare ones load some item again and store nothing.
  const place = (round: number): { row: string; column: string } => {
    if (threads % items === 0)
      return { row: `(thread / ${items}u + ${(round * threads) / items}u)`, column: `thread % ${items}u` };
    const item = `(thread + ${round * threads}u)`;
    return { row: `${item} / ${items}u`, column: `${item} % ${items}u` };
  };
  return {
    array,
    declaration: `var<workgroup> ${array}: array<${type}, ${buffers * step * stride}>;`,
    fetch: (token) =>
      unroll(rounds, (round) => {
        const { row, column } = place(round);
        return `let ${tensor}Fetched${round} = ${tensor}[streamedIndex(task, line.head, ${token} + ${row}) * ${items}u + ${column}];`;
      }),
    stage: (start) =>
      unroll(rounds, (round) => {
        const { row, column } = place(round);
        const store = `${array}[${start ? `${start} + ` : ''}${row} * ${stride}u + ${column}] = ${convert(`${tensor}Fetched${round}`)};`;
        const left = count - round * threads;
        return left >= threads ? store : wgsl`if (thread < ${left}u) { ${store} }`;
      }),
  };
}
