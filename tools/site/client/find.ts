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

/** 0 unless the entry has every word. A heading counts for more than text, and a page's title for most. */
function scoreOf({ heading, where, url, text }: SearchEntry, words: readonly string[]): number {
  const [name, place, body] = [heading, where, text].map((part) => part.toLowerCase());
  const scores = words.map((word) => {
    if (name.includes(word)) return (4 + (6 * word.length) / name.length) * (url.includes('#') ? 1 : 1.5);
    const mentions = body.split(word).length - 1;
    return mentions > 0 ? 1 + Math.min(mentions, 6) / 2 : Number(place.includes(word));
  });
  if (scores.includes(0)) return 0;
  // Few look for an RFC, the kernel kit or a member of an interface.
  const isObscure = /^rfcs\/|\/kernel\b|^reference\/.*#/.test(url);
  return scores.reduce((sum, score) => sum + score, 0) * (isObscure ? 0.4 : 1);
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
      const at = entry.heading.toLowerCase().includes(words[0]) ? 0 : entry.text.toLowerCase().indexOf(words[0]);
      const start = entry.text.lastIndexOf(' ', at - 30) + 1;
      return { ...entry, text: (start > 0 ? '… ' : '') + entry.text.slice(start, start + EXCERPT) };
    });
}
