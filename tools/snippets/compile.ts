import { join } from 'node:path';
import ts from 'typescript';
import { sourceOptions } from '../compiler-options.js';
import { root } from '../workspace.js';
import type { Snippet } from './extract.js';

/** Type-checks each snippet alone against the packages' sources, and returns the errors as `file:line: message`. */
export function checkSnippets(snippets: readonly Snippet[]): string[] {
  const modules = new Map(snippets.map((snippet) => [join(root, `${snippet.file}.${snippet.line}.ts`), snippet]));
  // Each snippet is a module of its own, and may end by naming a result that it never uses.
  const options = { ...sourceOptions(), moduleDetection: ts.ModuleDetectionKind.Force, noUnusedLocals: false };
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
