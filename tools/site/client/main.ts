// The script of every page: the search, and a navigation that shows the current page.
import { byId, element } from './dom.js';
import { find, type SearchEntry } from './find.js';

declare const searchIndex: SearchEntry[];

const siteRoot = new URL('..', (document.currentScript as HTMLScriptElement).src);
const input = byId<HTMLInputElement>('site-search');
const results = byId('site-results');
const search = input.parentElement as HTMLElement;

let indexLoaded: Promise<unknown> | undefined;

async function showResults(): Promise<void> {
  indexLoaded ??= new Promise((onload) => {
    document.head.append(element('script', { src: new URL('assets/search-index.js', siteRoot).href, onload }));
  });
  await indexLoaded;
  const query = input.value.trim();
  const links = find(searchIndex, query).map(({ heading, where, url, text }) => {
    const parts = [element('b', {}, heading), element('small', {}, where), element('span', {}, text)];
    return element('a', { href: new URL(url, siteRoot).href }, ...parts);
  });
  results.replaceChildren(
    ...(links.length > 0 ? links : [element('p', { role: 'status' }, `No page has “${query}”.`)]),
  );
  results.hidden = query === '' || !search.matches(':focus-within');
}

function clear(): void {
  input.value = '';
  results.hidden = true;
  input.focus();
}

function steer(event: KeyboardEvent): void {
  const stops: HTMLElement[] = [input, ...results.querySelectorAll('a')];
  const at = stops.indexOf(event.target as HTMLElement);
  if (event.key === 'ArrowDown') stops[at + 1]?.focus();
  else if (event.key === 'ArrowUp') stops[at - 1]?.focus();
  else if (event.key === 'Enter' && at === 0) stops[1]?.click();
  else if (event.key === 'Escape') clear();
  else return;
  event.preventDefault();
}

input.addEventListener('focus', showResults);
input.addEventListener('input', showResults);
search.addEventListener('keydown', steer);
for (const type of ['click', 'focusin']) {
  document.addEventListener(type, ({ target }) => {
    const isChosen = type === 'click' && target !== input;
    if (isChosen || !search.contains(target as Node)) results.hidden = true;
  });
}
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || (event.target as Element).matches('input[type=text], input[type=search]')) return;
  event.preventDefault();
  input.focus();
});

const menu = byId('site-menu');
const current = menu.querySelector<HTMLElement>('[aria-current]');
if (current && current.offsetTop > menu.clientHeight - 80) menu.scrollTop = current.offsetTop - menu.clientHeight / 2;
