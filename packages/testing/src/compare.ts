import type { Expected } from './suite.js';

/** ‖actual − exact‖ / ‖exact‖ over the finite answers. It is infinite if a NaN or an infinity is out of place. */
export function relativeError(actual: ArrayLike<number>, exact: ArrayLike<number>, floor = 0): number {
  if (actual.length !== exact.length) return Number.POSITIVE_INFINITY;
  let errorSquares = 0;
  let exactSquares = 0;
  for (let at = 0; at < exact.length; at++) {
    if (distance(actual[at], exact[at]) === Number.POSITIVE_INFINITY) return Number.POSITIVE_INFINITY;
    if (!Number.isFinite(exact[at])) continue;
    errorSquares += (actual[at] - exact[at]) ** 2;
    exactSquares += exact[at] ** 2;
  }
  return errorSquares && Math.sqrt(errorSquares) / Math.max(Math.sqrt(exactSquares), floor);
}

function distance(actual: number, exact: number): number {
  if (Number.isFinite(actual) && Number.isFinite(exact)) return Math.abs(actual - exact);
  return Object.is(actual, exact) ? 0 : Number.POSITIVE_INFINITY;
}

/** How far a result is from its answer, and if too far, a sentence that points at its worst element. */
export function compare(actual: ArrayLike<number>, expected: Expected): { error: number; problem?: string } {
  const { values, tolerance = 0, floor, shape = [values.length] } = expected;
  const error = relativeError(actual, values, floor);
  if (error <= tolerance) return { error };
  if (actual.length !== values.length) return { error, problem: `has ${actual.length} elements, not ${values.length}` };
  let worst = 0;
  for (let at = 1; at < values.length; at++) {
    if (distance(actual[at], values[at]) > distance(actual[worst], values[worst])) worst = at;
  }
  const index = shape.map((length, axis) => {
    const stride = shape.slice(axis + 1).reduce((size, inner) => size * inner, 1);
    return Math.floor(worst / stride) % length;
  });
  const example = `[${index.join(', ')}] is ${actual[worst]}, not ${values[worst]}`;
  return { error, problem: `is off by ${error.toExponential(1)} where ${tolerance} is allowed; ${example}` };
}
