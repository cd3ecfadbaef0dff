import { classifyTiles, masks } from '@wgops/mask';
import { summarizeMask, summarizeMaskOperator } from '@wgops/mask/kernel';
import { type Case, integers, type Suite, type Trial } from '@wgops/testing';

interface SummaryCase extends Case {
  readonly causal: boolean;
  readonly width: number;
}

const [BATCH, HEADS, KEYS, ROWS, TILE_KEYS] = [2, 3, 333, 200, 100];

function prepare({ causal, width }: SummaryCase): Trial {
  const shape = [BATCH, HEADS, KEYS, width] as const;
  // Some values are past the last row, and about half the intervals are empty.
  const records = integers(BATCH * HEADS * KEYS * width, width, 0, ROWS + 20);
  const mask = masks.fromRowIndices(records, shape, { causal, queryLength: ROWS });
  const tiles = classifyTiles(mask, { tileKeys: TILE_KEYS });
  const options = { causal, queryLength: ROWS, tileKeys: TILE_KEYS };
  return {
    expected: {
      canonical: { values: mask.canonical(), shape: [BATCH, HEADS, KEYS, 4], dtype: 'i32' },
      bounds: { values: tiles.bounds(), shape: [BATCH, HEADS, tiles.keyTiles, 8], dtype: 'i32' },
    },
    run: (context) => summarizeMask('summarizeMask', context.tensor(records, shape, 'i32'), options),
  };
}

/** The device's canonical form and bounds are the host's. */
export const summarySuite: Suite<SummaryCase> = {
  name: 'summarizeMask',
  operator: summarizeMaskOperator,
  cases: [1, 2, 2, 4].map((width, at) => ({
    name: `${at < 2 ? 'causal' : 'not causal'}, n = ${width}`,
    dtype: 'i32',
    causal: at < 2,
    width,
  })),
  prepare,
};
