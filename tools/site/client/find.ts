import MiniSearch from 'minisearch';

/** A section of a page, as the search knows it. */
export interface SearchEntry {
  readonly heading: string;
  /** The page of a section, or the entry point of an export. */
  readonly where: string;
  /** From the site's root. */
  readonly url: string;
  readonly text: string;
}

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

/** The docs call a context `ctx`. */
const termOf = (word: string): string => word.toLowerCase().replace(/^ctx$/, 'context');

/** Few look for an RFC, the kernel kit, a contributor's page or one option, and most for the first steps. */
function weightOf(url: string): number {
  if (/^rfcs\/|\/kernel\b|^CONTRIBUTING|Options\.html#/.test(url)) return 0.3;
  return url.includes('getting-started') ? 1.5 : 1;
}

/** Gives the function that finds the best entries for a query, each with the part of its text around the first word. */
export function finderOf(entries: readonly SearchEntry[]): (query: string) => SearchEntry[] {
  const index = new MiniSearch<SearchEntry & { id: number }>({
    fields: ['heading', 'where', 'text'],
    tokenize: wordsOf,
    // `rmsNorm` is also found by `norm`.
    processTerm: (word) => [...new Set([word, ...word.split(/(?<=[a-z])(?=[A-Z])/)].map(termOf))],
    searchOptions: { processTerm: termOf, prefix: true, combineWith: 'AND', boost: { heading: 4 } },
  });
  index.addAll(entries.map((entry, id) => ({ ...entry, id })));
  return (typed) => {
    // Of a call such as `x.read(3)`, only the function's name is wanted.
    const query = typed.replace(/^\w\.|(?<=\w)\(.*/g, '');
    const words = wordsOf(query).map(termOf);
    const isQuery = (name: string): boolean => wordsOf(name).map(termOf).join('') === words.join('');
    // What the query names comes before all that mentions it, and a page before a part of one.
    const boostDocument = (id: number): number => {
      const { heading, where, url } = entries[id];
      return (
        weightOf(url) * (isQuery(`${where} ${heading}`) ? 10 : isQuery(heading) ? (url.includes('#') ? 3 : 10) : 1)
      );
    };
    const best = index.search(query, { boostDocument }).slice(0, 12);
    return best.map(({ id }) => {
      const { text } = entries[id];
      const start = text.lastIndexOf(' ', text.toLowerCase().indexOf(words[0]) - 30) + 1;
      return { ...entries[id], text: (start > 0 ? '… ' : '') + text.slice(start, start + 140) };
    });
  };
}
