import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../workspace.js';
import { checkSnippets, extractSnippets } from './snippets.js';

/** Every README, and every page under docs/ but the generated reference. */
function manuals(folder = '') {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = folder + entry.name;
    if (entry.isDirectory()) return /(^|\/)(\.|node_modules$|dist$)|^docs\/api$/.test(path) ? [] : manuals(`${path}/`);
    return entry.name === 'README.md' || /^docs\/.*\.md$/.test(path) ? [path] : [];
  });
}

test('the snippets of the READMEs and docs compile', () => {
  const snippets = manuals().flatMap((file) => extractSnippets(file, readFileSync(join(root, file), 'utf8')));
  expect(snippets).not.toEqual([]);
  expect(checkSnippets(snippets)).toEqual([]);
});

test('a snippet stands alone, sees the real types, and is reported at its line', () => {
  const markdown = [
    '```ts',
    "import { createContext } from '@wgops/core';",
    'const ctx = await createContext();',
    'ctx.noSuchMethod();',
    '```',
    '```ts ignore',
    'not code',
    '```',
    '```sh',
    'npm test',
    '```',
    '  ```ts',
    '  ctx.dispose();',
    '  ```',
  ].join('\r\n');
  expect(checkSnippets(extractSnippets('docs/page.md', markdown))).toEqual([
    expect.stringMatching(/^docs\/page.md:4: .*noSuchMethod/),
    expect.stringMatching(/^docs\/page.md:13: Cannot find name 'ctx'/),
  ]);
});
