// What the compiler makes of a declaration, as lines to compare. Spelling drops out: layout, comments, the order of
// members, and whether a member is inherited. Names of parameters stay, since errors and docs use them.
import ts from 'typescript';
import { isPrivate, type Surface } from '../api/surface.js';

const FORMAT = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.UseAliasDefinedOutsideCurrentScope;
const printer = ts.createPrinter({ removeComments: true });

type Named = ts.InterfaceDeclaration | ts.ClassDeclaration | ts.TypeAliasDeclaration;

function typeText({ checker }: Surface, type: ts.Type, flags: ts.TypeFormatFlags = FORMAT): string {
  return checker.typeToString(type, undefined, flags);
}

/** Overloads are numbered, because the first that fits is the one that a call gets. */
function signatureLines({ checker }: Surface, name: string, signatures: readonly ts.Signature[]): string[] {
  return signatures.map((signature, index) => {
    const overload = signatures.length > 1 ? ` // overload ${index + 1}` : '';
    return `${name}${checker.signatureToString(signature, undefined, FORMAT)}${overload}`;
  });
}

function memberLines(surface: Surface, member: ts.Symbol, prefix: string): string[] {
  const [declaration] = member.declarations ?? [];
  if (declaration === undefined || isPrivate(declaration)) return [];
  const modifiers = ts.getCombinedModifierFlags(declaration);
  const start = modifiers & ts.ModifierFlags.Protected ? `protected ${prefix}` : prefix;
  const type = surface.checker.getTypeOfSymbol(member);
  const optional = member.flags & ts.SymbolFlags.Optional ? '?' : '';
  const name = `${surface.checker.symbolToString(member)}${optional}`;
  if (member.flags & ts.SymbolFlags.Method) {
    return signatureLines(surface, start + name, type.getNonNullableType().getCallSignatures());
  }
  const isGetter = (member.flags & ts.SymbolFlags.Accessor) === ts.SymbolFlags.GetAccessor;
  const readonly = isGetter || modifiers & ts.ModifierFlags.Readonly ? 'readonly ' : '';
  return [`${start}${readonly}${name}: ${typeText(surface, type)}`];
}

function objectLines(surface: Surface, type: ts.Type, prefix = ''): string[] {
  const constructors = type
    .getConstructSignatures()
    .filter(({ declaration }) => declaration && !isPrivate(declaration));
  const indexes = surface.checker.getIndexInfosOfType(type);
  return [
    ...signatureLines(surface, 'new ', constructors),
    ...signatureLines(surface, '', type.getCallSignatures()),
    ...indexes.map((index) => `[key: ${typeText(surface, index.keyType)}]: ${typeText(surface, index.type)}`),
    ...type.getProperties().flatMap((member) => memberLines(surface, member, prefix)),
  ];
}

function heading(keyword: string, symbol: ts.Symbol): string {
  const declaration = symbol.declarations?.[0] as Named;
  const file = declaration.getSourceFile();
  const parameters = declaration.typeParameters?.map((each) => printer.printNode(ts.EmitHint.Unspecified, each, file));
  return `${keyword}${parameters ? `<${parameters.join(', ')}>` : ''}`;
}

/** One line for each signature and member of a declaration. Two declarations agree if they have the same lines. */
export function outline(surface: Surface, symbol: ts.Symbol): string[] {
  const { checker } = surface;
  if (symbol.flags & ts.SymbolFlags.Module) {
    return surface
      .exportsOf(symbol)
      .flatMap((member) => outline(surface, member.symbol).map((line) => `${member.name}: ${line}`));
  }
  if (symbol.flags & ts.SymbolFlags.Function) {
    return signatureLines(surface, 'function', checker.getTypeOfSymbol(symbol).getCallSignatures());
  }
  if (symbol.flags & ts.SymbolFlags.Variable) return [`const: ${typeText(surface, checker.getTypeOfSymbol(symbol))}`];

  const type = checker.getDeclaredTypeOfSymbol(symbol);
  if (symbol.flags & ts.SymbolFlags.TypeAlias) {
    return [`${heading('type', symbol)} = ${typeText(surface, type, FORMAT | ts.TypeFormatFlags.InTypeAlias)}`];
  }
  if (!(symbol.flags & ts.SymbolFlags.Class)) return [heading('interface', symbol), ...objectLines(surface, type)];
  const statics = objectLines(surface, checker.getTypeOfSymbol(symbol), 'static ');
  return [heading('class', symbol), ...statics, ...objectLines(surface, type)];
}
