import { join } from 'node:path';
import { capture } from '../host/process.js';
import { root, toolScript, type WorkspacePackage } from '../workspace.js';
import { declarationText } from './declarations.js';
import type { Entry, Surface } from './surface.js';

/** Where a package's report is kept. */
export function reportPath({ path, folder }: WorkspacePackage): string {
  return join(path, '../../api', `${folder}.md`);
}

function node(args: readonly string[], input?: string): string {
  const { ok, stdout, output } = capture(process.execPath, args, { cwd: root, input });
  if (!ok) throw new Error(`${args.join(' ')} failed:\n${output}`);
  return stdout;
}

/** A code block in the style of the sources. Declarations of one line stand together, and longer ones apart. */
function codeBlock(declarations: readonly string[]): string {
  // The formatter keeps an object type on several lines if it starts that way.
  const code = declarations.join('\n\n').replaceAll(/\{\n\s*/g, '{ ');
  const formatted = node([toolScript('@biomejs/biome'), 'format', '--stdin-file-path=report.d.ts'], code);
  return `\`\`\`ts\n${formatted.replaceAll(/(?<=^\w.*;\n)\n(?=\w.*;$)/gm, '')}\`\`\``;
}

function entrySection(surface: Surface, entry: Entry): string {
  const reexports = surface.packages
    .filter((other) => other !== entry.package)
    .flatMap((other) => {
      const names = entry.exports.filter(({ owner }) => owner === other).map(({ name }) => name);
      return names.length > 0 ? `export { ${names.join(', ')} } from '${other.manifest.name}';` : [];
    });
  const own = entry.exports.filter(({ owner }) => owner === entry.package || owner === undefined);
  const declarations = own.map((each) => declarationText(surface, each));
  return `## ${entry.specifier}\n\n${codeBlock([...reexports, ...declarations])}`;
}

function commandSections({ path, manifest }: WorkspacePackage): string[] {
  return Object.entries(manifest.bin ?? {}).map(
    ([name, file]) => `## The \`${name}\` command\n\n\`\`\`text\n${node([join(path, file), '--help'])}\`\`\``,
  );
}

/** The text of every package's report: all that its entry points declare, and its commands' flags. */
export function apiReports(surface: Surface): Map<WorkspacePackage, string> {
  return new Map(
    surface.packages.map((each) => {
      const sections = [
        `# The API of ${each.manifest.name}`,
        '`npm run api` writes this report from the built package.',
        ...surface.entries.filter((entry) => entry.package === each).map((entry) => entrySection(surface, entry)),
        ...commandSections(each),
      ];
      return [each, `${sections.join('\n\n')}\n`];
    }),
  );
}
