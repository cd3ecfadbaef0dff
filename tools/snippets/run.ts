import { format, inspect } from 'node:util';
import ts from 'typescript';
import type { Snippet } from './extract.js';
import { agrees, plain, statedValues } from './stated.js';

/** What a snippet runs in. */
export interface Surroundings {
  /** Gives a module that the snippet imports. */
  load(specifier: string): Promise<unknown>;
  /** The values of the names that it only declares. */
  readonly givens?: Readonly<Record<string, unknown>>;
}

/** A result that a comment states, and each value that its statement gave. */
interface Claim {
  readonly line: number;
  readonly stated: unknown[];
  readonly seen: Promise<unknown>[];
}

const AsyncFunction = (async () => {}).constructor as FunctionConstructor;

/** Makes each statement with a stated result pass its value, or what it would log, to `observe`. */
function observing(claims: Claim[]): ts.TransformerFactory<ts.SourceFile> {
  const { factory } = ts;
  return (context) => (source) => {
    const visit = (node: ts.Node): ts.Node => {
      const range = ts.isExpressionStatement(node) && ts.getTrailingCommentRanges(source.text, node.end)?.[0];
      const stated = range && statedValues(source.text.slice(range.pos + 2, range.end).trim());
      if (!stated) return ts.visitEachChild(node, visit, context);
      const { expression } = node;
      const isLog = ts.isCallExpression(expression) && expression.expression.getText(source) === 'console.log';
      const values = [factory.createNumericLiteral(claims.length), ...(isLog ? expression.arguments : [expression])];
      claims.push({ line: source.getLineAndCharacterOfPosition(node.end).line + 1, stated, seen: [] });
      return factory.createExpressionStatement(
        factory.createCallExpression(factory.createIdentifier('observe'), undefined, values),
      );
    };
    return ts.visitEachChild(source, visit, context);
  };
}

async function problemOf({ stated, seen }: Claim): Promise<string | undefined> {
  if (seen.length === 0) return 'states a result, but never ran';
  const wrong = (await Promise.all(seen)).find((actual) => !agrees(actual, stated));
  const show = (values: unknown): string => inspect(values, { breakLength: Infinity, compact: true }).slice(2, -2);
  return wrong === undefined ? undefined : `gives ${show(wrong)}, not ${show(stated)}`;
}

/** Runs a snippet in this process. Gives each result that is not as it says, as `file:line: message`. */
export async function runSnippet(snippet: Snippet, { load, givens = {} }: Surroundings): Promise<string[]> {
  const { file, line, code, output } = snippet;
  const claims: Claim[] = [];
  // As CommonJS it can be a function's body, which takes its modules, its console and its givens as arguments.
  const { outputText } = ts.transpileModule(code, {
    compilerOptions: { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 },
    transformers: { before: [observing(claims)] },
  });
  const modules = new Map<string, unknown>();
  for (const { fileName } of ts.preProcessFile(code).importedFiles) modules.set(fileName, await load(fileName));

  let printed = '';
  const parameters = {
    ...givens,
    exports: {},
    require: (specifier: string) => modules.get(specifier),
    console: { log: (...values: unknown[]) => (printed += `${format(...values)}\n`) },
    observe: (claim: number, ...values: unknown[]) => claims[claim].seen.push(plain(values)),
  };
  await new AsyncFunction(...Object.keys(parameters), outputText)(...Object.values(parameters));

  const problems: string[] = [];
  for (const claim of claims) {
    const problem = await problemOf(claim);
    if (problem) problems.push(`${file}:${line + claim.line}: ${problem}`);
  }
  if (output !== undefined && printed !== output) problems.push(`${file}:${line}: prints\n${printed}`);
  return problems;
}
