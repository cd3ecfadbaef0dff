import MarkdownIt, { type Token } from 'markdown-it';
import { codeBlock } from './highlight.js';
import { Html, html } from './html.js';
import type { Section } from './page.js';

const markdown = new MarkdownIt({ html: true });
const { rules } = markdown.renderer;
rules.fence = (tokens, at) => codeBlock(tokens[at].content, tokens[at].info.split(' ')[0]).source;
rules.table_open = () => '<div class="table"><table>\n';
rules.table_close = () => '</table></div>\n';
rules.heading_close = (tokens, at) => {
  const { tag } = tokens[at];
  const anchor = tokens[at - 2].attrGet('id') ?? '';
  return html`<a class="anchor" href="#${anchor}" tabindex="-1" aria-hidden="true">#</a></${tag}>\n`.source;
};

// On a phone a row becomes a card, in which each cell shows its column's heading.
rules.td_open = (tokens, at, options, _, renderer) => {
  const startOf = (wanted: string): number =>
    tokens.findLastIndex(({ type }, before) => before < at && type === wanted);
  tokens[at].attrSet('data-column', textOf(tokens[startOf('thead_open') + 2 + at - startOf('tr_open')]));
  return renderer.renderToken(tokens, at, options);
};

function textOf(token: Token): string {
  return (token.children ?? [token])
    .map(({ type, content }) => (type === 'softbreak' ? ' ' : type === 'html_inline' ? '' : content))
    .join('');
}

/** The anchor that GitHub gives a heading, so that one link works in the repository and on the site. */
function anchorOf(heading: string, taken: Set<string>): string {
  const slug = heading
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{Nd}_ -]/gu, '')
    .replaceAll(' ', '-');
  let anchor = slug;
  for (let count = 1; taken.has(anchor); count++) anchor = `${slug}-${count}`;
  taken.add(anchor);
  return anchor;
}

/** Renders GitHub's Markdown, and lists its sections. */
export function renderMarkdown(text: string): { body: Html; sections: Section[] } {
  const tokens = markdown.parse(text, {});
  const sections: Section[] = [];
  const taken = new Set<string>();
  for (const [at, token] of tokens.entries()) {
    if (token.type !== 'inline' && token.type !== 'fence') continue;
    const opening = tokens[at - 1];
    if (opening?.type === 'heading_open') {
      const [heading, level] = [textOf(token), Number(opening.tag[1])];
      const anchor = anchorOf(heading, taken);
      opening.attrSet('id', anchor);
      sections.push({ level, heading, anchor: level === 1 ? '' : anchor, text: '', source: token.content });
    } else if (sections.length > 0) {
      const section = sections[sections.length - 1];
      section.text += `${textOf(token)} `;
      section.source += `\n${tokens[at - 2]?.type === 'tr_open' ? '| ' : ''}${token.content}`;
    }
  }
  return { body: new Html(markdown.renderer.render(tokens, markdown.options, {})), sections };
}
