import { WgopsError } from '@wgops/core';

/** A file's bytes, wherever they are. */
export interface Source {
  /** What messages call it. */
  readonly name: string;
  readonly size: number;
  /** A copy of a range. It is shorter only if the file has shrunk. */
  read(offset: number, length: number): Promise<ArrayBuffer>;
  close?(): Promise<void>;
}

/** The error for a file that cannot be read. `problem` follows the file's name in a sentence. */
export function formatError(operator: string, file: string, problem: string): WgopsError {
  return new WgopsError('INVALID_FORMAT', operator, `${file} ${problem}`);
}

/** Whether a value of JSON, or an argument, is an object with fields and no more. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}
