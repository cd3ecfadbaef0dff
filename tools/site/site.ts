import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundleAssets, siteFile } from './bundles.js';
import type { SearchEntry } from './client/find.js';
import { contentsOf } from './contents.js';
import { Html } from './html.js';
import { layOut } from './layout.js';
import { type Files, type Page, PLAYGROUND } from './page.js';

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

/** Every file of the site: the given pages and the playground under one navigation, and the files that they link to. */
export async function assembleSite(given: readonly Page[], copies: Files): Promise<Files> {
  const pages = [...given, playgroundPage()];
  const contents = contentsOf(pages);
  return new Map([
    ...pages.map((page) => [page.path, layOut(page, contents)] as const),
    ...copies,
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
