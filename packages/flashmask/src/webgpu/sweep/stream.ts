import { unroll } from '@wgops/core/kernel';
import type { Operand, Tile } from './roles.js';

/** How a variant holds one step of a streamed tensor in workgroup memory. */
export interface StreamLayout {
  readonly tensor: Operand;
  /** The binding's element type, and its elements in one row. Each becomes one element of the workgroup array. */
  readonly type: string;
  readonly items: number;
  readonly array: string;
  /** Where its first row lies in the array, and how far on each next one. */
  readonly start: number;
  readonly stride: number;
  /** From an element of the binding to one of the array. */
  convert(item: string): string;
}

/** Brings a step in, in two halves. The work between them hides the latency of the loads. */
export interface Stream {
  readonly tensor: Operand;
  /** Declares the registers in between. */
  readonly registers: string;
  /** Loads the step that starts at `token` into them. */
  fetch(token: string): string;
  /** Writes them to the array. */
  readonly stage: string;
}

export function streamOf(
  { tensor, type, items, array, start, stride, convert }: StreamLayout,
  { step, threads }: Tile,
): Stream {
  const count = step * items;
  const each = (
    body: (register: string, row: string, column: string, isWhole: boolean, left: number) => string,
  ): string =>
    unroll(Math.ceil(count / threads), (round) => {
      const done = round * threads;
      // The first form shows the compiler that rounds are a constant apart.
      const [row, column] =
        threads % items === 0
          ? [`(thread / ${items}u + ${done / items}u)`, `thread % ${items}u`]
          : [`(thread + ${done}u) / ${items}u`, `(thread + ${done}u) % ${items}u`];
      return body(`${tensor}Fetched${round}`, row, column, count - done >= threads, count - done);
    });
  return {
    tensor,
    registers: each((register) => `var ${register} = ${type}();`),
    // Threads that a last round has no item for load a later row, and store nothing.
    fetch: (token) =>
      each(
        (register, row, column) =>
          `${register} = ${tensor}[streamedIndex(line, ${token}, ${row}, ${column}, ${items}u)];`,
      ),
    stage: each((register, row, column, isWhole, left) => {
      const store = `${array}[${start}u + ${row} * ${stride}u + ${column}] = ${convert(register)};`;
      return isWhole ? store : `if (thread < ${left}u) { ${store} }`;
    }),
  };
}
