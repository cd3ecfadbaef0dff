// The frame around every page: the bar with the search, the navigation, and the page's outline.
import { posix } from 'node:path';
import type { Contents, Entry } from './contents.js';
import { type Html, html } from './html.js';
import { linkTo, type Page, PLAYGROUND } from './page.js';

function list(page: Page, entries: readonly Entry[]): Html {
  const items = entries.map(({ label, path, children }) => {
    const isCurrent = path === page.path || (path.startsWith('reference/') && label === page.context);
    const link = html`<a href="${linkTo(page.path, path)}"${isCurrent && html` aria-current="page"`}>${label}</a>`;
    return html`<li>${link}${children && page.path.startsWith(`${posix.dirname(path)}/`) && list(page, children)}</li>`;
  });
  return html`<ul>${items}</ul>`;
}

function outline({ sections }: Page): Html | false {
  const items = sections
    .filter(({ level }) => level === 2 || level === 3)
    .map(({ level, heading, anchor }) => html`<li class="level-${level}"><a href="#${anchor}">${heading}</a></li>`);
  return (
    items.length > 1 && html`<nav class="outline" aria-label="This page"><p>On this page</p><ul>${items}</ul></nav>`
  );
}

/** A whole HTML document. Its scripts are not modules, which a browser refuses to a page that is opened as a file. */
export function layOut(page: Page, contents: Contents): string {
  const to = (path: string): string => linkTo(page.path, path);
  const title = [...new Set([page.title, page.context ?? 'wgops', 'wgops'])].join(' · ');
  const groups = Object.entries(contents).map(([heading, entries]) => html`<p>${heading}</p>${list(page, entries)}\n`);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="${to('assets/icon.svg')}">
<link rel="stylesheet" href="${to('assets/site.css')}">
<script defer src="${to('assets/site.js')}"></script>
</head>
<body class="${page.kind}">
<a class="skip" href="#site-content">Skip to the content</a>
<header class="bar">
<button type="button" popovertarget="site-menu">Menu</button>
<a class="brand" href="${to('index.html')}"><img src="${to('assets/icon.svg')}" alt="" width="22" height="22">wgops</a>
<search>
<input id="site-search" type="search" placeholder="Search" aria-label="Search" aria-keyshortcuts="/" autocomplete="off" spellcheck="false">
<div id="site-results" hidden></div>
</search>
<a class="shortcut" href="${to(PLAYGROUND)}">Playground</a>
</header>
<div class="columns">
<nav id="site-menu" aria-label="Site" popover>
${groups}</nav>
<main id="site-content">
${page.body}</main>
${outline(page)}
</div>
</body>
</html>
`.source;
}
