// The script of every page: the search, buttons that copy code, and a navigation that shows the current page.
import { byId, element } from './dom.js';
import { finderOf, type SearchEntry } from './find.js';

declare const searchIndex: SearchEntry[];

const siteRoot = new URL('..', (document.currentScript as HTMLScriptElement).src);
const input = byId<HTMLInputElement>('site-search');
const results = byId('site-results');
const search = input.parentElement as HTMLElement;

let finder: Promise<ReturnType<typeof finderOf>> | undefined;

async function resultsFor(query: string): Promise<HTMLElement[]> {
  // As a script, since a page that is opened as a file may fetch nothing.
  finder ??= new Promise((onload, onerror) => {
    const src = new URL('assets/search-index.js', siteRoot).href;
    document.head.append(element('script', { src, onload, onerror }));
  }).then(() => finderOf(searchIndex));
  const find = await finder.catch(() => (finder = undefined));
  const links = (find?.(query) ?? []).map(({ heading, where, url, text }) => {
    const parts = [element('b', {}, heading), element('small', {}, where), element('span', {}, text)];
    return element('a', { href: new URL(url, siteRoot).href }, ...parts);
  });
  const excuse = find ? `No page has “${query}”.` : 'The search’s index did not load. Type on to try again.';
  return links.length > 0 ? links : [element('p', { role: 'status' }, excuse)];
}

async function showResults(): Promise<void> {
  const query = input.value.trim();
  results.replaceChildren(...(await resultsFor(query)));
  results.hidden = input.value.trim() === '' || !search.matches(':focus-within');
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

for (const block of document.querySelectorAll('pre')) {
  const button = element('button', { type: 'button', ariaLive: 'polite' }, 'Copy');
  button.onblur = () => button.replaceChildren('Copy');
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = 'Copied';
    } catch {
      // A page from plain http has no clipboard.
      getSelection()?.selectAllChildren(block);
      button.textContent = 'Selected: now copy it';
    }
  };
  const frame = element('div', { className: 'code' }, button);
  block.replaceWith(frame);
  frame.append(block);
}

const menu = byId('site-menu');
const current = menu.querySelector<HTMLElement>('[aria-current]');
if (current && current.offsetTop > menu.clientHeight - 80) menu.scrollTop = current.offsetTop - menu.clientHeight / 2;
