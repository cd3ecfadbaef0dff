import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { root } from '../workspace.js';
import { unexported } from './declarations.js';
import { apiReports, reportPath } from './report.js';
import { Surface } from './surface.js';

describe('the built packages', () => {
  const surface = new Surface();
  const reports = [...apiReports(surface)].map(([each, text]) => ({ ...each, text }));

  test.each(reports)('agree with the report on $folder; `npm run api` rewrites it', ({ text, ...each }) => {
    expect(text).toBe(readFileSync(reportPath(each), 'utf8').replaceAll('\r\n', '\n'));
  });

  test('are all that there are reports on', () => {
    expect(readdirSync(join(root, 'api')).sort()).toEqual(reports.map((each) => basename(reportPath(each))).sort());
  });

  test('export every type that their exports name', () => {
    expect(unexported(surface)).toEqual([]);
  });
});

describe('a package with every kind of export', () => {
  const repository = temporaryFolder();
  const exports = { '.': { types: './dist/index.d.ts' }, './extra': { types: './dist/extra.d.ts' } };
  writeFiles(repository, {
    'packages/base/package.json': JSON.stringify({
      name: '@wgops/base',
      type: 'module',
      exports: { '.': exports['.'] },
    }),
    'packages/base/dist/index.d.ts': 'export declare const one: 1;',
    'packages/demo/package.json': JSON.stringify({
      name: '@wgops/demo',
      type: 'module',
      exports,
      bin: { demo: 'cli.js' },
    }),
    'packages/demo/cli.js': "console.log('Usage: demo', process.argv[2]);",
    'packages/demo/dist/index.d.ts': `
      export { one } from '@wgops/base';
      export { type Box, inner as outer } from './parts.js';
      export * as extra from './extra.js';`,
    'packages/demo/dist/extra.d.ts': `
      /** A comment. */
      export declare function pick(): void;
      export declare function pick(at: number): number;`,
    'packages/demo/dist/parts.d.ts': `
      export declare class Box { #private; private secret; private constructor(); lid: Lid; }
      export interface Lid { hinge: Hinge }
      export type Hinge = 'left' | 'right';
      export declare const inner: number, unused: string;`,
  });
  const surface = new Surface(repository);

  test('has each in its report, without comments or private members', () => {
    expect([...apiReports(surface).values()][1].split('\n').slice(4).join('\n')).toMatchInlineSnapshot(`
      "## @wgops/demo

      \`\`\`ts
      export { one } from '@wgops/base';

      // Exported as a type only.
      class Box {
        private constructor();
        lid: Lid;
      }

      namespace extra {
        function pick(): void;
        function pick(at: number): number;
      }

      const inner: number;
      export { inner as outer };
      \`\`\`

      ## @wgops/demo/extra

      \`\`\`ts
      function pick(): void;
      function pick(at: number): number;
      \`\`\`

      ## The \`demo\` command

      \`\`\`text
      Usage: demo --help
      \`\`\`
      "
    `);
  });

  test('has the types found that users meet but cannot name', () => {
    expect(unexported(surface)).toEqual(['Lid', 'Hinge']);
  });
});
