import { type Mask, masks } from '@wgops/mask';
import { type Case, integers, type Suite, type Trial } from '@wgops/testing';
import { type ScoreChunksOptions, scoreChunks, scoreChunksOperator } from '../src/score-chunks/score-chunks.js';
import { countTiles } from '../test/count-tiles.js';

interface ScoreCase extends Case {
  mask(): Mask;
  readonly sizes: Omit<ScoreChunksOptions, 'causal'>;
  /** The answer, where it is known without counting. */
  readonly scores?: readonly number[];
}

/** Records that stay the same for ten keys at a time, so that some tiles are covered. Some are past the last row. */
function randomMask(causal: boolean, width: number): Mask {
  const [batch, heads, length] = [2, 3, 301];
  const values = integers(batch * heads * length * width, width, 0, length + 30);
  const data = values.map((_, at) => values[at - (Math.floor(at / width) % 10) * width]);
  return masks.fromRowIndices(data, [batch, heads, length, width], { causal });
}

const RAGGED = { chunkSize: 25, tileRows: 7, tileKeys: 4 };

const CASES: Omit<ScoreCase, 'dtype'>[] = [
  {
    name: 'two documents',
    mask: () => masks.causalDocument([11, 5]),
    sizes: { chunkSize: 2 },
    scores: [1, 2, 3, 4, 5, 6, 2, 3],
  },
  {
    name: 'a batch of different masks',
    mask: () => masks.batch([masks.causal(16), masks.document([12, 4])]),
    sizes: { chunkSize: 4, tileRows: 2, tileKeys: 2 },
    scores: [15, 19, 23, 19],
  },
  {
    name: 'more key tiles and chunks than threads',
    mask: () => masks.full(514),
    sizes: { chunkSize: 2 },
    scores: new Array(257).fill(257),
  },
  {
    name: 'a million tokens',
    mask: () => masks.causal(2 ** 20),
    sizes: { chunkSize: 1024 },
    scores: Array.from({ length: 1024 }, (_, chunk) => 64 * chunk + 36),
  },
  {
    name: 'default tiles, with padding',
    mask: () => masks.document([700, 1500, 90], { totalLength: 3000 }),
    sizes: { chunkSize: 512 },
  },
  { name: 'causal, n = 1', mask: () => randomMask(true, 1), sizes: RAGGED },
  { name: 'causal, n = 2', mask: () => randomMask(true, 2), sizes: RAGGED },
  { name: 'not causal, n = 2', mask: () => randomMask(false, 2), sizes: RAGGED },
  { name: 'not causal, n = 4', mask: () => randomMask(false, 4), sizes: RAGGED },
  {
    name: 'tiles larger than chunks',
    mask: () => masks.slidingWindow(100, 9),
    sizes: { chunkSize: 6, tileRows: 16, tileKeys: 16 },
  },
  { name: 'one short chunk', mask: () => masks.causal(300), sizes: { chunkSize: 2 ** 40 }, scores: [6] },
  { name: 'no tokens', mask: () => masks.causal(0), sizes: { chunkSize: 4 }, scores: [] },
];

function prepare({ mask: build, sizes, scores }: ScoreCase): Trial {
  const mask = build();
  const values = scores ?? countTiles(mask, sizes);
  return {
    expected: { scores: { values, shape: [values.length], dtype: 'u32' } },
    run: (context) => ({
      scores: scoreChunks(context.tensor(mask.rowIndices(), mask.shape, 'i32'), { ...sizes, causal: mask.causal }),
    }),
  };
}

export const scoreChunksSuite: Suite<ScoreCase> = {
  name: 'scoreChunks',
  operator: scoreChunksOperator,
  cases: CASES.map((testCase) => ({ ...testCase, dtype: 'i32' })),
  prepare,
};
