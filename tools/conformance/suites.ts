import type { Suite } from '@wgops/testing';
import { CASE_FILES } from './case-files.js';

/** The modules of every package's conformance folder. esbuild bundles each file that the import's pattern matches. */
export const CASE_MODULES: readonly { folder: string; exports: Record<string, unknown> }[] = await Promise.all(
  CASE_FILES.map(async ({ folder, name }) => ({
    folder,
    exports: await import(`../../packages/${folder}/conformance/${name}.ts`),
  })),
);

function isSuite(value: unknown): value is Suite {
  return ['operator', 'cases'].every((key) => key in Object(value));
}

/** Every suite that those modules export, alone or in an array. Loaders disagree on the order of exports. */
export const SUITES: readonly Suite[] = CASE_MODULES.flatMap(({ exports }) =>
  Object.values(exports)
    .flat()
    .filter(isSuite)
    .sort((a, b) => (a.name < b.name ? -1 : 1)),
);
