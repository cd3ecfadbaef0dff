// Every row of the benchmark.
import { cacheCases } from './attention/cache.js';
import { decodingCases } from './attention/decoding.js';
import { firstCallCases } from './attention/first-call.js';
import { freshMaskCases } from './attention/fresh-mask.js';
import { jaxCases } from './attention/jax.js';
import { cudaCases, maskCases, scoreModCases } from './attention/masks.js';
import { memoryCases } from './attention/memory.js';
import { groupedCases, shapeCases } from './attention/shapes.js';
import { balanceCases } from './balance/cases.js';
import { overlapCases } from './balance/overlap.js';
import { rankCases } from './balance/ranks.js';
import { finetuneCases } from './finetune/cases.js';
import type { Case } from './harness/case.js';
import { K } from './harness/numbers.js';
import { ceilingCases } from './operators/ceilings.js';
import { elementwiseCases } from './operators/elementwise.js';
import { indexingCases } from './operators/indexing.js';
import { matmulCases } from './operators/matmul.js';
import { normCases } from './operators/norm.js';
import { sparseCases } from './operators/sparse.js';
import { trainCases } from './train/cases.js';

/**
 * The rows that have targets come first, in case a run is cut short. The planner runs on the host beside the last
 * ones, whose calls are so long that the host does not count.
 */
const SECTIONS: readonly ((quick: boolean) => Case[])[] = [
  ceilingCases,
  (quick) => maskCases(quick, 8 * K),
  cudaCases,
  freshMaskCases,
  jaxCases,
  scoreModCases,
  decodingCases,
  cacheCases,
  shapeCases,
  firstCallCases,
  groupedCases,
  memoryCases,
  normCases,
  indexingCases,
  elementwiseCases,
  sparseCases,
  matmulCases,
  trainCases,
  finetuneCases,
  rankCases,
  overlapCases,
  balanceCases,
  (quick) => maskCases(quick, 32 * K),
  (quick) => maskCases(quick, 128 * K),
];

/** With `quick`, at the sizes of a smoke test. */
export function allCases(quick: boolean): Case[] {
  return SECTIONS.flatMap((section) => section(quick));
}

/** The cases whose names start with a match of any filter. The ceilings come with every case on the GPU. */
export function chooseCases(filters: readonly string[], quick: boolean): Case[] {
  const cases = allCases(quick);
  if (filters.length === 0) return cases;
  const chosen = filters.flatMap((filter) => {
    const pattern = new RegExp(`^(?:${new RegExp(filter).source})`);
    const matches = cases.filter(({ name }) => pattern.test(name));
    if (matches.length > 0) return matches;
    const sections = [...new Set(cases.map(({ name }) => name.split('/')[0]))].join(', ');
    throw new Error(`no row's name starts with "${filter}". The sections are ${sections}; --list gives their rows.`);
  });
  const needsGpu = chosen.some(({ isOnHost }) => !isOnHost);
  return cases.filter((one) => chosen.includes(one) || (needsGpu && one.name.startsWith('ceiling/')));
}
