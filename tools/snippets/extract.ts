import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { manualFiles } from '../site/contents.js';
import { root } from '../workspace.js';

/** A code block of a Markdown file. */
export interface Snippet {
  /** The Markdown file, from the repository's root. */
  readonly file: string;
  /** The line of the opening fence, counted from 1. */
  readonly line: number;
  /** The heading that it is under. */
  readonly section: string;
  readonly language: string;
  readonly code: string;
  /** What it prints, if a `text` block follows it directly. */
  readonly output?: string;
}

/** The fenced blocks of a file. */
export function extractSnippets(file: string, markdown: string): Snippet[] {
  const tokens = new MarkdownIt().parse(markdown, {});
  let section = '';
  return tokens.flatMap(({ type, info, content, map }, at) => {
    const next = tokens.at(at + 1);
    if (type === 'heading_open') section = next?.content ?? '';
    if (type !== 'fence') return [];
    const output = next?.type === 'fence' && next.info === 'text' ? next.content : undefined;
    return { file, line: (map?.[0] ?? 0) + 1, section, language: info.trim().split(' ')[0], code: content, output };
  });
}

/** The blocks that the tests run. Outside its guide, an RFC has only signatures, which `npm run rfc -- check` compiles. */
export function manualSnippets(): Snippet[] {
  return manualFiles(root)
    .flatMap((file) => extractSnippets(file, readFileSync(join(root, file), 'utf8')))
    .filter(({ file, section }) => !/^rfcs\/\d/.test(file) || section === 'Guide');
}
