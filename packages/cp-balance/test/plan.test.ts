import { classifyTiles, masks } from '@wgops/mask';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SOLVERS } from '../src/assign.js';
import { range } from '../src/chunks.js';
import { planBalance, planFromJSON } from '../src/index.js';
import { countTiles, pieces } from './count-tiles.js';

const integer = (min, max) => fc.integer({ min, max });
const holds = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 4, numRuns: 200 });

/** Square masks of every record format, whose records repeat in runs so that whole tiles and chunks get hidden. */
const anyMask = fc
  .tuple(
    integer(1, 2),
    integer(1, 2),
    integer(0, 26),
    fc.constantFrom([true, 1], [true, 2], [false, 2], [false, 4]),
    integer(1, 6),
  )
  .chain(([batch, heads, length, [causal, width], run]) => {
    const keys = batch * heads * length;
    const count = Math.ceil(keys / run) * width;
    return fc.array(integer(0, length + 1), { minLength: count, maxLength: count }).map((values) => {
      const data = range(keys * width).map((at) => values[Math.floor(at / width / run) * width + (at % width)]);
      return masks.fromRowIndices(data, [batch, heads, length, width], { causal });
    });
  });

const anyOptions = fc.record({
  ranks: integer(1, 5),
  chunkSize: integer(1, 9),
  tileRows: integer(1, 5),
  tileKeys: integer(1, 5),
  solver: fc.constantFrom(...SOLVERS),
});

const planesOf = (mask) => range(mask.batch).flatMap((batch) => range(mask.heads).map((head) => ({ batch, head })));
const elements = (mask, rows, keys) =>
  planesOf(mask).flatMap((plane) => rows.flatMap((row) => keys.map((key) => mask.isVisible(row, key, plane))));
const dense = (mask) => elements(mask, range(mask.queryLength), range(mask.keyLength));

describe('causal documents of 11 and 5 on two ranks', () => {
  const planWith = (solver) => planBalance(masks.causalDocument([11, 5]), { ranks: 2, chunkSize: 2, solver });

  test('scores, buckets and loads', () => {
    expect(planWith('greedy')).toMatchObject({
      scores: [1, 2, 3, 4, 5, 6, 2, 3],
      buckets: [
        [0, 2, 5, 7],
        [1, 3, 4, 6],
      ],
      owners: [0, 1, 0, 1, 1, 0, 1, 0],
      loads: [13, 13],
      imbalance: 1,
      lowerBound: 13,
    });
    expect(planWith('contiguous')).toMatchObject({ loads: [10, 16], imbalance: 16 / 13 });
    expect(planWith('headTail').loads).toEqual([8, 18]);
    expect(planWith(undefined)).toMatchObject({ solver: 'refined', loads: [13, 13] });
  });

  test.each([
    [0, [5, 5, 5, 5, 5, 8, 8, 8, 5, 5, 5, 5, 5, 5, 8, 8], [0, 1, 2, 3, 4, 5, 6, 7, 2, 2, 4, 4, 4, 4, 6, 6]],
    [1, [6, 6, 6, 6, 6, 8, 8, 8, 6, 6, 6, 6, 6, 6, 8, 8], [0, 0, 2, 2, 6, 6, 8, 8, 0, 1, 2, 3, 4, 5, 6, 7]],
  ])('the local mask of rank %i', (rank, from, before) => {
    const plan = planWith('greedy');
    expect([...plan.keyPositions()]).toEqual([0, 1, 4, 5, 10, 11, 14, 15, 2, 3, 6, 7, 8, 9, 12, 13]);
    const expected = masks.fromRowIndices(
      from.flatMap((row, key) => [row, before[key]]),
      [1, 1, 16, 2],
      { queryLength: 8 },
    );
    expect(plan.localMask(rank).canonical()).toEqual(expected.canonical());
  });
});

describe('scores', () => {
  test('add up over a batch of different masks', () => {
    const mask = masks.batch([masks.causal(16), masks.document([12, 4])]);
    const plan = planBalance(mask, { ranks: 2, chunkSize: 4, tileRows: 2, tileKeys: 2 });
    expect(plan).toMatchObject({ scores: [15, 19, 23, 19], loads: [38, 38] });
  });

  test('count every key tile of a long row', () => {
    expect(planBalance(masks.full(514), { ranks: 2, chunkSize: 2 }).scores).toEqual(Array(257).fill(257));
  });

  test('count visible elements exactly', () => {
    holds(fc.tuple(anyMask, integer(1, 30)), ([mask, chunkSize]) => {
      const tokens = range(mask.keyLength);
      const expected = pieces(tokens, chunkSize).map((rows) => elements(mask, rows, tokens).filter(Boolean).length);
      expect(planBalance(mask, { ranks: 2, chunkSize, cost: 'elements' }).scores).toEqual(expected);
    });
  });

  test('count the tiles that no interval covers, for any chunk and tile size', () => {
    holds(fc.tuple(anyMask, anyOptions), ([mask, options]) => {
      expect(planBalance(mask, { ...options, solver: 'greedy' }).scores).toEqual(countTiles(mask, options));
    });
  });

  test.each([8192, 8000])('a load is the number of tiles that the rank visits, at %i tokens', (length) => {
    const plan = planBalance(masks.causalDocument([3000, 700, length - 3700]), { ranks: 4, chunkSize: 256 });
    const visited = ({ counts }) => counts.masked + counts.unmasked;
    expect(range(4).map((rank) => visited(classifyTiles(plan.compactMask(rank).mask)))).toEqual(plan.loads);
  });
});

describe('for any mask, sizes and solver', () => {
  test('every token has one rank, and shards differ by at most a chunk', () => {
    holds(fc.tuple(anyMask, anyOptions), ([mask, options]) => {
      const plan = planBalance(mask, options);
      const positions = range(plan.ranks).map((rank) => [...plan.positions(rank)]);
      const ownerOf = (token) => plan.owners[Math.floor(token / plan.chunkSize)];
      expect(positions).toEqual(
        range(plan.ranks).map((rank) => range(plan.length).filter((token) => ownerOf(token) === rank)),
      );
      expect([...plan.keyPositions()]).toEqual(positions.flat());
      const counts = plan.buckets.map((bucket) => bucket.length);
      expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
      expect(Math.max(...plan.loads)).toBeGreaterThanOrEqual(plan.lowerBound);
    });
  });

  test('local and compact masks are the global mask at their positions', () => {
    holds(fc.tuple(anyMask, anyOptions), ([mask, options]) => {
      const plan = planBalance(mask, options);
      for (const rank of range(plan.ranks)) {
        const rows = [...plan.positions(rank)];
        const compact = plan.compactMask(rank);
        expect(dense(plan.localMask(rank))).toEqual(elements(mask, rows, [...plan.keyPositions()]));
        expect(dense(compact.mask)).toEqual(elements(mask, rows, [...compact.keyPositions]));
      }
    });
  });

  test('a rank needs exactly the chunks in which it sees a key, and traffic counts the remote ones', () => {
    holds(fc.tuple(anyMask, anyOptions, integer(1, 2)), ([mask, options, ranksPerMachine]) => {
      const plan = planBalance(mask, { ...options, ranks: options.ranks * ranksPerMachine, ranksPerMachine });
      const chunks = pieces(range(plan.length), plan.chunkSize);
      const needed = range(plan.ranks).map((rank) =>
        plan.buckets.flat().filter((chunk) => elements(mask, [...plan.positions(rank)], chunks[chunk]).includes(true)),
      );
      expect(range(plan.ranks).map((rank) => plan.compactMask(rank).chunks)).toEqual(needed);
      const moves = needed
        .flatMap((list, to) => list.flatMap((chunk) => chunks[chunk].map(() => ({ from: plan.owners[chunk], to }))))
        .filter(({ from, to }) => from !== to);
      const machineOf = (rank) => Math.floor(rank / ranksPerMachine);
      const crossing = moves.filter(({ from, to }) => machineOf(from) !== machineOf(to));
      for (const bytesPerKey of [undefined, 6]) {
        const size = (some) => some.length * (bytesPerKey ?? 1);
        const byRank = (some, end) => range(plan.ranks).map((rank) => size(some.filter((move) => move[end] === rank)));
        expect(plan.traffic({ bytesPerKey })).toEqual({
          received: byRank(moves, 'to'),
          receivedCrossMachine: byRank(crossing, 'to'),
          sent: byRank(moves, 'from'),
          sentCrossMachine: byRank(crossing, 'from'),
          total: size(moves),
          withinMachine: size(moves) - size(crossing),
          crossMachine: size(crossing),
          allGather: (plan.ranks - 1) * size(plan),
        });
      }
    });
  });

  test('planning again, or loading the saved plan, gives the same plan', () => {
    holds(fc.tuple(anyMask, anyOptions), ([mask, options]) => {
      const text = JSON.stringify(planBalance(mask, options));
      expect(JSON.stringify(planBalance(mask, options))).toBe(text);
      expect(JSON.stringify(planFromJSON(text, mask))).toBe(text);
    });
  });
});

test.each([
  [2 ** 20, 64, 1024],
  [100_000, 4, 1024],
  [4096, 8, 128],
  [64, 4, 8],
  [3, 8, 1],
])('%i tokens on %i ranks get chunks of %i', (length, ranks, chunkSize) => {
  expect(planBalance(masks.causal(length), { ranks }).chunkSize).toBe(chunkSize);
});

test('the digest tells apart masks, chunk sizes and buckets, but not record formats', () => {
  const digest = (mask, options) =>
    planBalance(mask, { ranks: 2, chunkSize: 4, solver: 'contiguous', ...options }).digest;
  const mask = masks.causalDocument([11, 5]);
  const others = [{}, { chunkSize: 8 }, { solver: 'headTail' }, { ranks: 4 }].map((options) => digest(mask, options));
  expect(new Set([...others, digest(masks.causalDocument([10, 6]))]).size).toBe(5);
  expect(digest(masks.fromRowIndices(mask.canonical(), [1, 1, 16, 4]))).toBe(digest(mask));
});

describe('errors', () => {
  const mask = masks.causal(8);
  const saved = planBalance(mask, { ranks: 2 }).toJSON();

  test.each([
    ['INVALID_ARGUMENT', /mask must be a Mask/, () => planBalance([4, 4], { ranks: 2 })],
    [
      'INVALID_SHAPE',
      /mask.queryLength must be its keyLength/,
      () => planBalance(masks.causal(8, { queryLength: 4 }), { ranks: 2 }),
    ],
    ['INVALID_ARGUMENT', /ranks must be an integer of at least 1, got undefined/, () => planBalance(mask, {})],
    ['INVALID_ARGUMENT', /chunkSize must be/, () => planBalance(mask, { ranks: 2, chunkSize: 0 })],
    ['INVALID_ARGUMENT', /solver must be one of/, () => planBalance(mask, { ranks: 2, solver: 'best' })],
    ['INVALID_ARGUMENT', /"chunk"/, () => planBalance(mask, { ranks: 2, chunk: 4 })],
    ['INVALID_ARGUMENT', /bytesPerKey/, () => planBalance(mask, { ranks: 2 }).traffic({ bytesPerKey: 0 })],
    ['INVALID_ARGUMENT', /a divisor of the 4 ranks/, () => planBalance(mask, { ranks: 4, ranksPerMachine: 3 })],
    ['INVALID_ARGUMENT', /not both/, () => planBalance(mask, { ranks: 2, tolerance: 0, communicationWeight: 1 })],
    [
      'INVALID_ARGUMENT',
      /when tolerance is given/,
      () => planBalance(mask, { ranks: 2, tolerance: 0, solver: 'snake' }),
    ],
    ['INVALID_ARGUMENT', /tolerance must be.*NaN/, () => planBalance(mask, { ranks: 2, tolerance: Number.NaN })],
    ['INVALID_ARGUMENT', /rank must be an integer from 0 to 1/, () => planBalance(mask, { ranks: 2 }).localMask(2)],
    ['TOO_LARGE', /larger chunk size/, () => planBalance(masks.causal(2 ** 21), { ranks: 2, chunkSize: 1 })],
    ['INVALID_FORMAT', /not JSON/, () => planFromJSON('{', mask)],
    ['INVALID_FORMAT', /version must be 1/, () => planFromJSON({ ...saved, version: 2 }, mask)],
    [
      'INVALID_FORMAT',
      /each of the 4 chunks once/,
      () =>
        planFromJSON(
          {
            ...saved,
            buckets: [
              [0, 1],
              [1, 2],
            ],
          },
          mask,
        ),
    ],
    ['INVALID_SHAPE', /the plan's 8, got 9/, () => planFromJSON(saved, masks.causal(9))],
    ['INVALID_ARGUMENT', /another mask/, () => planFromJSON(saved, masks.full(8))],
  ])('%s: %s', (code, message, call) => {
    expect(call).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
  });
});
