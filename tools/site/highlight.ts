import {
  bundledLanguages,
  bundledThemes,
  codeToTokensWithThemes,
  createOnigurumaEngine,
  createShikiInternal,
  loadBuiltinWasm,
} from '@gerrit0/mini-shiki';
import { type Html, html } from './html.js';

const LANGUAGES = ['ts', 'sh', 'json', 'py'] as const;
const THEMES = { light: 'github-light-high-contrast', dark: 'github-dark-default' } as const;

await loadBuiltinWasm();
const shiki = await createShikiInternal({
  engine: createOnigurumaEngine(),
  langs: LANGUAGES.map((language) => bundledLanguages[language]),
  themes: Object.values(THEMES).map((theme) => bundledThemes[theme]),
});

/** A block of code, coloured for both schemes if its language is known. It takes the focus, so that keys scroll it. */
export function codeBlock(code: string, language: string): Html {
  const lang = shiki.getLoadedLanguages().includes(language) ? language : 'text';
  const lines = codeToTokensWithThemes(shiki, code.trimEnd(), { lang, themes: THEMES, tokenizeTimeLimit: 0 });
  const coloured = lines.map((tokens) => [
    tokens.map(({ content, variants: { light, dark } }) =>
      light.color ? html`<span style="color:light-dark(${light.color},${dark.color})">${content}</span>` : content,
    ),
    '\n',
  ]);
  return html`<pre tabindex="0" class="${lang}"><code>${coloured}</code></pre>\n`;
}
