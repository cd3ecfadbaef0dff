// What every format is parsed into, and how its names and numbers are read.
import { WgopsError } from '@wgops/core';

export interface Cell {
  readonly text: string;
  readonly line: number;
}

export interface Column {
  readonly name?: string;
  readonly cells: readonly Cell[];
  /** Being the only numeric one is not enough: a record's one number is often a label. */
  readonly needsName?: boolean;
  /** A list, unlike the rows of a table, has no total. */
  readonly isList?: boolean;
}

/** The options that say how to read the input. */
export interface ReadOptions {
  readonly column?: string;
  readonly as?: 'lengths' | 'offsets' | 'histogram';
  readonly totals?: 'skip' | 'keep';
  readonly quotes?: boolean;
  readonly bidirectional?: boolean;
}

/** Tells the user how the input was read. */
export type Note = (action: string, line?: number) => void;

/** How many rows are looked at to learn a file's form. */
export const SAMPLE = 200;

export const lineError = (line: number, detail: string): WgopsError =>
  new WgopsError('INVALID_FORMAT', 'cp-balance', `line ${line}: ${detail}`);

export const GROUPED = /^[1-9]\d{0,2}([\s_'’.,])\d{3}(\1\d{3}){0,3}$/;

/** The value of `1024`, `1 024`, `1024.` or `1.024e+03`, or else NaN. */
export function numberOf(text: string): number {
  if (GROUPED.test(text)) return Number(text.replace(/\D/g, ''));
  return /^[-+]?\d+(\.\d*|,\d+)?(e[-+]?\d+)?$/i.test(text) ? Number(text.replace(',', '.')) : Number.NaN;
}

const NUMBER = /^(?!\d{4}-\d\d-\d\d)[-+−~≈<>']?[.,]?\p{Nd}(?!.*\s\p{L})|^[OIl]\d{2,}$|^\d+ [Tt]okens$/u;
const NO_NUMBER = /^[-+]?(nan|inf(inity)?|null|none|#?n\/?a|#[a-z/0]+[!?])$/i;

/** Mistyped and missing numbers count, or a bad first value would pass for a header. */
export const looksNumeric = (text: string = ''): boolean => NUMBER.test(text.slice(0, 40)) || NO_NUMBER.test(text);

/** `Doc_Length (tokens)` and `docLength` both as words in lower case. */
export const wordsOf = (name: string = ''): string =>
  (name.slice(0, 200).match(/\p{Lu}*[^\p{Lu}\P{L}]+|\p{Lu}+|\p{N}+/gu) ?? []).join(' ').toLowerCase();

const LENGTH = /^((doc|document|seq|sequence|token|n|num|number of) ?)?(len|length|token ?(count)?)s?( (in )?tokens)?$/;

/** Whether `name` is the `column` that the user asked for or, without one, says outright that it holds lengths. */
export const namesLengths = (name: string | undefined, column?: string): boolean =>
  column === undefined ? LENGTH.test(wordsOf(name)) : wordsOf(name) === wordsOf(column);
