import MarkdownIt from 'markdown-it';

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
