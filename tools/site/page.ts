import { posix } from 'node:path';
import type { Html } from './html.js';

export const PLAYGROUND = 'playground.html';
export const REFERENCE = 'reference/index.html';

/** A heading of a page, and what the search finds under it. */
export interface Section {
  /** 1 for the page's title, whose anchor is empty. */
  readonly level: number;
  readonly heading: string;
  readonly anchor: string;
  text: string;
  /** Its Markdown: the heading, and a line for each block or cell. A row's first cell starts with `|`. */
  source?: string;
}

/** A page of the site, without the frame that all share. */
export interface Page {
  /** From the site's root. */
  readonly path: string;
  readonly kind: 'manual' | 'source' | 'reference' | 'playground';
  readonly title: string;
  /** Where the page belongs, if its title does not say: the entry point of an export. */
  readonly context?: string;
  readonly body: Html;
  readonly sections: readonly Section[];
}

/** The site's files, by their paths from its root. */
export type Files = Map<string, string | Uint8Array>;

/** Whether a link leaves the site. */
export function isExternal(url: string): boolean {
  return /^([a-z][a-z\d+.-]*:|\/\/)/i.test(url);
}

/** The link from one file of the site to another. All links are relative, so that the site works from any folder. */
export function linkTo(from: string, to: string): string {
  return encodeURI(posix.relative(posix.dirname(`/${from}`), `/${to}`));
}

/** The file and the anchor that a relative link in the file `from` leads to. */
export function followLink(from: string, url: string): { path: string; anchor: string } {
  const [path, anchor = ''] = url.split('#').map(decodeURIComponent);
  return { path: path === '' ? from : posix.join(posix.dirname(from), path), anchor };
}
