// The `@example` tags of the packages' functions, as whole programs.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { publicEntryPoints, root, workspacePackages } from '../workspace.js';
import type { Snippet } from './extract.js';

/** The tag ends its comment, and is one `ts` block. */
const EXAMPLE = /^ \* @example\n \* ```ts\n((?: \*.*\n)+?) \* ```\n \*\/\nexport (?:async )?\w+ (\w+)/gm;

/** An example may leave out its context and its imports, which come from the first of `specifiers` with each name. */
async function programOf(example: string, specifiers: readonly string[]): Promise<string> {
  if (example.startsWith('import ')) return example;
  const body = /\bctx\b/.test(example) ? `const ctx = await createContext();\n${example}` : example;
  const wanted = new Set(body.replace(/\/\/.*/g, '').match(/(?<![.\w])\w+(?=[(.<])/g));
  const imports: string[] = [];
  for (const specifier of specifiers) {
    const names = Object.keys(await import(specifier)).filter((name) => wanted.delete(name));
    const listed = names
      .sort()
      .join(', ')
      .replace(/\bTensor\b/, 'type Tensor');
    if (listed) imports.unshift(`import { ${listed} } from '${specifier}';\n`);
  }
  return `${imports.join('')}\n${body}`;
}

/** Each is in the `section` of its function's name. Its lines are counted so that its last ones are the comment's. */
export async function readExamples(): Promise<Snippet[]> {
  const examples: Snippet[] = [];
  for (const each of workspacePackages()) {
    const own = publicEntryPoints(each).flatMap(({ specifier }) => (specifier.endsWith('/kernel') ? [] : specifier));
    const folder = `packages/${each.folder}/src`;
    for (const name of readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })) {
      if (!name.endsWith('.ts')) continue;
      const file = `${folder}/${name}`;
      const source = readFileSync(join(root, file), 'utf8');
      const tags = [...source.matchAll(EXAMPLE)];
      if (tags.length < source.split('@example').length - 1) throw new Error(`${file}: an @example is not ${EXAMPLE}`);
      for (const { 1: lines, 2: section, index } of tags) {
        const code = await programOf(lines.replace(/^ \* ?/gm, ''), [...own, '@wgops/core', '@wgops/mask']);
        const line = (source.slice(0, index) + lines).split('\n').length + 2 - code.split('\n').length;
        examples.push({ file, line, section, language: 'ts', code });
      }
    }
  }
  return examples;
}
