import { say } from './process.js';

/** Something that the machine lacks. The message says what to do about it. */
export class SetupError extends Error {}

/** Runs a command's body and exits with its code. A {@link SetupError} is shown without a stack trace. */
export function exitWith(body: () => number): void {
  try {
    process.exitCode = body();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    say(error.message);
    process.exitCode = 1;
  }
}
