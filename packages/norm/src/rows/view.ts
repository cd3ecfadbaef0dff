// How a thread sees a row: as vectors of a few columns, whose shape depends on how the row lies in memory.
import type { RowLayout } from './layout.js';
import { entriesOf, type Operand, type RowProgram, type ValueType } from './program.js';

/**
 * - `wide`: a vector is 16 aligned bytes, all within the row.
 * - `narrow`: a row starts anywhere. A vector's words are loaded one by one, `threadsPerRow` apart so that the loads
 *   coalesce. Some may be past the row's end.
 * - `strided`: like `narrow`, but the row's elements are `params.inner` apart.
 */
export type Access = 'wide' | 'narrow' | 'strided';

/** A program, as one shader sees it. */
export interface View {
  readonly program: RowProgram;
  readonly access: Access;
  /** The columns in a vector. */
  readonly width: number;
  /** How many of them are adjacent. */
  readonly run: number;
}

const NARROW_WIDTH = 4;

export function isPacked(type: ValueType): type is 'f16' | 'bf16' {
  return type === 'f16' || type === 'bf16';
}

/** The values in 16 bytes. */
export function widthOf(type: ValueType): number {
  return isPacked(type) ? 8 : 4;
}

/** Whether neighbouring columns of an operand are neighbours in memory. */
export function runsAlongRows({ per }: Operand): boolean {
  return per === 'element' || per === 'column';
}

function runningTypes({ operands, outputs }: RowProgram): ValueType[] {
  const running = entriesOf(operands).filter(([, operand]) => runsAlongRows(operand));
  return [...running, ...entriesOf(outputs)].map(([, { type }]) => type);
}

export function viewOf(program: RowProgram, access: Access): View {
  const hasHalves = runningTypes(program).some(isPacked);
  if (access !== 'wide') return { program, access, width: NARROW_WIDTH, run: hasHalves ? 2 : 1 };
  const width = widthOf(hasHalves ? 'f16' : 'f32');
  return { program, access, width, run: width };
}

/** The widest view that a layout allows. */
export function bestView(program: RowProgram, { length, inner }: RowLayout): View {
  if (inner !== 1) return viewOf(program, 'strided');
  const wide = viewOf(program, 'wide');
  const areFloats = runningTypes(program).every((type) => type === 'f32' || isPacked(type));
  return areFloats && length % wide.width === 0 ? wide : viewOf(program, 'narrow');
}

/** The column of element `at` of the vector that starts at the column `first`. */
export function columnAt({ run }: View, at: number): string {
  const within = at % run;
  return ['first', at > within && `${at - within}u * params.threadsPerRow`, within && `${within}u`]
    .filter(Boolean)
    .join(' + ');
}
