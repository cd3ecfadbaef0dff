import { join } from 'node:path';
import ts from 'typescript';
import { root } from '../workspace.js';

/** A TypeScript code block of a Markdown file. */
export interface Snippet {
  /** The Markdown file, from the repository's root. */
  file: string;
  /** The line of the opening fence, counted from 1. */
  line: number;
  code: string;
}

const CODE_BLOCK = /^[ \t]*(`{3,})(.*)\r?\n([\s\S]*?)^[ \t]*\1`*[ \t]*$/gm;

/** The blocks marked `ts` or `typescript`, except those marked `ts ignore`. */
export function extractSnippets(file: string, markdown: string): Snippet[] {
  return [...markdown.matchAll(CODE_BLOCK)].flatMap(({ 2: info, 3: code, index }) => {
    const [language, ...flags] = info.trim().split(/\s+/);
    if (!['ts', 'typescript'].includes(language) || flags.includes('ignore')) return [];
    return { file, line: markdown.slice(0, index).split('\n').length, code };
  });
}

function compilerOptions(): ts.CompilerOptions {
  const path = join(root, 'tsconfig.json');
  const { options } = ts.parseJsonConfigFileContent(
    ts.readConfigFile(path, ts.sys.readFile).config,
    ts.sys,
    root,
    {},
    path,
  );
  // Each snippet is a module of its own, and may end by naming a result that it never uses.
  return {
    ...options,
    moduleDetection: ts.ModuleDetectionKind.Force,
    noUnusedLocals: false,
    noUnusedParameters: false,
  };
}

/** Type-checks each snippet alone against the packages' sources, and returns the errors as `file:line: message`. */
export function checkSnippets(snippets: readonly Snippet[]): string[] {
  const modules = new Map(snippets.map((snippet) => [join(root, `${snippet.file}.${snippet.line}.ts`), snippet]));
  const options = compilerOptions();
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => modules.get(join(path))?.code ?? ts.sys.readFile(path);
  const program = ts.createProgram([...modules.keys()], options, host);

  return [...modules].flatMap(([path, { file, line }]) => {
    const source = program.getSourceFile(path) as ts.SourceFile;
    return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)].map((error) => {
      const offset = source.getLineAndCharacterOfPosition(error.start ?? 0).line + 1;
      return `${file}:${line + offset}: ${ts.flattenDiagnosticMessageText(error.messageText, '\n')}`;
    });
  });
}
