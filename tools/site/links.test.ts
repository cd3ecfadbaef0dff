import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { checkLinks } from './links.js';
import { readManual } from './manual.js';
import { buildReference } from './reference.js';

const repository = temporaryFolder();

function siteOf(markdown) {
  writeFiles(repository, { 'README.md': markdown });
  const { pages, copies } = readManual(repository, ['README.md']);
  return new Map([...pages.map(({ path, body }) => [path, body.source]), ...copies]);
}

writeFiles(repository, {
  'docs/a guide.md': '# Guide\n## `lerp(a, b)`: 2× größer\n## Again\n## Again\n[home](../README.md) ![chart](c.svg)',
  'docs/c.svg': '<svg/>',
  '.tools/x.ts': 'const link = \'<a href="gone.md">\';',
});

test('links that work on GitHub work on the site, and bring their files along', () => {
  const site = siteOf(
    '[a](docs/a%20guide.md#lerpa-b-2-größer) [b](<docs/a guide.md#again-1>) [c](.tools/x.ts) [d](https://example.org)',
  );
  expect([...site.keys()]).toEqual(['index.html', 'docs/a guide.html', 'tools/x.ts.html', 'docs/c.svg']);
  expect(checkLinks(site)).toEqual([]);
});

test.each([
  ['[x](docs/gone.md)', 'docs/gone.md leads to no file'],
  ['[x](docs)', 'docs leads to no file'],
  ['[x](../outside.md)', '../outside.md leads to no file'],
  ['[x](#gone)', '#gone leads to no heading'],
  ['[x](docs/a%20guide.md#again-2)', 'docs/a%20guide.html#again-2 leads to no heading'],
  ['[x](/docs/c.svg)', '/docs/c.svg is not relative'],
  ['![x](https://example.org/badge.svg)', 'https://example.org/badge.svg is loaded from the network'],
])('%s is reported', (markdown, problem) => {
  expect(checkLinks(siteOf(markdown))).toEqual([`index.html: ${problem}`]);
});

test('an export without TSDoc, an example or a guide, a broken {@link} and a hidden type are reported', async () => {
  const source = [
    '/** An entry point.\n * @module */',
    'export function bare(): void {}',
    'interface Hidden {}',
    '/** See {@link nothing}. */',
    'export function linked(_: Hidden): void {}',
  ];
  writeFiles(repository, { 'package.json': '{ "name": "@wgops/sample" }', 'index.ts': source.join('\n') });
  writeFiles(repository, { 'packages/sample/README.md': '# Sample\nCall `bare()`.' });
  const { pages } = readManual(repository, ['packages/sample/README.md']);
  const snippets = [{ file: 'README.md', code: "import { linked } from '@wgops/sample'; linked({});" }];
  const { problems } = await buildReference(new Map([['@wgops/sample', `${repository}/index.ts`]]), {
    pages,
    snippets,
  });
  expect(problems.toSorted()).toEqual([
    expect.stringMatching(/bare .* does not have any documentation/),
    expect.stringMatching(/bare has no @example/),
    expect.stringMatching(/linked has no mention/),
    expect.stringMatching(/Failed to resolve link to "nothing"/),
    expect.stringMatching(/Hidden.* not included/),
  ]);
});
