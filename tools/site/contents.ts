// The site's one navigation.
import { readdirSync } from 'node:fs';
import { join, sep } from 'node:path';
import { workspacePackages } from '../workspace.js';
import { sitePath } from './manual.js';
import { type Page, PLAYGROUND, REFERENCE } from './page.js';

/** A link of the navigation. Its children show while the visitor is in its folder. */
export interface Entry {
  readonly label: string;
  readonly path: string;
  readonly children?: readonly Entry[];
}

/** The navigation's links, under their headings. */
export type Contents = Record<string, readonly Entry[]>;

/** The files that the site starts from: the README, and each page of the manual, of a package or of an RFC. */
export function manualFiles(repository: string): string[] {
  const inFolder = (folder: string): string[] =>
    readdirSync(join(repository, folder), { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.md'))
      .map((name) => `${folder}/${name.replaceAll(sep, '/')}`);
  const readmes = workspacePackages(repository).map(({ folder }) => `packages/${folder}/README.md`);
  return ['README.md', 'CONTRIBUTING.md', ...inFolder('docs'), ...readmes, ...inFolder('rfcs')];
}

const GUIDES = [
  'cuda',
  'masks',
  'gradients-and-memory',
  'training',
  'finetuning',
  'balancing',
  'context-parallel',
  'interop',
  'migrating',
];
const FACTS = ['support', 'limits', 'performance', 'performance/tables'];
const INTERNALS = ['architecture', 'extending', 'attention-kernels', 'glossary'];

/** Orders the pages. A page of `docs` that no list above names goes last among the guides. */
export function contentsOf(pages: readonly Page[]): Contents {
  const entries = (pattern: RegExp): Entry[] =>
    pages.filter(({ path }) => pattern.test(path)).map(({ title, path }) => ({ label: title, path }));
  const docs = (names: readonly string[]): Entry[] => names.flatMap((name) => entries(RegExp(`^docs/${name}\\.html$`)));
  const [start, guides, facts, internals] = [['getting-started'], GUIDES, FACTS, INTERNALS].map(docs);
  const listed = new Set([start, guides, facts, internals].flat().map(({ path }) => path));
  const entryPoints = entries(/^reference\//).filter(({ label }) => label.startsWith('@'));
  return {
    Start: [{ label: 'Overview', path: sitePath('README.md') }, ...start, { label: 'Playground', path: PLAYGROUND }],
    Guides: [...guides, ...entries(/^docs\/[\w-]+\.html$/).filter(({ path }) => !listed.has(path))],
    Packages: entries(/^packages\/[\w-]+\/index\.html$/),
    Reference: [{ label: 'API', path: REFERENCE, children: entryPoints }, ...facts],
    Project: [
      ...internals,
      { label: 'Contributing', path: sitePath('CONTRIBUTING.md') },
      { label: 'RFCs', path: sitePath('rfcs/README.md'), children: entries(/^rfcs\/(?!0000)\d/) },
    ],
  };
}
