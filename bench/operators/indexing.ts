// A lookup in an embedding table and its gradient, for ids that are ever more skewed.
import type { Case } from '../harness/case.js';
import { K } from '../harness/numbers.js';
import { DISTRIBUTIONS, type Distribution, lookupCall, type Pass, type Table } from './indexing-lookups.js';
import { ourCall, theirCall } from './operator.js';

/** A get moves bits. A gradient is a tree-shaped sum in f32. */
const TOLERANCE = { get: 0, gradient: 1e-6, prepared: 1e-6 };

function caseOf(name: string, table: Table, pass: Pass, distribution: Distribution): Case {
  const { length, count, width, axis } = table;
  // PyTorch's deterministic ways: `x[ids]`, and a function for rows. Neither can prepare its ids.
  const paths = pass === 'prepared' ? [] : axis === 0 ? ['index', 'embedding'] : ['index'];
  const theirs = { ...table, distribution, backward: pass !== 'get' };
  const call = axis === 0 ? `x[ids], rows of ${width}` : `x[:, ids], ${width} rows`;
  return {
    name: `indexing/${name}/${pass}/${distribution}`,
    facts: () => ({ call, pass, ids: distribution, length, count }),
    sides: {
      wgops: ourCall((bench) => lookupCall(bench, table, distribution, pass), TOLERANCE[pass]),
      ...Object.fromEntries(paths.map((path) => [path, theirCall('indexing', 'f32', { ...theirs, path })])),
    },
  };
}

/** In f32. */
export function indexingCases(quick: boolean): Case[] {
  const [length, count, wide] = quick ? [500, 4 * K, 16] : [50_257, 64 * K, 768];
  const tables: Record<string, Table> = {
    wide: { length, count, width: wide, axis: 0 },
    narrow: { length, count, width: 8, axis: 0 },
    elements: { length, count, width: 1, axis: 0 },
    columns: { length, count, width: wide, axis: 1 },
  };
  return Object.entries(tables).flatMap(([name, table]) => [
    caseOf(name, table, 'get', 'uniform'),
    ...DISTRIBUTIONS.map((distribution) => caseOf(name, table, 'gradient', distribution)),
    caseOf(name, table, 'prepared', 'uniform'),
  ]);
}
