// Holds the RFCs' signatures and the packages' declarations to each other.
import { join } from 'node:path';
import ts from 'typescript';
import { type Entry, type Export, Surface } from '../api/surface.js';
import { field, type RfcDocument, type SignatureBlock } from './document.js';
import { outline } from './outline.js';

/** A block of an RFC, and the path under which it is compiled. */
interface Block extends SignatureBlock {
  readonly rfc: RfcDocument;
  readonly path: string;
}

const SUFFIX = '$rfc';

/** The names that a block may use without declaring them. Where two packages share one, its own comes first. */
function importsFor(specifier: string, { entries }: Surface): string {
  const own = entries.find((entry) => entry.specifier === specifier);
  const rank = (entry: Entry): number => (entry === own ? 0 : entry.package === own?.package ? 1 : 2);
  const imports = new Map<string, string>();
  for (const entry of entries.toSorted((a, b) => rank(b) - rank(a))) {
    for (const { name } of entry.exports) imports.set(name, `import type { ${name} } from '${entry.specifier}';`);
  }
  return [...imports.values()].join(' ');
}

/** Where the names of a block's declarations end. */
function nameEnds(code: string): number[] {
  return ts.createSourceFile('block.ts', code, ts.ScriptTarget.Latest).statements.flatMap((statement) => {
    const declarations = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
    return declarations.flatMap((each) => ts.getNameOfDeclaration(each as ts.Declaration)?.end ?? []);
  });
}

/**
 * A block as a module whose line `n + 1` is the block's line `n`. Its declarations get a suffix, so that wherever it
 * uses a name it means the code's, and one difference is reported once. In a namespace they need no `declare`.
 */
function moduleOf({ specifier, code }: Block, packages: Surface): string {
  const renamed = nameEnds(code).reduceRight((text, end) => text.slice(0, end) + SUFFIX + text.slice(end), code);
  return `${importsFor(specifier, packages)} export declare namespace rfc {\n${renamed}\n}`;
}

function declarationsOf(surface: Surface, { path }: Block): Export[] {
  const module = surface.checker.getSymbolAtLocation(surface.program.getSourceFile(path) as ts.SourceFile);
  const [namespace] = surface.exportsOf(module as ts.Symbol);
  return surface.exportsOf(namespace.symbol).map((each) => ({ ...each, name: each.name.replace(SUFFIX, '') }));
}

function place(surface: Surface, { rfc, line, path }: Block, position = 0): string {
  const offset = surface.program.getSourceFile(path)?.getLineAndCharacterOfPosition(position).line ?? 0;
  return `rfcs/${rfc.file}:${line + offset}`;
}

function* blockProblems(surface: Surface, block: Block): Generator<string> {
  const entry = surface.entries.find(({ specifier }) => specifier === block.specifier);
  if (entry === undefined) {
    yield `${place(surface, block)}: "${block.specifier}" is not an entry point; write one after "ts signatures"`;
    return;
  }
  const file = surface.program.getSourceFile(block.path);
  const syntax = surface.program.getSyntacticDiagnostics(file);
  const errors = syntax.length > 0 ? syntax : surface.program.getSemanticDiagnostics(file);
  for (const { start, messageText } of errors) {
    yield `${place(surface, block, start)}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
  }
  if (syntax.length > 0) return;

  for (const { name, symbol } of declarationsOf(surface, block)) {
    const where = place(surface, block, symbol.declarations?.[0].getStart());
    const real = entry.exports.find((each) => each.name === name);
    if (real === undefined) {
      yield `${where}: ${entry.specifier} does not export ${name}`;
      continue;
    }
    const written = outline(surface, symbol).map((line) => line.replaceAll(SUFFIX, ''));
    const built = outline(surface, real.symbol);
    const differences = [
      ...written.filter((line) => !built.includes(line)).map((line) => `\n  RFC:  ${line}`),
      ...built.filter((line) => !written.includes(line)).map((line) => `\n  code: ${line}`),
    ];
    if (differences.length > 0) yield `${where}: ${name} differs from the code's${differences.join('')}`;
  }
}

/** At `./kernel` that is each operator. Elsewhere it is all but the type aliases, which are mostly helpers. */
function needsRfc({ checker }: Surface, entry: Entry, { symbol, owner }: Export): boolean {
  if (owner !== entry.package) return false;
  if (!entry.specifier.endsWith('/kernel')) return !(symbol.flags & ts.SymbolFlags.TypeAlias);
  const isConstant = (symbol.flags & ts.SymbolFlags.Variable) !== 0;
  return isConstant && checker.getTypeOfSymbol(symbol).getSymbol()?.name === 'Operator';
}

function* undeclaredExports(surface: Surface, blocks: readonly Block[]): Generator<string> {
  for (const entry of surface.entries) {
    const declared = blocks
      .filter(({ specifier }) => specifier === entry.specifier)
      .flatMap((block) => declarationsOf(surface, block).map(({ name }) => name));
    for (const each of entry.exports) {
      if (!needsRfc(surface, entry, each) || declared.includes(each.name)) continue;
      yield `${entry.specifier}: ${each.name} is exported, but no accepted RFC declares it`;
    }
  }
}

/**
 * The exports that no accepted RFC declares, and the declarations of implemented RFCs that are not the code's. An RFC
 * that is only accepted may be ahead of the code, so its signatures are not compared.
 */
export function signatureProblems(repository: string, rfcs: readonly RfcDocument[]): string[] {
  const blocks = rfcs
    .filter((rfc) => ['accepted', 'implemented'].includes(field(rfc, 'status')))
    .flatMap((rfc) =>
      rfc.signatures.map((block) => ({
        ...block,
        rfc,
        path: join(repository, 'rfcs', `${rfc.file}.${block.line}.mts`),
      })),
    );
  const packages = new Surface(repository);
  const surface = new Surface(repository, new Map(blocks.map((block) => [block.path, moduleOf(block, packages)])));
  const implemented = blocks.filter(({ rfc }) => field(rfc, 'status') === 'implemented');
  const differences = implemented.flatMap((block) => [...blockProblems(surface, block)]);
  return [...differences.map((problem) => problem.replaceAll(SUFFIX, '')), ...undeclaredExports(surface, blocks)];
}
