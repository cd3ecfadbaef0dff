import ts from 'typescript';
import { type Export, isPrivate, type Surface } from './surface.js';

const printer = ts.createPrinter({ removeComments: true });

/** A private constructor stays, since it is what tells a user that `new` is not for them. */
function withoutPrivateMembers(node: ts.ClassDeclaration): ts.ClassDeclaration {
  const members = node.members.filter((member) => ts.isConstructorDeclaration(member) || !isPrivate(member));
  const { modifiers, name, typeParameters, heritageClauses } = node;
  return ts.factory.updateClassDeclaration(node, modifiers, name, typeParameters, heritageClauses, members);
}

function print(declaration: ts.Declaration): string {
  const node = ts.isClassDeclaration(declaration) ? withoutPrivateMembers(declaration) : declaration;
  const text = printer.printNode(ts.EmitHint.Unspecified, node, declaration.getSourceFile());
  return ts.isVariableDeclaration(declaration) ? `const ${text};` : text.replace(/^(export )?(declare )?/, '');
}

/** An export's declaration, with its overloads and without comments. */
export function declarationText(surface: Surface, { name, symbol, isTypeOnly }: Export): string {
  if (symbol.flags & ts.SymbolFlags.Module) {
    const members = surface.exportsOf(symbol).map((member) => declarationText(surface, member));
    return `namespace ${name} {\n${members.join('\n')}\n}`;
  }
  // Other declarations know a renamed export by its first name, so both are shown.
  const renaming = name === symbol.name ? [] : [`export { ${symbol.name} as ${name} };`];
  const note = isTypeOnly && symbol.flags & ts.SymbolFlags.Value ? ['// Exported as a type only.'] : [];
  return [...note, ...(symbol.declarations ?? []).map(print), ...renaming].join('\n');
}

/** The symbols that a symbol's declarations name. */
function mentions(surface: Surface, symbol: ts.Symbol): ts.Symbol[] {
  const found: ts.Symbol[] = [];
  const visit = (node: ts.Node): void => {
    const named = ts.isIdentifier(node) && surface.checker.getSymbolAtLocation(node);
    if (named) found.push(surface.resolve(named));
    ts.forEachChild(node, visit);
  };
  symbol.declarations?.forEach(visit);
  const topLevel = ts.SymbolFlags.Class | ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias;
  return found.filter(({ flags }) => flags & (topLevel | ts.SymbolFlags.BlockScopedVariable | ts.SymbolFlags.Function));
}

function isGlobal({ declarations }: ts.Symbol): boolean {
  return (
    ts.findAncestor(declarations?.[0], ({ flags }) => (flags & ts.NodeFlags.GlobalAugmentation) !== 0) !== undefined
  );
}

/** The names of our declarations that the exports lead to, but that no entry point exports. */
export function unexported(surface: Surface): string[] {
  const within = ({ symbol }: Export): ts.Symbol[] =>
    symbol.flags & ts.SymbolFlags.Module ? surface.exportsOf(symbol).flatMap(within) : [symbol];
  const exported = new Set(surface.entries.flatMap(({ exports }) => exports.flatMap(within)));
  const reached = new Set(exported);
  for (const symbol of reached) {
    for (const next of mentions(surface, symbol)) if (surface.ownerOf(next) && !isGlobal(next)) reached.add(next);
  }
  return [...reached].filter((symbol) => !exported.has(symbol)).map(({ name }) => name);
}
