import { mergeAxes, sizeOf } from '@wgops/core/internal';
import { createMemo } from '@wgops/core/kernel';
import { countOf, lengthsOf, type Selection } from './selection.js';

/** All that the keys of a selection could select, as a selection without arrays. */
export interface View {
  readonly selection: Selection;
  /** Whether that is all of `x`, in its own order. */
  readonly isWhole: boolean;
}

const views = /* @__PURE__ */ createMemo<View>();

export function viewOf(selection: Selection): View {
  return views(undefined, () => makeView(selection), selection);
}

function makeView({ source, start, outer, keyed, inner }: Selection): View {
  const axes = [...outer, ...keyed, ...inner];
  const noArrays = { outer: [], keyed: [], positions: [], terms: [], distinct: true };
  return {
    selection: { source, shape: lengthsOf(axes), start, inner: axes, ...noArrays },
    isWhole: countOf(axes) === sizeOf(source) && mergeAxes(axes).every(({ stride }) => stride === 1),
  };
}
