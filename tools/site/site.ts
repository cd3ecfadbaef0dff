import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from '../workspace.js';
import { bundleAssets, siteFile } from './bundles.js';
import type { SearchEntry } from './client/find.js';
import { contentsOf, manualFiles, PLAYGROUND } from './contents.js';
import { Html } from './html.js';
import { layOut } from './layout.js';
import { readManual } from './manual.js';
import type { Files, Page } from './page.js';

function playgroundPage(): Page {
  const body = new Html(readFileSync(siteFile('playground/page.html'), 'utf8'));
  const sections = [{ level: 1, heading: 'Playground', anchor: '', text: 'Try masks, plans and attention.' }];
  return { path: PLAYGROUND, kind: 'playground', title: 'Playground', body, sections };
}

function searchIndex(pages: readonly Page[]): string {
  const entries: SearchEntry[] = pages.flatMap(({ path, title, context = '', sections }) =>
    sections.map(({ level, heading, anchor, text }) => ({
      heading,
      where: level === 1 ? context : title,
      url: anchor ? `${path}#${anchor}` : path,
      text: text.trim(),
    })),
  );
  return `globalThis.searchIndex = ${JSON.stringify(entries)};\n`;
}

/** Every file of the site: the manual, the playground and the given pages of the reference, under one navigation. */
export async function assembleSite(reference: readonly Page[]): Promise<Files> {
  const manual = readManual(root, manualFiles(root));
  const pages = [...manual.pages, playgroundPage(), ...reference];
  const contents = contentsOf(pages);
  return new Map([
    ...pages.map((page) => [page.path, layOut(page, contents)] as const),
    ...manual.copies,
    ...(await bundleAssets()),
    ['assets/search-index.js', searchIndex(pages)],
  ]);
}

/** Replaces what is in `folder` with the site. */
export function writeSite(folder: string, files: Files): void {
  rmSync(folder, { recursive: true, force: true });
  for (const [path, content] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}
