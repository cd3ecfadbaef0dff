import { DTYPES, isHalf } from '@wgops/core/internal';
import { type Case, integers, type Results, type Suite, type Trial } from '@wgops/testing';
import { splice, spliceOperator } from '../src/parallel/splice.js';

interface SpliceCase extends Case {
  /** Each source's length, and the start and the length of its piece, in words. */
  readonly pieces: readonly (readonly [words: number, start: number, length: number])[];
  /** The words of the result after the pieces. */
  readonly padding: number;
}

function prepare({ dtype, pieces, padding }: SpliceCase): Trial {
  const perWord = isHalf(dtype) ? 2 : 1;
  const data = pieces.map(([words], seed) => integers(perWord * words, seed, 0, dtype === 'bool' ? 1 : 255));
  const taken = pieces.flatMap(([, start, length], at) => data[at].slice(perWord * start, perWord * (start + length)));
  const values = [...taken, ...new Array(perWord * padding).fill(0)];
  const spec = { shape: [values.length], dtype };
  return {
    expected: { out: { values, ...spec } },
    run(context): Results {
      const sources = data.map((elements) => context.tensor(elements, [elements.length], dtype));
      const parts = pieces.map(([, start, length], at) => ({ source: sources[at], start, length }));
      return { out: splice('splice', parts, spec) };
    },
  };
}

// biome-ignore format: a table
const CASES: SpliceCase[] = [
  ...DTYPES.map((dtype): SpliceCase => ({ name: 'pieces and padding', dtype, pieces: [[5, 2, 3], [0, 0, 0], [1, 0, 1], [9, 1, 6]], padding: 3 })),
  { name: 'pieces of several workgroups', dtype: 'f32', pieces: [[3000, 7, 2049], [1024, 0, 1024]], padding: 0 },
];

export const spliceSuite: Suite<SpliceCase> = { name: 'splice', operator: spliceOperator, cases: CASES, prepare };
