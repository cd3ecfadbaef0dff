import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DType } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { type AnyOperator, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { workspacePackages } from '../workspace.js';

/** An operator, and the package that defines it. */
export interface FoundOperator {
  readonly packageName: string;
  readonly operator: AnyOperator;
}

/** The operators that the sources under `folder` construct. Throws if one is not exported, and so cannot be checked. */
export async function operatorsUnder(folder: string): Promise<AnyOperator[]> {
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
  const operators = new Set<AnyOperator>();
  for (const path of files.sort().map((file) => join(folder, file))) {
    const made = readFileSync(path, 'utf8').match(/\bnew Operator\b/g)?.length ?? 0;
    if (made === 0) continue;
    const exported = Object.values(await import(pathToFileURL(path).href)).filter((value) => value instanceof Operator);
    if (exported.length < made) throw new Error(`${path} must export each operator that it constructs`);
    // Loaders disagree on the order of a module's exports.
    for (const operator of exported.sort((a, b) => (a.name < b.name ? -1 : 1))) operators.add(operator);
  }
  return [...operators];
}

/** Every operator of every package. They are found in the sources, so there is no list to forget one from. */
export async function findOperators(): Promise<FoundOperator[]> {
  const found: FoundOperator[] = [];
  for (const { path, manifest } of workspacePackages()) {
    for (const operator of await operatorsUnder(join(path, 'src')))
      found.push({ packageName: manifest.name, operator });
  }
  return found;
}

function keysOf({ registered }: AnyOperator, among: readonly DType[] = DTYPES): Set<string> {
  return new Set(
    registered.flatMap(({ backend, dtypes, layout = 'dense' }) =>
      dtypes.filter((dtype) => among.includes(dtype)).map((dtype) => `${backend}/${dtype}/${layout}`),
    ),
  );
}

/** The kernels that the gradient of `operator` would look for in vain, one sentence each. */
export function missingGradientKernels(operator: AnyOperator): string[] {
  return (operator.gradient?.uses() ?? []).flatMap((used) => {
    const present = keysOf(used);
    // No gradient flows through integers and bools.
    return [...keysOf(operator, FLOAT_DTYPES)]
      .filter((key) => !present.has(key) && !present.has(key.replace(/^(webgpu|cuda)\//, 'wgsl/')))
      .map((key) => `${operator.name} has a kernel for ${key}, but ${used.name}, which its gradient runs, has none`);
  });
}
