// The packages as a user's compiler sees them: their built declarations, from which internal members are stripped.
import { join, sep } from 'node:path';
import ts from 'typescript';
import {
  checkBuilt,
  entryPoints,
  publicEntryPoints,
  root,
  type WorkspacePackage,
  workspacePackages,
} from '../workspace.js';

/** One name of an entry point. */
export interface Export {
  readonly name: string;
  /** What the name leads to, through any re-exports. */
  readonly symbol: ts.Symbol;
  /** The package that declares it, which need not be the one that exports it. */
  readonly owner: WorkspacePackage | undefined;
  /** Whether it is exported with `type`, so that a class is not there at run time. */
  readonly isTypeOnly?: boolean;
}

/** An entry point and its exports, sorted by name. */
export interface Entry {
  readonly specifier: string;
  readonly package: WorkspacePackage;
  readonly exports: readonly Export[];
}

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.NodeNext,
  lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
  types: [],
  skipLibCheck: true,
  // Otherwise a union's members are printed in the order in which the compiler happened to meet them.
  stableTypeOrdering: true,
};

/** Parsing the standard library takes longer than all the rest, so programs share it. */
const libraryFiles = new Map<string, ts.SourceFile | undefined>();

function createHost(options: ts.CompilerOptions, modules: ReadonlyMap<string, string>): ts.CompilerHost {
  const host = ts.createCompilerHost(options);
  const { getSourceFile } = host;
  host.readFile = (path) => modules.get(join(path)) ?? ts.sys.readFile(path);
  host.getSourceFile = (path, ...rest) => {
    if (!/\/lib\.[\w.]+\.d\.ts$/.test(path)) return getSourceFile(path, ...rest);
    if (!libraryFiles.has(path)) libraryFiles.set(path, getSourceFile(path, ...rest));
    return libraryFiles.get(path);
  };
  return host;
}

/** The public API of every package of a repository. */
export class Surface {
  readonly packages: readonly WorkspacePackage[];
  readonly program: ts.Program;
  readonly checker: ts.TypeChecker;
  readonly entries: readonly Entry[];

  /** @param modules - Texts to compile with the packages, by paths that need not exist. */
  constructor(repository: string = root, modules: ReadonlyMap<string, string> = new Map()) {
    this.packages = workspacePackages(repository);
    checkBuilt(this.packages);
    const points = this.packages.flatMap(entryPoints);
    const options = {
      ...OPTIONS,
      paths: Object.fromEntries(points.map(({ specifier, types }) => [specifier, [types]])),
    };
    const host = createHost(options, modules);
    this.program = ts.createProgram([...points.map(({ types }) => types), ...modules.keys()], options, host);
    this.checker = this.program.getTypeChecker();
    this.entries = this.packages.flatMap((each) =>
      publicEntryPoints(each).map(({ specifier, types }) => {
        const module = this.checker.getSymbolAtLocation(this.program.getSourceFile(types) as ts.SourceFile);
        return { specifier, package: each, exports: this.exportsOf(module as ts.Symbol) };
      }),
    );
  }

  /** The exports of a module or a namespace, sorted by name. */
  exportsOf(module: ts.Symbol): Export[] {
    return this.checker
      .getExportsOfModule(module)
      .map((exported) => {
        const symbol = this.resolve(exported);
        const isTypeOnly = exported.declarations?.some(ts.isTypeOnlyExportDeclaration);
        return { name: exported.name, symbol, owner: this.ownerOf(symbol), isTypeOnly };
      })
      .sort(byName);
  }

  /** The symbol that an import or a re-export stands for. */
  resolve(symbol: ts.Symbol): ts.Symbol {
    return symbol.flags & ts.SymbolFlags.Alias ? this.checker.getAliasedSymbol(symbol) : symbol;
  }

  /** The package that declares a symbol, if it is one of ours. */
  ownerOf(symbol: ts.Symbol): WorkspacePackage | undefined {
    const file = join(symbol.declarations?.[0]?.getSourceFile().fileName ?? '');
    return this.packages.find(({ path }) => file.startsWith(join(path, 'dist') + sep));
  }
}

/** Alphabetical, and the same in every locale. */
function byName(a: { name: string }, b: { name: string }): number {
  const [first, second] = [a, b].map(({ name }) => `${name.toLowerCase()} ${name}`);
  return first < second ? -1 : Number(first > second);
}

/** Whether a class keeps this member from its users. */
export function isPrivate(member: ts.Declaration): boolean {
  const name = ts.getNameOfDeclaration(member);
  const isHashed = name !== undefined && ts.isPrivateIdentifier(name);
  return isHashed || (ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Private) !== 0;
}
