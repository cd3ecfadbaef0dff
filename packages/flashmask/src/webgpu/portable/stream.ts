import { unroll, vec4Type } from '@wgops/core/internal';
import { dealt } from '../sweep/deal.js';
import { type Operand, widthOf } from '../sweep/roles.js';
import type { PortableConfig } from './tiling.js';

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

/** The stream of a tensor into a workgroup array of f32 quads, in which rows lie `stride` apart. */
export function streamOf(config: PortableConfig, tensor: Operand, array: string, stride: number): Stream {
  const { step, threads, dtype } = config;
  const items = widthOf(config, tensor) / 4;
  const count = step * items;
  const each = (
    body: (register: string, row: string, column: string, isWhole: boolean, left: number) => string,
  ): string =>
    unroll(Math.ceil(count / threads), (round) => {
      const done = round * threads;
      const [row, column] = dealt(threads, items, round);
      return body(`${tensor}Fetched${round}`, row, column, count - done >= threads, count - done);
    });
  return {
    tensor,
    registers: each((register) => `var ${register} = ${vec4Type(dtype)}();`),
    // Threads that a last round has no item for load a later row, and store nothing.
    fetch: (token) =>
      each(
        (register, row, column) =>
          `${register} = ${tensor}[streamedIndex(line, ${token}, ${row}, ${column}, ${items}u)];`,
      ),
    stage: each((register, row, column, isWhole, left) => {
      const store = `${array}[${row} * ${stride}u + ${column}] = unpackQuad(${register});`;
      return isWhole ? store : `if (thread < ${left}u) { ${store} }`;
    }),
  };
}
