/** Text that is HTML already. Any other text is escaped on its way into a page. */
export class Html {
  constructor(readonly source: string) {}
}

type Content = Html | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Html) return content.source;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === false || content === undefined) return '';
  return String(content).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template of HTML. Lists are joined, and `false` and `undefined` leave nothing. */
export function html(strings: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(strings.map((text, at) => text + render(contents[at])).join(''));
}

/** Replaces each `id`, `href` and `src` in the tags of a page. It relies on double quotes, and on escaped text. */
export function mapAttributes(source: string, map: (value: string, name: string, tag: string) => string): string {
  return source.replace(/<([a-z]\w*)\s[^>]*>/g, (opening, tag) =>
    opening.replace(/(?<=\s)(id|href|src)="([^"]*)"/g, (_, name, value) => `${name}="${map(value, name, tag)}"`),
  );
}
