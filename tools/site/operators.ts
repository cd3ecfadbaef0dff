// What an operator's page has beyond typedoc's: a plain signature, its options and result, an example and its guide.
import * as td from 'typedoc';
import type ts from 'typescript';
import type { Snippet } from '../snippets/extract.js';
import { codeBlock } from './highlight.js';
import { Html, html } from './html.js';
import { linkTo, type Page, type Section } from './page.js';

const ELEMENTWISE_RESULT =
  'A tensor of the shape that the operands broadcast to. In a formula of `defineElementwise`, an expression.';

/** Makes a function of an `ElementwiseFunction`, whose five overloads are computed types that only a compiler can read. */
export function signElementwise(model: td.DeclarationReflection, type: ts.Type, checker: ts.TypeChecker): void {
  const listed = (list: ts.Type): readonly ts.Type[] => checker.getTypeArguments(list as ts.TypeReference);
  const word = (literal: ts.Type): string => (literal as ts.StringLiteralType).value;
  const named = (name: string, ...typeArguments: td.SomeType[]): td.SomeType => {
    const target = model.project.getChildByName(['@wgops/core', name]) as td.Reflection;
    return Object.assign(td.ReferenceType.createResolvedReference(name, target, model.project), { typeArguments });
  };
  const dtypeOf = (names: string[]): td.SomeType =>
    new td.IntrinsicType(names.map((name) => (name === 'shared' ? 'D' : `"${name}"`)).join(' | '));

  const [inputs, formula, shared] = listed(type);
  const signature = new td.SignatureReflection(model.name, td.ReflectionKind.CallSignature, model);
  const parameter = (name: string, type: td.SomeType): td.ParameterReflection =>
    Object.assign(new td.ParameterReflection(name, td.ReflectionKind.Parameter, signature), { type });
  const operands = listed(inputs).map((input) => {
    if (input.isStringLiteral()) return { name: input.value, dtypes: ['shared'] };
    const [name, dtypes] = input.getProperties().map((property) => checker.getTypeOfSymbol(property));
    return { name: word(name), dtypes: listed(dtypes).map(word) };
  });
  signature.type = named(
    'Tensor',
    dtypeOf(
      listed(formula)
        .map(word)
        .map((kind) => (kind === 'bool' ? kind : 'shared')),
    ),
  );
  signature.parameters = operands.map(({ name, dtypes }) => {
    const tensor = named('Tensor', dtypeOf(dtypes));
    const isAlone = operands.length === 1 || dtypes[0] === 'bool';
    return parameter(name, isAlone ? tensor : new td.UnionType([tensor, new td.IntrinsicType('number')]));
  });
  signature.parameters.push(parameter('options', named('OutOptions', signature.type)));
  signature.parameters[operands.length].setFlag(td.ReflectionFlag.Optional);
  if (operands.some(({ dtypes }) => dtypes.includes('shared'))) {
    signature.typeParameters = [new td.TypeParameterReflection('D', signature, undefined)];
    signature.typeParameters[0].type = dtypeOf((shared as ts.UnionType).types.map(word));
  }
  signature.comment = model.comment;
  signature.comment?.blockTags.push(new td.CommentTag('@returns', [{ kind: 'text', text: ELEMENTWISE_RESULT }]));
  Object.assign(model, {
    kind: td.ReflectionKind.Function,
    signatures: [signature],
    type: undefined,
    comment: undefined,
  });
}

/** The properties of a plain record. A class, or an interface with methods, has a page of its own to read. */
function propertiesOf(type: td.SomeType | undefined): td.DeclarationReflection[] {
  if (type?.type === 'intersection' || type?.type === 'union') return type.types.flatMap(propertiesOf);
  if (type?.type === 'reference' && /^(Promise|NoInfer)$/.test(type.name)) return propertiesOf(type.typeArguments?.[0]);
  const model = type?.type === 'reflection' ? type.declaration : (type as td.ReferenceType | undefined)?.reflection;
  if (!model?.isDeclaration() || model.kindOf(td.ReflectionKind.Class)) return [];
  const members = model.children ?? propertiesOf(model.type);
  return members.every((member) => member.kindOf(td.ReflectionKind.Property)) ? members : [];
}

/** Each record that a function takes or gives, property by property, over all its overloads. */
function records({ signatures = [] }: td.DeclarationReflection, context: td.DefaultThemeRenderContext): Html[] {
  const render = (element: td.JSX.Element | undefined): Html => new Html(td.JSX.renderElement(element));
  const parts = signatures.flatMap(({ parameters = [], type }) => [...parameters, { name: 'result', type }]);
  return [...new Set(parts.map(({ name }) => name))].map((heading) => {
    const forms = parts.filter(({ name }) => name === heading).map(({ type }) => propertiesOf(type));
    const rows = [...new Set(forms.flat().map(({ name }) => name))].map((name) => {
      const namesakes = forms.flat().filter((property) => property.name === name);
      const property = namesakes.find(({ comment }) => comment) ?? namesakes[0];
      const isAlways = forms.every((form) => form.some((each) => each.name === name && !each.flags.isOptional));
      // What `T` stands for is in the signature.
      const type = String(property.type) !== 'T' && html`: ${render(context.type(property.type))}`;
      return html`<dt><code>${name}${!isAlways && '?'}</code>${type}</dt><dd>${render(context.commentSummary(property))}</dd>`;
    });
    const title = heading[0].toUpperCase() + heading.slice(1);
    return html`${rows.length > 0 && html`<h2>${title}</h2><dl class="tsd-member-summaries">${rows}</dl>`}`;
  });
}

/** The pages of the manual, and all the code that the tests run. */
export interface Guides {
  readonly pages: readonly Page[];
  readonly snippets: readonly Snippet[];
}

/** A function's `@example`, or else the shortest program of the manual that imports it. */
function exampleOf(name: string, specifier: string, { snippets }: Guides): Snippet | undefined {
  const imports = RegExp(`^import {[^}]*\\b(${name}|masks)\\b[^}]*} from '${specifier}'.*\\b${name}[(<]`, 'ms');
  const cost = ({ file, section, code }: Snippet): number =>
    file.endsWith('.md') ? code.length * (/^declare /m.test(code) ? 4 : 1) : section === name ? 0 : 1e6;
  return snippets.filter(({ code }) => imports.test(code)).sort((a, b) => cost(a) - cost(b))[0];
}

/** The section that a function heads, or has a row in; else one that names it, or whose code calls it. */
function guideOf(name: string, specifier: string, { pages }: Guides): [Page, Section] | undefined {
  const readme = `packages/${specifier.split('/')[1]}/index.html`;
  const places = (isWanted: (path: string) => boolean): [Page, Section][] =>
    pages.flatMap((page) => (isWanted(page.path) ? page.sections.map((each): [Page, Section] => [page, each]) : []));
  const own = places((path) => path === readme);
  const guides = places((path) => /^docs\/(?!support|performance|limits|migrating|glossary)/.test(path));
  const all = [...own.slice(1), ...guides, ...own].filter(([, { heading }]) => heading !== 'Limits');
  const span = `\`(await |masks\\.)?${name}\\b`;
  const signs = [`^${span}`, `\n\\| .*${span}`, span, `[^\\w.]${name}\\(`].map((sign) => RegExp(sign));
  return signs.flatMap((sign) => all.filter(([, { source = '' }]) => sign.test(source)))[0];
}

/** The rest of the page at `path`, of an entry point's function. What it lacks is a warning. */
export function usageOf(
  model: td.DeclarationReflection,
  specifier: string,
  path: string,
  context: td.DefaultThemeRenderContext,
  guides: Guides,
): Html {
  const lacks = (what: string): void => context.theme.application.logger.warn(`${model.getFullName()} has no ${what}`);
  const example = exampleOf(model.name, specifier, guides);
  const [page, section] = guideOf(model.name, specifier, guides) ?? [];
  if (!example) lacks('@example, and no program of the manual imports it');
  if (!page) lacks("mention in its package's README or in a guide");
  const label = [...new Set([page?.title, section?.heading])].join(': ');
  const link =
    page && html`<a href="${linkTo(path, page.path)}${section?.anchor && `#${section.anchor}`}">${label}</a>`;
  return html`${records(model, context)}<h2>Example</h2>${codeBlock(example?.code ?? '', 'ts')}<h2>Guide</h2><p>${link}</p>`;
}
