import { tileKinds } from '@wgops/mask';
import { TILE_KINDS, tileKindsOperator } from '@wgops/mask/kernel';
import { type Case, type Suite, type Trial, uniformSource } from '@wgops/testing';

interface TileCase extends Case {
  readonly causal: boolean;
  readonly shape: readonly [batch: number, heads: number, keys: number, width: number];
  readonly queryLength: number;
  readonly tileRows: number;
  readonly tileKeys: number;
}

type Interval = readonly [start: number, end: number];

const FORMATS = [
  [true, 1],
  [true, 2],
  [false, 2],
  [false, 4],
] as const;

const SIZES = {
  'square tiles': { planes: [2, 3], keys: 700, queryLength: 700, tileRows: 128, tileKeys: 128 },
  'small tiles, more keys': { planes: [1, 2], keys: 301, queryLength: 97, tileRows: 7, tileKeys: 3 },
  'wide tiles, more rows': { planes: [2, 1], keys: 1100, queryLength: 1500, tileRows: 64, tileKeys: 500 },
  'no keys': { planes: [1, 1], keys: 0, queryLength: 5, tileRows: 128, tileKeys: 128 },
} as const;

/** The two runs of rows that may not see a key. An empty one is (rows, 0), which moves no bound. */
function hiddenRows({ causal, shape, queryLength: rows }: TileCase, key: number, record: number[]): Interval[] {
  const [x0, x1, x2, x3] = record.map((value) => Math.min(value, rows));
  const first: Interval = [x0, record.length === (causal ? 2 : 4) ? x1 : rows];
  const second: Interval = causal ? [0, key + rows - shape[2]] : record.length === 2 ? [0, x1] : [x2, x3];
  return [first, second].map(([start, end]) => (start < end ? [start, end] : [rows, 0]));
}

/** The tile rule, said of each key and not of their extremes. */
function kindOf(keys: readonly Interval[][], top: number, bottom: number): number {
  const intervals = [0, 1].map((which) => keys.map((key) => key[which]));
  if (intervals.some((all) => all.every(([start, end]) => start <= top && bottom <= end))) return TILE_KINDS.skipped;
  const touches = (all: Interval[]): boolean =>
    all.some(([start]) => start < bottom) && all.some(([, end]) => top < end);
  return intervals.some(touches) ? TILE_KINDS.masked : TILE_KINDS.unmasked;
}

function prepare(testCase: TileCase): Trial {
  const { causal, shape, queryLength, tileRows, tileKeys } = testCase;
  const [batch, heads, keys, width] = shape;
  const jitter = uniformSource(0);
  // The records of a key tile are near one another, so that some tiles are covered.
  const records = Array.from({ length: batch * heads * keys }, (_, at) => {
    const ofTile = uniformSource(1000 * Math.floor(at / keys) + Math.floor((at % keys) / tileKeys));
    return Array.from({ length: width }, () => Math.floor(queryLength * (ofTile() + jitter() / 8)));
  });
  const hidden = records.map((record, at) => hiddenRows(testCase, at % keys, record));
  const values: number[] = [];
  for (let plane = 0; plane < batch * heads; plane++) {
    const own = hidden.slice(plane * keys, (plane + 1) * keys);
    for (let top = 0; top < queryLength; top += tileRows) {
      const bottom = Math.min(top + tileRows, queryLength);
      for (let key = 0; key < keys; key += tileKeys) values.push(kindOf(own.slice(key, key + tileKeys), top, bottom));
    }
  }
  const tiles = [Math.ceil(queryLength / tileRows), Math.ceil(keys / tileKeys)];
  return {
    expected: { kinds: { values, shape: [batch, heads, ...tiles], dtype: 'u32' } },
    run: (context) => ({
      kinds: tileKinds(context.tensor(records.flat(), shape, 'i32'), { causal, queryLength, tileRows, tileKeys }),
    }),
  };
}

/** `tileKinds` classifies from the bounds of `summarizeMask`, so this covers that too. */
export const tileKindsSuite: Suite<TileCase> = {
  name: 'tileKinds',
  operator: tileKindsOperator,
  cases: FORMATS.flatMap(([causal, width]) =>
    Object.entries(SIZES).map(([name, { planes, keys, ...sizes }]) => ({
      name: `${causal ? 'causal' : 'not causal'}, n = ${width}, ${name}`,
      dtype: 'i32' as const,
      causal,
      shape: [...planes, keys, width] as const,
      ...sizes,
    })),
  ),
  prepare,
};
