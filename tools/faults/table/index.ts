import { Draw, type Table } from '../draw.js';
import { type PlannedCall, tensorsIn } from '../plan.js';
import { ATTENTION } from './attention.js';
import { CORE } from './core.js';
import { ELEMENTWISE } from './elementwise.js';
import { INDEXING } from './indexing.js';
import { LINALG } from './linalg.js';
import { MASK } from './masks.js';
import { NORM } from './norm.js';
import { BALANCE, PARALLEL } from './ranks.js';
import { SPARSE } from './sparse.js';

/** For each entry point with operators, how to call them. */
export const TABLES: Readonly<Record<string, Table>> = {
  '@wgops/core': CORE,
  '@wgops/cp-balance': BALANCE,
  '@wgops/elementwise': ELEMENTWISE,
  '@wgops/flashmask': ATTENTION,
  '@wgops/flashmask/parallel': PARALLEL,
  '@wgops/indexing': INDEXING,
  '@wgops/linalg': LINALG,
  '@wgops/mask': MASK,
  '@wgops/norm': NORM,
  '@wgops/sparse': SPARSE,
};

/** One operator, named as in `norm/softmax`. */
export interface Entry {
  readonly name: string;
  readonly plan: Table[string];
}

export const OPERATORS: readonly Entry[] = Object.entries(TABLES).flatMap(([specifier, table]) =>
  Object.entries(table).map(([name, plan]) => ({ name: `${specifier.replace('@wgops/', '')}/${name}`, plan })),
);

/** The first of an operator's narrow calls that has no empty tensor. */
export function sampleOf({ name, plan }: Entry): { seed: number; planned: PlannedCall } {
  for (let seed = 0; ; seed++) {
    const planned = plan(new Draw(`${name} ${seed}`, false));
    if (tensorsIn(planned).every(({ values }) => values.length > 0)) return { seed, planned };
  }
}

/** The operators with these names. */
export function operatorsNamed(names: readonly string[]): Entry[] {
  return names.map((name) => {
    const entry = OPERATORS.find((other) => other.name === name);
    if (!entry) throw new Error(`there is no operator ${name}`);
    return entry;
  });
}
