import { WgopsError } from '@wgops/core';
import { argumentError, checkInteger } from '@wgops/core/internal';

/** One rank's link to the others. `runInProcess` and `runWithMpi` supply one, and any object of this form will do. */
export interface Communicator {
  /** This rank's number, from 0. */
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
  /**
   * Sends `messages[r]` to each rank `r`, this one included, and gives the message from each. Lengths may differ and
   * may be zero. A rank's nth call meets every other rank's nth. Leave the messages unchanged until it settles.
   */
  allToAll(messages: readonly Uint8Array[]): Promise<Uint8Array[]>;
}

export function checkCommunicator(operator: string, value: unknown): asserts value is Communicator {
  const communicator = value as Communicator | undefined;
  if (typeof communicator?.allToAll !== 'function') {
    const expected = 'a Communicator, as runInProcess and runWithMpi supply';
    throw argumentError('INVALID_ARGUMENT', operator, 'communicator', expected, value);
  }
  checkInteger(operator, 'communicator.size', communicator.size, 1);
  checkInteger(operator, 'communicator.rank', communicator.rank, 0, communicator.size - 1);
}

export function checkMessages(messages: unknown, size: number): void {
  const isList = Array.isArray(messages) && messages.length === size;
  if (isList && Array.from(messages).every((message) => message instanceof Uint8Array)) return;
  throw argumentError('INVALID_ARGUMENT', 'allToAll', 'messages', `a Uint8Array for each of ${size} ranks`, messages);
}

export function checkProgram(operator: string, program: unknown): void {
  if (typeof program !== 'function')
    throw argumentError('INVALID_ARGUMENT', operator, 'program', 'a function', program);
}

/** The error for a call that can never complete, since `rank` will make no more. */
export function returnedError(rank: number): WgopsError {
  const detail = `rank ${rank} has returned, so this call cannot complete; all ranks must make the same calls`;
  return new WgopsError('COMMUNICATION', 'allToAll', detail);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Joins byte arrays. A lone one is not copied. */
export function concatenate(parts: readonly Uint8Array[]): Uint8Array {
  if (parts.length === 1) return parts[0];
  const bytes = new Uint8Array(parts.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

/** Runs tasks one at a time, in the order they were given, whether or not they succeed. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  take<T>(task: () => Promise<T>): Promise<T> {
    const result = this.last.then(task);
    this.last = result.then(
      () => {},
      () => {},
    );
    return result;
  }
}
