import { createHash } from 'node:crypto';
import { Draw, type FuzzCalls, type PlannedCall, tensorsIn } from '@wgops/testing/fuzz';
import { CASE_MODULES } from '../conformance/suites.js';

/** One operator, named as in `norm/softmax`. */
export interface Entry {
  readonly name: string;
  readonly plan: FuzzCalls[string];
}

/** The `fuzzCalls` of every package. */
export const OPERATORS: readonly Entry[] = CASE_MODULES.flatMap(({ folder, exports }) =>
  Object.entries((exports.fuzzCalls ?? {}) as FuzzCalls).map(([name, plan]) => ({ name: `${folder}/${name}`, plan })),
);

/** The random choices that follow from a text. */
export function drawFor(seed: string, isWide: boolean): Draw {
  return new Draw(createHash('sha1').update(seed).digest().readInt32LE(), isWide);
}

/** The first of an operator's narrow calls that has no empty tensor. */
export function sampleOf({ name, plan }: Entry): { seed: number; planned: PlannedCall } {
  for (let seed = 0; ; seed++) {
    const planned = plan(drawFor(`${name} ${seed}`, false));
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
