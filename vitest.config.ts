import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Tests run on the sources: tsconfig.json maps each package's name to its src folder.
  resolve: { tsconfigPaths: true },
  test: {
    // Dawn aborts the process when it is loaded in a worker thread.
    pool: 'forks',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
