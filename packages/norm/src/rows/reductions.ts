import type { FloatDType } from '@wgops/core';
import { wgsl } from '@wgops/core/kernel';
import {
  entriesOf,
  mapEntries,
  type Output,
  type Reduce,
  type Reduction,
  type Rescaling,
  type Term,
} from './program.js';

/** The balanced tree that joins `values` in their order. */
function tree(values: readonly string[], join: (a: string, b: string) => string): string {
  if (values.length === 1) return values[0];
  const half = Math.ceil(values.length / 2);
  return join(tree(values.slice(0, half), join), tree(values.slice(half), join));
}

/** The merge of several summaries, of which any that are empty come last. */
export function merged(summaries: readonly string[], merge = 'merge'): string {
  return tree(summaries, (a, b) => `${merge}(${a}, ${b})`);
}

/** `map` of each term, or `absent` for one that lies past the row's end. */
function masked(terms: readonly Term[], absent: string, map: (value: string) => string = (value) => value): string[] {
  return terms.map(({ value, present }) => (present ? `select(${absent}, ${map(value)}, ${present})` : map(value)));
}

function total(values: readonly string[]): string {
  return tree(values, (a, b) => `(${a} + ${b})`);
}

function countOf(terms: readonly Term[]): string {
  return total(masked(terms, '0.0', () => '1.0'));
}

/** The sum of the terms. */
export function sum(type: Reduction['termType'] = 'f32'): Reduction {
  return {
    termType: type,
    summaryType: type,
    empty: `${type}()`,
    merge: 'return a + b;',
    summarize: (terms) => `return ${total(masked(terms, `${type}()`))};`,
  };
}

/** The largest of terms that are not negative. On their bits, so that a NaN wins. */
export function maximum(): Reduction {
  const larger = (a: string, b: string): string => `bitcast<f32>(max(bitcast<u32>(${a}), bitcast<u32>(${b})))`;
  return {
    termType: 'f32',
    summaryType: 'f32',
    empty: '0.0',
    merge: `return ${larger('a', 'b')};`,
    summarize: (terms) => `return ${tree(masked(terms, '0.0'), larger)};`,
  };
}

/** The squares of f16 are always in range. */
function rescalingFor(dtype: FloatDType, rescaling: Rescaling): Rescaling | undefined {
  return dtype === 'f16' ? undefined : rescaling;
}

/** For terms of `dtype`: the sum of their squares in `x`, once they are divided by the unit in `y`. */
export function squares(dtype: FloatDType): Reduction {
  return {
    termType: 'f32',
    summaryType: 'vec2f',
    empty: 'vec2f()',
    merge: 'return vec2f(a.x + b.x, a.y);',
    summarize: (terms) => `return vec2f(${total(masked(terms, '0.0', (value) => `${value} * ${value}`))}, 1.0);`,
    rescaling: rescalingFor(dtype, { size: 'partial.x', converted: 'vec2f(summary.x * ratio * ratio, unit)' }),
  };
}

/**
 * For terms of `dtype` that are divided by the unit in `w`: the mean in `x`, the sum of squared deviations from it in
 * `y`, and the count in `z`, merged by Chan's formula.
 */
export function moments(dtype: FloatDType): Reduction {
  return {
    termType: 'f32',
    summaryType: 'vec4f',
    empty: 'vec4f()',
    merge: wgsl`
      let count = a.z + b.z;
      let gap = b.x - a.x;
      let shift = gap * (b.z / max(count, 1.0));
      return vec4f(a.x + shift, a.y + b.y + (shift * gap) * a.z, count, a.w);`,
    summarize: (terms) => wgsl`
      let count = ${countOf(terms)};
      // Measured from the first term, equal terms have a mean that is exact.
      let pivot = ${terms[0].value};
      let mean = pivot + ${total(masked(terms.slice(1), '0.0', (value) => `(${value} - pivot)`))} / count;
      return vec4f(mean, ${total(masked(terms, '0.0', (value) => `(${value} - mean) * (${value} - mean)`))}, count, 1.0);`,
    rescaling: rescalingFor(dtype, {
      size: 'partial.y + partial.x * partial.x',
      converted: 'vec4f(summary.x * ratio, summary.y * ratio * ratio, summary.z, unit)',
    }),
  };
}

/** The least finite f32. It stands for the maximum of terms that are all −∞. */
const LOWEST = '-0x1.fffffep+127f';

/**
 * Gaps below the maximum are summed in units of `unit`, so that no sum overflows. A term of −∞ adds `masked`, after
 * which the mean of any row is at least `infinite`, and that of finite gaps never is.
 */
export const GAPS = { unit: '0x1p64', masked: '0x1p98', infinite: '0x1p66' } as const;

/** How far `value` is below `maximum`. The barrier keeps a compiler from adding up the values first. */
function gap(value: string): string {
  return `opaque(scaled(maximum, 1.0 / ${GAPS.unit}) - scaled(${value}, 1.0 / ${GAPS.unit}))`;
}

/** The sum of a summary's gaps, measured from the higher `maximum`. */
function gapsOf(summary: string): string {
  return `(${summary}.z + ${summary}.w * ${gap(`${summary}.x`)})`;
}

/**
 * Online softmax: rowMax in `x`, which is always finite, and rowSum, `Σ exp(term - rowMax)`, in `y`, which is NaN if a
 * term is NaN or +∞. For label smoothing, the sum of the gaps `rowMax - term` is in `z` and their count in `w`. A sum
 * of the terms themselves would round the gaps away once the terms are large.
 */
export function exponentials({ withGaps = false } = {}): Reduction {
  const summary = (maximum: string, sumExp: string, gaps: string, count: string): string =>
    withGaps ? `vec4f(${maximum}, ${sumExp}, ${gaps}, ${count})` : `vec2f(${maximum}, ${sumExp})`;
  return {
    termType: 'f32',
    summaryType: withGaps ? 'vec4f' : 'vec2f',
    empty: summary(LOWEST, '0.0', '0.0', '0.0'),
    merge: wgsl`
      let maximum = max(a.x, b.x);
      let sumExp = a.y * expFrom(a.x, maximum) + b.y * expFrom(b.x, maximum);
      return ${summary('maximum', 'sumExp', `${gapsOf('a')} + ${gapsOf('b')}`, 'a.w + b.w')};`,
    summarize(terms): string {
      const extreme = (pick: 'min' | 'max', type: 'i32' | 'u32'): string =>
        tree(
          masked(terms, LOWEST).map((value) => `bitcast<${type}>(${value})`),
          (a, b) => `${pick}(${a}, ${b})`,
        );
      const gaps = `select(${total(masked(terms, '0.0', gap))}, ${GAPS.masked}, lowest == 0xff800000u)`;
      return wgsl`
        // On the bits, which as i32 order the positive terms, and as u32 order the negative ones in reverse.
        let highest = ${extreme('max', 'i32')};
        let highestNegative = ${extreme('min', 'u32')};
        let lowest = ${extreme('max', 'u32')};
        let maximum = bitcast<f32>(select(min(highestNegative, 0xff7fffffu), min(u32(highest), 0x7f7fffffu), highest >= 0));
        let sumExp = ${total(masked(terms, '0.0', (value) => `expFrom(${value}, maximum)`))};
        let isUndefined = highest >= 0x7f800000 || lowest > 0xff800000u;
        return ${summary('maximum', 'nanIf(isUndefined, sumExp)', gaps, countOf(terms))};`;
    },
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
