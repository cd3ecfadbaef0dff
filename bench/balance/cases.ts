// The planner, on the host alone. `planner.ts` measures it, in a process for each kind of row.
import type { Case } from '../harness/case.js';
import { K, M, tokenCount } from '../harness/numbers.js';
import type { Facts, Figures } from '../harness/results.js';
import type { Rig } from '../harness/rig.js';

// biome-ignore format: a table
const SIZES = [[32 * K, 4], [64 * K, 8], [128 * K, 16], [512 * K, 32], [M, 64], [2 * M, 128], [4 * M, 256]];
// biome-ignore format: a table
const SMALL_SIZES = [[2, 8], [3, 4], [4, 3], [4, 4], [5, 3]];

function caseOf(name: string, measure: string, facts: Facts): Case {
  return {
    name: `balance/${name}`,
    facts: () => facts,
    sides: { wgops: { time: (rig: Rig) => rig.apart<Figures>(`balance.${measure}`, facts, measure) } },
    isOnHost: true,
  };
}

export function balanceCases(quick: boolean): Case[] {
  const seeds = quick ? 1 : 9;
  const bySize = (measure: string, sizes: number[][]): Case[] =>
    sizes.map(([tokens, ranks]) => {
      const facts = quick ? { tokens: 32 * K, ranks: 4, seeds } : { tokens, ranks, seeds };
      return caseOf(`${measure}/${tokenCount(tokens)}`, measure, facts);
    });
  return [
    ...bySize('quality', SIZES),
    ...SMALL_SIZES.map(([ranks, chunks]) =>
      caseOf(`optimum/${ranks}x${chunks}`, 'optimum', { ranks, chunks, seeds: quick ? 1 : 45 }),
    ),
    caseOf('time', 'time', quick ? { tokens: 32 * K, ranks: 4, seeds } : { tokens: M, ranks: 64, seeds }),
    ...bySize(
      'traffic',
      SIZES.filter(([, ranks]) => ranks >= 16),
    ),
    caseOf(
      'cluster',
      'traffic',
      quick ? { tokens: 32 * K, ranks: 4, seeds } : { tokens: 8 * M, ranks: 4096, seeds: 1 },
    ),
  ];
}
