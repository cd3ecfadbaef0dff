/** A section of a page, as the search knows it. */
export interface SearchEntry {
  readonly heading: string;
  /** The page of a section, or the entry point of an export. */
  readonly where: string;
  /** From the site's root. */
  readonly url: string;
  readonly text: string;
}

const MOST_RESULTS = 12;
const EXCERPT = 140;

/** 0 unless the entry has every word. A heading counts for more than text, and a page for more than its parts. */
function scoreOf({ heading, where, url, text }: SearchEntry, words: readonly string[]): number {
  const [name, place, body] = [heading, where, text].map((part) => part.toLowerCase());
  const scores = words.map((word) => {
    if (name.includes(word)) return 4 + (6 * word.length) / name.length;
    return body.includes(word) ? 2 : Number(place.includes(word));
  });
  if (scores.includes(0)) return 0;
  const weight = (url.includes('#') ? 1 : 1.5) * (/^rfcs\/|\/kernel\b/.test(url) ? 0.6 : text === '' ? 0.3 : 1);
  return weight * scores.reduce((sum, score) => sum + score, 0);
}

/** The entries that best match a query, each with its text cut to the part around the query's first word. */
export function find(index: readonly SearchEntry[], query: string): SearchEntry[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return index
    .map((entry) => ({ entry, score: scoreOf(entry, words) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_RESULTS)
    .map(({ entry }) => {
      const start = entry.text.lastIndexOf(' ', entry.text.toLowerCase().indexOf(words[0]) - 30) + 1;
      return { ...entry, text: (start > 0 ? '… ' : '') + entry.text.slice(start, start + EXCERPT) };
    });
}
