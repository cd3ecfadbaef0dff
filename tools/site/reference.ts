// The API reference: typedoc reads and checks the exports, and its templates draw them inside the site's frame.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import {
  Application,
  Comment,
  Converter,
  type DeclarationReflection,
  DefaultTheme,
  type DefaultThemeRenderContext,
  type DocumentationEntryPoint,
  JSX,
  type PageEvent,
  type Reflection,
  ReflectionKind,
  StructureRouter,
} from 'typedoc';
import ts from 'typescript';
import { sourceOptions } from '../compiler-options.js';
import { publicEntryPoints, root, workspacePackages } from '../workspace.js';
import { codeBlock } from './highlight.js';
import { Html, html } from './html.js';
import { type Guides, signElementwise, usageOf } from './operators.js';
import { linkTo, type Page, REFERENCE } from './page.js';

/** The source of each entry point, by the name that it is imported by. */
export function entryPointSources(): Map<string, string> {
  const all = workspacePackages().flatMap(publicEntryPoints);
  return new Map(all.map(({ specifier, types }) => [specifier, types.replace(/(.*)dist(.*)\.d\.ts$/, '$1src$2.ts')]));
}

/** One program for all, so that types link across packages. typedoc documents an export where it first meets it. */
function compile(sources: ReadonlyMap<string, string>): DocumentationEntryPoint[] {
  const program = ts.createProgram([...sources.values()], sourceOptions());
  const reexports = (name: string): number => Number(name.startsWith('@wgops/flashmask'));
  return [...sources]
    .toSorted(([a], [b]) => reexports(a) - reexports(b))
    .map(([displayName, path]) => ({ displayName, program, sourceFile: program.getSourceFile(path) as ts.SourceFile }));
}

/** `reference/core/kernel/Operator.html`, for that export of `@wgops/core/kernel`. */
class Router extends StructureRouter {
  protected override getIdealBaseName(reflection: Reflection): string {
    return super.getIdealBaseName(reflection).replace(/^_wgops\//, '');
  }
}

function summaryOf(model: Reflection): string {
  const comment = model.comment ?? (model.isDeclaration() ? model.signatures?.[0].comment : undefined);
  return Comment.combineDisplayParts(comment?.getShortSummary(true)).replace(/`|\{@link |\}/g, '');
}

function pageOf(event: PageEvent<Reflection>, context: DefaultThemeRenderContext, guides: Guides): Page {
  const { model, url } = event;
  const path = posix.join(posix.dirname(REFERENCE), url);
  const content = new Html(JSX.renderElement(context.reflectionTemplate(event as never)));
  if (model.isProject())
    return { path, kind: 'reference', title: 'API', body: html`<h1>API</h1>${content}`, sections: [] };

  let entryPoint = model;
  while (entryPoint.parent && !entryPoint.kindOf(ReflectionKind.Module)) entryPoint = entryPoint.parent;
  const isExport = model !== entryPoint;
  const title = isExport ? model.getFriendlyFullName().slice(entryPoint.name.length + 1) : model.name;
  const readme = linkTo(path, `packages/${entryPoint.name.split('/')[1]}/index.html`);
  const byline = isExport
    ? html`${ReflectionKind.singularString(model.kind)} of <a href="${context.urlTo(entryPoint)}">${entryPoint.name}</a>`
    : html`An entry point. <a href="${readme}">The package's README</a> introduces it.`;
  const members = model.kindOf(ReflectionKind.SomeModule) ? [] : event.pageSections.flatMap(({ headings }) => headings);
  const isOperator = model.kindOf(ReflectionKind.Function) && !path.includes('/kernel/');
  const usage = isOperator && usageOf(model as DeclarationReflection, entryPoint.name, path, context, guides);
  return {
    path,
    kind: 'reference',
    title,
    context: isExport ? entryPoint.name : undefined,
    body: html`<h1>${title}</h1><p class="byline">${byline}</p>${content}${usage}`,
    sections: [
      { level: 1, heading: title, anchor: '', text: summaryOf(model) },
      ...members.map(({ text, link }) => ({ level: 2, heading: text, anchor: link.slice(1), text: '' })),
    ],
  };
}

/** A theme that adds each page to `pages`, and leaves typedoc's own frame, icons and scripts unused. */
function collectingTheme(pages: Page[], guides: Guides): typeof DefaultTheme {
  return class extends DefaultTheme {
    override render(event: PageEvent<Reflection>): string {
      const context = this.getRenderContext(event);
      const icons = context.icons as Record<string, () => JSX.Element>;
      for (const name of Object.keys(icons)) icons[name] = () => JSX.createElement(JSX.Fragment, null);
      context.index = () => JSX.createElement(JSX.Fragment, null);
      pages.push(pageOf(event, context, guides));
      return '';
    }
  };
}

/** The reference's pages. Each warning of typedoc, such as for an export without TSDoc, is a problem. */
export async function buildReference(
  sources: Map<string, string>,
  guides: Guides,
): Promise<{ pages: Page[]; problems: string[] }> {
  const pages: Page[] = [];
  const problems = new Set<string>();
  const app = await Application.bootstrap({
    options: join(root, 'typedoc.json'),
    markdownItOptions: { highlight: (code: string, language: string) => codeBlock(code, language).source },
  });
  app.logger.warn = app.logger.error = (message: string) => void problems.add(`reference: ${message}`);
  app.renderer.defineRouter('site', Router);
  app.renderer.defineTheme('site', collectingTheme(pages, guides));
  app.options.setValue('router', 'site');
  app.options.setValue('theme', 'site');

  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, (context) => {
    const checker = context.programs[0].getTypeChecker();
    for (const model of context.project.getReflectionsByKind(ReflectionKind.Variable)) {
      const type = checker.getTypeOfSymbol(context.getSymbolFromReflection(model) as ts.Symbol);
      if (type.symbol?.name === 'ElementwiseFunction') signElementwise(model as DeclarationReflection, type, checker);
    }
  });

  const project = app.converter.convert(compile(sources));
  // typedoc checks only what the project's own package declares.
  for (const name of new Set([...sources.keys()].map((specifier) => specifier.split('/', 2).join('/')))) {
    project.packageName = name;
    app.validate(project);
  }
  const unused = mkdtempSync(join(tmpdir(), 'wgops-'));
  await app.generateDocs(project, unused).finally(() => rmSync(unused, { recursive: true }));
  return { pages, problems: [...problems] };
}
