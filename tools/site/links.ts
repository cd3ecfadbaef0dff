import { mapAttributes } from './html.js';
import { type Files, followLink, isExternal } from './page.js';

interface Outline {
  readonly anchors: string[];
  readonly links: { url: string; isLoaded: boolean }[];
}

function outlineOf(page: string): Outline {
  const outline: Outline = { anchors: [], links: [] };
  mapAttributes(page, (value, name, tag) => {
    if (name === 'id') outline.anchors.push(value);
    else outline.links.push({ url: value, isLoaded: tag !== 'a' });
    return value;
  });
  return outline;
}

/** What is wrong with the site's links: a missing file or anchor, a path from the root, or a load from the network. */
export function checkLinks(files: Files): string[] {
  const outlines = new Map<string, Outline>();
  for (const [path, content] of files) if (path.endsWith('.html')) outlines.set(path, outlineOf(String(content)));

  const problemOf = (from: string, { url, isLoaded }: Outline['links'][number]): string | undefined => {
    if (isExternal(url)) return isLoaded ? 'is loaded from the network' : undefined;
    if (url.startsWith('/')) return 'is not relative';
    const { path, anchor } = followLink(from, url);
    if (!files.has(path)) return 'leads to no file';
    return anchor === '' || outlines.get(path)?.anchors.includes(anchor) ? undefined : 'leads to no heading';
  };
  return [...outlines].flatMap(([from, { links }]) =>
    links.flatMap((link) => {
      const problem = problemOf(from, link);
      return problem ? `${from}: ${link.url} ${problem}` : [];
    }),
  );
}
