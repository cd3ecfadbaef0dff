import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import tsconfig from './tsconfig.json' with { type: 'json' };

// Tests run on the sources: tsconfig.json maps each package's name to its src folder. Vite's own `tsconfigPaths` would
// skip the test files, which tsconfig.json excludes, and so give them a second copy of each package, from dist.
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [path]]) => ({
  find: new RegExp(`^${name.replace('*', '([^/]+)')}$`),
  replacement: fileURLToPath(new URL(path, import.meta.url)).replace('*', '$$1'),
}));

/** The tests that take longest, in that order. One that started last would leave the other cores idle. */
const SLOWEST: readonly string[] = [
  'tools/conformance/conformance',
  'test/cuda-compiled',
  'tools/browser/',
  'tools/deno/',
  'tools/packaging/git-install',
  'tools/faults/',
  'tools/snippets/',
  'tools/site/site',
  'tools/packaging/',
];

/** With no earlier run to go by, Vitest starts the largest files first, and those tests are among the smallest. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      [...SLOWEST, ''].findIndex((part) => moduleId.includes(part));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  resolve: { alias },
  test: {
    // Vitest would leave one core idle, and a software driver compiles shaders on one.
    maxWorkers: Math.min(availableParallelism(), 8),
    sequence: { sequencer: SlowestFirst },
    setupFiles: ['tools/vitest-setup.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
