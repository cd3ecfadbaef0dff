// The repository's Markdown as pages. The site keeps the repository's folders, and has every file that a page links to.
import { readFileSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { field, parseRfc } from '../rfc/document.js';
import { codeBlock } from './highlight.js';
import { Html, html, mapAttributes } from './html.js';
import { renderMarkdown } from './markdown.js';
import { type Files, followLink, isExternal, linkTo, type Page, PLAYGROUND, REFERENCE } from './page.js';

/** Pictures and data are copied as they are. */
const VERBATIM = /\.(svg|png|json)$/;

/** Where a file of the repository is on the site. No name starts with a dot, since many hosts hide those. */
export function sitePath(file: string): string {
  const path = file.replace(/(^|\/)\.(?=\w)/g, '$1');
  if (VERBATIM.test(path)) return path;
  return `${path.replace(/(^|\/)README\.md$/, '$1index').replace(/\.md$/, '')}.html`;
}

/** An RFC's header becomes a line under its title. */
function withoutHeader(file: string, text: string): string {
  const rfc = parseRfc(file, text);
  if (!rfc.header) return text;
  const line = `RFC ${field(rfc, 'rfc')} · ${field(rfc, 'status')} · packages: ${field(rfc, 'packages')}`;
  const byline = html`<p class="byline">${line}</p>`.source;
  return text.slice(text.search(/^# /m)).replace(/\n/, () => `\n\n${byline}\n`);
}

/** The README tells how to build the site. On the site, a way round it follows the first paragraph instead. */
function asFrontPage(text: string): string {
  const tour = `Try masks and attention in the [playground](${PLAYGROUND}), or look a function up in the [API](${REFERENCE}).`;
  return text.replace(/^`npm run docs`.*?\n\n/ms, '').replace(/^#.*?\n\n.*?\n\n/s, `$&${tour}\n\n`);
}

function pageOf(file: string, text: string): Page {
  const path = sitePath(file);
  if (!file.endsWith('.md')) {
    const body = html`<h1>${file}</h1>${codeBlock(text, extname(file).slice(1))}`;
    return { path, kind: 'source', title: file, body, sections: [] };
  }
  const { body, sections } = renderMarkdown(file === 'README.md' ? asFrontPage(text) : withoutHeader(file, text));
  return { path, kind: 'manual', title: sections[0]?.level === 1 ? sections[0].heading : file, body, sections };
}

/** Reads `first`, and all that they lead to. A link to a missing file is left for the check of links to report. */
export function readManual(repository: string, first: readonly string[]): { pages: Page[]; copies: Files } {
  const pages: Page[] = [];
  const copies: Files = new Map();
  const wanted = new Set(first);
  for (const file of wanted) {
    const content = readFileSync(join(repository, file));
    if (VERBATIM.test(file)) {
      copies.set(sitePath(file), content);
      continue;
    }
    const page = pageOf(file, content.toString());
    const body = mapAttributes(page.body.source, (url, name) => {
      if (name === 'id' || isExternal(url) || /^[#/]/.test(url)) return url;
      const { path, anchor } = followLink(file, url);
      if (path.startsWith('..') || !statSync(join(repository, path), { throwIfNoEntry: false })?.isFile()) return url;
      wanted.add(path);
      return linkTo(page.path, sitePath(path)) + (anchor && `#${encodeURIComponent(anchor)}`);
    });
    pages.push({ ...page, body: new Html(body) });
  }
  return { pages, copies };
}
