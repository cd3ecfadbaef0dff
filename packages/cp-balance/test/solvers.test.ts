import { masks } from '@wgops/mask';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ascending, max, range, sum } from '../src/chunks.js';
import { assignChunks, planBalance } from '../src/index.js';
import { needsOf } from '../src/needs.js';
import { contiguous } from '../src/solvers/baselines.js';
import { Footprint, reachOf } from '../src/solvers/footprint.js';
import { Locality } from '../src/solvers/locality.js';
import { groupByMachine } from '../src/solvers/machines.js';
import { packed } from '../src/solvers/packed.js';
import { bruteForceLoad } from './brute-force.js';
import { documentLengths } from './documents.js';

const holds = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 7, numRuns: 100 });
const problems = (chunks, ranks) =>
  fc.tuple(
    fc.array(fc.oneof(fc.nat(9), fc.nat(1000)), { maxLength: chunks, size: 'max' }),
    fc.integer({ min: 1, max: ranks }),
  );
const largest = (scores, ranks, solver) => max(assignChunks(scores, { ranks, solver }).loads);

describe('baselines', () => {
  test.each([
    [
      'contiguous',
      [
        [0, 1, 2],
        [3, 4, 5],
        [6, 7],
      ],
    ],
    [
      'headTail',
      [
        [0, 1, 7],
        [2, 3, 6],
        [4, 5],
      ],
    ],
    [
      'snake',
      [
        [0, 1, 5],
        [2, 3, 7],
        [4, 6],
      ],
    ],
  ])('%s with a remainder and ties', (solver, buckets) => {
    expect(assignChunks([3, 1, 4, 1, 5, 9, 5, 6], { ranks: 3, solver }).buckets).toEqual(buckets);
  });

  test('greedy equals a plain scan for the lightest rank with room', () => {
    holds(problems(40, 7), ([scores, ranks]) => {
      const buckets = range(ranks).map(() => []);
      const share = Math.floor(scores.length / ranks);
      const load = (bucket) => sum(bucket.map((chunk) => scores[chunk]));
      for (const chunk of range(scores.length).sort((a, b) => scores[b] - scores[a])) {
        const spare = buckets.filter((bucket) => bucket.length > share).length < scores.length % ranks;
        const open = buckets.filter((bucket) => bucket.length < share + Number(spare));
        open.sort((a, b) => load(a) - load(b))[0].push(chunk);
      }
      expect(assignChunks(scores, { ranks, solver: 'greedy' }).buckets).toEqual(buckets.map((b) => b.sort(ascending)));
    });
  });
});

describe('refined', () => {
  test('finds the even split that greedy misses', () => {
    expect(assignChunks([8, 7, 6, 5, 4, 0], { ranks: 2, solver: 'greedy' }).loads.toSorted(ascending)).toEqual([
      13, 17,
    ]);
    expect(assignChunks([8, 7, 6, 5, 4, 0], { ranks: 2 }).loads).toEqual([15, 15]);
  });

  test('is a partition, and never worse than a baseline', () => {
    holds(problems(80, 8), ([scores, ranks]) => {
      const { buckets, loads } = assignChunks(scores, { ranks });
      expect(buckets.flat().sort(ascending)).toEqual(range(scores.length));
      for (const bucket of buckets) expect(Math.abs(bucket.length - scores.length / ranks)).toBeLessThan(1);
      for (const solver of ['contiguous', 'headTail', 'snake', 'greedy']) {
        expect(max(loads)).toBeLessThanOrEqual(largest(scores, ranks, solver));
      }
    });
  });

  test('equals brute force on up to three ranks, which the lower bound never passes', () => {
    holds(problems(12, 3), ([scores, ranks]) => {
      const best = bruteForceLoad(scores, ranks);
      expect(largest(scores, ranks)).toBe(best);
      expect(assignChunks(scores, { ranks }).lowerBound).toBeLessThanOrEqual(best);
    });
  });

  test('reports the bound that one heavy chunk sets', () => {
    expect(assignChunks([100, 3, 2, 1, 4, 5], { ranks: 2 }).lowerBound).toBe(103);
  });

  test.each([
    ['tiles', 16],
    ['elements', 16],
    ['tiles', 256],
  ])('comes within 0.1%% of the bound on documents, by %s with %i chunks a rank', (cost, chunks) => {
    const mask = masks.causalDocument(documentLengths(2 ** 18, 1));
    const plan = planBalance(mask, { ranks: 8, chunkSize: 2 ** 15 / chunks, cost });
    expect(max(plan.loads) / plan.lowerBound).toBeLessThanOrEqual(1.001);
  });
});

describe('trafficAware', () => {
  const mask = masks.causalDocument(documentLengths(2 ** 17, 2));
  const planWith = (options) => planBalance(mask, { ranks: 16, chunkSize: 512, ...options });

  test.each([512, 500, 100])('halves the traffic of greedy within 2%% of the mean, at chunks of %i', (chunkSize) => {
    const plan = planWith({ chunkSize, tolerance: 0.02 });
    const counts = plan.buckets.map((bucket) => bucket.length);
    expect(plan.solver).toBe('trafficAware');
    expect(plan.imbalance).toBeLessThanOrEqual(1.02);
    expect(plan.traffic().total).toBeLessThan(planWith({ chunkSize, solver: 'greedy' }).traffic().total / 2);
    expect(plan.buckets.flat().sort(ascending)).toEqual(range(plan.scores.length));
    expect(max(counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
  });

  test('finds the plan with no traffic when there is one', () => {
    const pairs = masks.causalDocument([256, 256, 256, 256, 768, 768, 768, 768]);
    expect(planBalance(pairs, { ranks: 4, chunkSize: 128, tolerance: 0 }).traffic().total).toBe(0);
  });

  test('keeps a window contiguous when the tolerance allows it', () => {
    const window = masks.slidingWindow(2 ** 15, 2 ** 11);
    const moved = (options) => planBalance(window, { ranks: 32, ...options }).traffic().total;
    expect(moved({ tolerance: 0.05 })).toBeLessThanOrEqual(moved({ solver: 'contiguous' }));
  });

  test('keeps any tolerance that refined can, and never moves more than refined', () => {
    const lengths = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 8 });
    holds(
      fc.tuple(lengths, fc.integer({ min: 2, max: 6 }), fc.constantFrom(0, 0.02, 0.3)),
      ([parts, ranks, tolerance]) => {
        const documents = masks.causalDocument(parts.map((part) => 2 * part));
        const balanced = planBalance(documents, { ranks, chunkSize: 2 });
        const plan = planBalance(documents, { ranks, chunkSize: 2, tolerance });
        expect(plan.imbalance).toBeLessThanOrEqual(Math.max(1 + tolerance, balanced.imbalance));
        expect(plan.traffic().total).toBeLessThanOrEqual(balanced.traffic().total);
      },
    );
  });

  test.each([2, 20, 200])('a communication weight of %i shortens the slowest rank', (communicationWeight) => {
    const slowest = (plan) =>
      max(plan.traffic().received.map((keys, rank) => plan.loads[rank] + (communicationWeight * keys) / 512));
    expect(slowest(planWith({ communicationWeight }))).toBeLessThan(slowest(planWith({})));
  });

  /** The chunks that `buckets` move between machines of four ranks. */
  function crossing(plan, buckets) {
    const machineOf = (chunk) => buckets.findIndex((bucket) => bucket.includes(chunk)) >> 2;
    const fetched = (bucket, rank) =>
      plan.neededChunks(rank).filter((chunk) => machineOf(chunk) !== machineOf(bucket[0]));
    return plan.buckets.flatMap(fetched).length;
  }

  test('with machines, less crosses between them than if the ranks were only renumbered', () => {
    const flat = planWith({ solver: 'trafficAware' });
    const renumbered = crossing(flat, groupByMachine(needsOf(mask, flat), flat.buckets, 4));
    const plan = planWith({ ranksPerMachine: 4 });
    expect(renumbered).toBeLessThan(crossing(flat, flat.buckets));
    expect(crossing(plan, plan.buckets)).toBeLessThan(0.9 * renumbered);
    expect(plan.imbalance).toBeLessThanOrEqual(1.02);
  });

  test('keeps each document on one machine when they fit', () => {
    const documents = masks.causalDocument([1024, 3072, 3072, 1024, 1024, 3072, 3072, 1024]);
    const plan = planBalance(documents, { ranks: 16, chunkSize: 128, ranksPerMachine: 4, tolerance: 0.1 });
    expect(plan.traffic().crossMachine).toBe(0);
  });

  test('a communication weight is the price of a chunk from another machine', () => {
    const slowest = (options) => {
      const plan = planWith({ ranksPerMachine: 4, ...options });
      const { received, receivedCrossMachine: far } = plan.traffic();
      return max(plan.loads.map((load, rank) => load + (50 * (far[rank] + (received[rank] - far[rank]) / 8)) / 512));
    };
    expect(slowest({ communicationWeight: 50 })).toBeLessThan(slowest({ tolerance: 0.02 }));
  });

  test("the count of what a rank's machine holds stays exact through swaps", () => {
    const swaps = fc.array(fc.tuple(fc.nat(5), fc.nat(5), fc.nat(4), fc.nat(4)), { maxLength: 20, size: 'max' });
    const layouts = [masks.causalDocument([9, 3, 18]), masks.document([14, 16]), masks.slidingWindow(30, 4)];
    holds(fc.tuple(fc.constantFrom(...layouts), fc.constantFrom(2, 3), swaps), ([layout, size, steps]) => {
      const reach = reachOf(needsOf(layout, { length: 30, chunkSize: 1 }));
      const buckets = contiguous(range(30), 6);
      const footprints = () => buckets.map((bucket) => new Footprint(reach, bucket));
      const locality = new Locality(buckets, footprints(), size);
      for (const [a, b, i, j] of steps.filter(([a, b]) => a !== b)) {
        const [first, second, runsA, runsB, before] = [buckets[a][i], buckets[b][j], [], [], footprints()];
        before[a].remoteAfterSwap(first, second, runsA);
        before[b].remoteAfterSwap(second, first, runsB);
        locality.swap(a, b, first, second, runsA);
        locality.swap(b, a, second, first, runsB);
        [buckets[a][i], buckets[b][j]] = [second, first];
        const inside = buckets.map((bucket, rank) => {
          const peers = buckets.filter(
            (_, peer) => peer !== rank && Math.floor(peer / size) === Math.floor(rank / size),
          );
          return peers.flat().filter((key) => bucket.some((row) => layout.isVisible(row, key))).length;
        });
        expect(locality.inside).toEqual(inside);
      }
    });
  });

  test('packing gives each rank its share of the chunks, whatever the limit', () => {
    holds(fc.tuple(problems(60, 7), fc.nat(5000), fc.constantFrom(0, 3)), ([[scores, ranks], limit, weight]) => {
      const reach = reachOf(scores.map((score, chunk) => [Math.max(chunk - (score % 9), 0), chunk + 1]));
      const buckets = packed(scores, reach, ranks, limit, weight);
      expect(buckets.flat().sort(ascending)).toEqual(range(scores.length));
      for (const bucket of buckets) expect(Math.abs(bucket.length - scores.length / ranks)).toBeLessThan(1);
    });
  });

  test('halves the traffic of greedy on more ranks than the search has steps for', () => {
    const documents = masks.causalDocument(range(16).flatMap((seed) => documentLengths(2 ** 15, seed)));
    const [plan, greedy] = ['trafficAware', 'greedy'].map((solver) =>
      planBalance(documents, { ranks: 1024, chunkSize: 32, solver }),
    );
    expect(plan.imbalance).toBeLessThanOrEqual(1.02);
    expect(plan.buckets.flat().sort(ascending)).toEqual(range(plan.scores.length));
    expect(plan.traffic().total).toBeLessThan(greedy.traffic().total / 2);
  });
});

test.each([
  [/scores\[1\].*got 0.5/, [1, 0.5], {}],
  [/scores\[0\].*got -1/, [-1], {}],
  [/scores must be an array/, 'abc', {}],
  [/solver must be one of.*got "trafficAware"/, [1], { solver: 'trafficAware' }],
])('assignChunks refuses: %s', (message, scores, options) => {
  expect(() => assignChunks(scores, { ranks: 2, ...options })).toThrow(message);
});
