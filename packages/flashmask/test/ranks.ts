// What the tests of ranks share, in one process and under MPI.
import type { Context, Shape } from '@wgops/core';
import { type Communicator, runInProcess } from '../src/parallel/index.js';

/** The entries `rows` along `axis` of a row-major array. */
export function takeRows(data: ArrayLike<number>, shape: Shape, axis: number, rows: ArrayLike<number>): number[] {
  const inner = shape.slice(axis + 1).reduce((size, length) => size * length, 1);
  const taken: number[] = [];
  for (let plane = 0; plane < data.length; plane += shape[axis] * inner) {
    for (const row of Array.from(rows)) {
      for (let column = 0; column < inner; column++) taken.push(data[plane + row * inner + column]);
    }
  }
  return taken;
}

/** A communicator that notes how many bytes each of its calls received. */
export function metered({ rank, size, allToAll }: Communicator): Communicator & { received: number[] } {
  const received: number[] = [];
  return {
    rank,
    size,
    received,
    async allToAll(messages): Promise<Uint8Array[]> {
      const incoming = await allToAll(messages);
      received.push(incoming.reduce((total, { length }) => total + length, 0));
      return incoming;
    },
  };
}

/** `runInProcess`, where `own` awaits a value and has its tensors freed when the rank ends. */
export function runInScopes<T>(
  context: Context,
  ranks: number,
  program: (communicator: Communicator, own: <V>(value: V) => Promise<Awaited<V>>) => Promise<T>,
): Promise<T[]> {
  return runInProcess(ranks, async (communicator) => {
    const scope = context.createScope();
    try {
      return await program(communicator, (value) => Promise.resolve(value).then((result) => scope.add(result)));
    } finally {
      scope.dispose();
    }
  });
}
