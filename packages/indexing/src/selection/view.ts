import { coalesce, sizeOf } from '@wgops/core/kernel';
import { countOf, lengthsOf, type Selection } from './selection.js';

/** All that the keys of `selection` could select, as a selection without arrays. */
export function viewOf({ id, source, start, outer, keyed, inner }: Selection): Selection {
  const axes = [...outer, ...keyed, ...inner];
  const noArrays = { outer: [], keyed: [], positions: [], terms: [], distinct: true };
  return { id: `${id} view`, source, shape: lengthsOf(axes), start, inner: axes, ...noArrays };
}

/** Whether a view is all of `x`, in its own order. */
export function isWhole({ source, inner }: Selection): boolean {
  return countOf(inner) === sizeOf(source) && coalesce(inner).every(({ stride }) => stride === 1);
}
