import { mergeAxes, sizeOf } from '@wgops/core/internal';
import { countOf, lengthsOf, type Selection } from './selection.js';

/** All that the keys of a selection could select, as a selection without arrays. */
export interface View {
  readonly selection: Selection;
  /** Whether that is all of `x`, in its own order. */
  readonly isWhole: boolean;
}

const views = /* @__PURE__ */ new WeakMap<Selection, View>();

export function viewOf(selection: Selection): View {
  const known = views.get(selection);
  if (known) return known;
  const { source, start, outer, keyed, inner } = selection;
  const axes = [...outer, ...keyed, ...inner];
  const noArrays = { outer: [], keyed: [], positions: [], terms: [], distinct: true };
  const view = {
    selection: { source, shape: lengthsOf(axes), start, inner: axes, ...noArrays },
    isWhole: countOf(axes) === sizeOf(source) && mergeAxes(axes).every(({ stride }) => stride === 1),
  };
  views.set(selection, view);
  return view;
}
