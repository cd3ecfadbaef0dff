import { wgsl } from '@wgops/core/kernel';
import { entriesOf, mapEntries, type Output, type Reduce, type Reduction, type Term } from './program.js';

/** The balanced tree that joins `values` in their order. */
function tree(values: readonly string[], join: (a: string, b: string) => string): string {
  if (values.length === 1) return values[0];
  const half = Math.ceil(values.length / 2);
  return join(tree(values.slice(0, half), join), tree(values.slice(half), join));
}

/** The merge of several summaries, of which any that are empty come last. */
export function merged(summaries: readonly string[]): string {
  return tree(summaries, (a, b) => `merge(${a}, ${b})`);
}

/** `map` of each term, or `absent` for one that lies past the row's end. */
function masked(terms: readonly Term[], absent: string, map: (value: string) => string = (value) => value): string[] {
  return terms.map(({ value, present }) => (present ? `select(${absent}, ${map(value)}, ${present})` : map(value)));
}

function total(values: readonly string[]): string {
  return tree(values, (a, b) => `(${a} + ${b})`);
}

/** The sum of the terms. */
export function sum(type: 'f32' | 'vec2f' = 'f32'): Reduction {
  return {
    termType: type,
    summaryType: type,
    empty: `${type}()`,
    merge: 'return a + b;',
    summarize: (terms) => `return ${total(masked(terms, `${type}()`))};`,
  };
}

/** The mean in `x`, the sum of squared deviations from it in `y`, and the count in `z`, merged by Chan's formula. */
export function moments(): Reduction {
  return {
    termType: 'f32',
    summaryType: 'vec4f',
    empty: 'vec4f()',
    merge: wgsl`
      let count = a.z + b.z;
      let gap = b.x - a.x;
      let shift = gap * (b.z / max(count, 1.0));
      return vec4f(a.x + shift, a.y + b.y + (shift * gap) * a.z, count, 0.0);`,
    summarize: (terms) => wgsl`
      let count = ${total(masked(terms, '0.0', () => '1.0'))};
      // Measured from the first term, equal terms have a mean that is exact.
      let pivot = ${terms[0].value};
      let mean = pivot + ${total(masked(terms.slice(1), '0.0', (value) => `(${value} - pivot)`))} / count;
      return vec4f(mean, ${total(masked(terms, '0.0', (value) => `(${value} - mean) * (${value} - mean)`))}, count, 0.0);`,
  };
}

/** The least finite f32. It stands for the maximum of terms that are all −∞, whose differences would be NaN. */
const LOWEST = '-0x1.fffffep+127f';

/**
 * The maximum in `x`, and the sum of `exp(term - maximum)` in `y`, which is NaN if a term is NaN or +∞. If asked for,
 * the plain sum is in `z`.
 */
export function exponentials({ withSum = false } = {}): Reduction {
  const summary = (top: string, powers: string, plain: string): string =>
    withSum ? `vec4f(${top}, ${powers}, ${plain}, 0.0)` : `vec2f(${top}, ${powers})`;
  return {
    termType: 'f32',
    summaryType: withSum ? 'vec4f' : 'vec2f',
    empty: summary(LOWEST, '0.0', '0.0'),
    merge: wgsl`
      let top = max(a.x, b.x);
      return ${summary('top', 'a.y * exp(a.x - top) + b.y * exp(b.x - top)', 'a.z + b.z')};`,
    summarize: (terms) => wgsl`
      let top = ${tree([...masked(terms, LOWEST), LOWEST], (a, b) => `max(${a}, ${b})`)};
      let powers = ${total(masked(terms, '0.0', (value) => `exp(${value} - top)`))};
      // Both max and exp may drop a NaN, which this sum keeps.
      let witness = ${total(masked(terms, '0.0', (value) => `(${value} - top)`))};
      return ${summary('top', 'keepNan(witness, powers)', total(masked(terms, '0.0')))};`,
  };
}

/** The reduction whose terms are the summaries of `reduction`. */
export function ofSummaries(reduction: Reduction): Reduction {
  return {
    ...reduction,
    termType: reduction.summaryType,
    summarize: (terms) => `return ${merged(masked(terms, reduction.empty))};`,
  };
}

/** A reduction that sums one or two formulas, and stores each sum as the result of the same name. */
export function sumsOf(formulas: Readonly<Record<string, Output | undefined>>): Reduce {
  const values = entriesOf(formulas).map(([, { value }]) => value);
  const isPair = values.length === 2;
  return {
    by: sum(isPair ? 'vec2f' : 'f32'),
    term: isPair ? `vec2f(${values.join(', ')})` : values[0],
    results: mapEntries(formulas, ({ type }, _, at) => ({ type, value: isPair ? `total[${at}]` : 'total' })),
  };
}
