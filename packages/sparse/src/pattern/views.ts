// What kernels need to know of a pattern beyond its indices. Each view is built on first use, and the pattern keeps it.
import { sizeOf } from '@wgops/core/internal';
import type { Indices, Pattern } from './pattern.js';
import { allAxes, keyWeights, project, take } from './project.js';
import { coordinatesOf } from './rows.js';
import { findOffsets, findRuns, type Runs, type Sorted, sortKeys } from './sort.js';

/** One of a matrix's two axes. In a batch, its rows or columns are numbered on from one item to the next. */
export type Side = 'row' | 'column';

/** The row, or the column, of each entry. */
export function linesOf(caller: string, pattern: Pattern, side: Side): Indices {
  const { shape, nnz, layout } = pattern;
  if (layout === 'csr' && side === 'column' && shape.length === 2) return pattern.indices;
  return pattern.derive(side === 'row' ? 'rows' : 'columns', () => {
    const weights = keyWeights(shape, allAxes(shape).toSpliced(side === 'row' ? -1 : -2, 1));
    return { lines: project(caller, coordinatesOf(caller, pattern), weights, [nnz]) };
  }).lines;
}

/** Entries by row or by column. */
export interface Groups extends Pick<Sorted, 'order'> {
  /** Where in `order` each line's entries start, and then where the last line's end. */
  readonly offsets: Indices;
}

/** The entries of each row, or of each column. */
export function groupsOf(caller: string, pattern: Pattern, side: Side): Groups {
  if (side === 'row' && pattern.starts) return { offsets: pattern.starts };
  return pattern.derive(side === 'row' ? 'by row' : 'by column', () => {
    const count = side === 'row' ? pattern.rowCount : pattern.columnCount;
    const lines = linesOf(caller, pattern, side);
    const { keys, order }: Sorted =
      side === 'row' && pattern.isCoalesced ? { keys: lines } : sortKeys(caller, lines, count);
    return { offsets: findOffsets(caller, keys, count), order };
  });
}

/** For the entries in the order of `groupsOf(side)`, their other coordinate: the columns if by row, and vice versa. */
export function crossingsOf(caller: string, pattern: Pattern, side: Side): Indices {
  const { order } = groupsOf(caller, pattern, side);
  const lines = linesOf(caller, pattern, side === 'row' ? 'column' : 'row');
  if (!order) return lines;
  return pattern.derive(side === 'row' ? 'across rows' : 'across columns', () => ({
    crossings: take(caller, lines, pattern.nnz, order),
  })).crossings;
}

/** The entries in row-major order, with the number of each one's place. The dense tensor must be one that can exist. */
export function placesOf(caller: string, pattern: Pattern): Sorted {
  return pattern.derive('places', () => {
    const { shape, nnz } = pattern;
    const keys = project(caller, coordinatesOf(caller, pattern), keyWeights(shape, allAxes(shape)), [nnz]);
    return pattern.isCoalesced ? { keys } : sortKeys(caller, keys, sizeOf(shape));
  });
}

/** The entries in row-major order, with their places numbered without gaps. */
export function runsOf(caller: string, pattern: Pattern): Runs {
  return pattern.derive('runs', () => findRuns(caller, coordinatesOf(caller, pattern), pattern.shape));
}
