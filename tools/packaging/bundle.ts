import { writeFiles } from '@wgops/testing/vitest';
import { build, type Plugin, type Rolldown } from 'vite';

/** A page's script, as Vite builds it for production. */
export interface Bundle {
  readonly code: string;
  /** The paths of the modules that it has code from. */
  readonly modules: readonly string[];
  /** Every specifier that the bundler was asked for on the way. */
  readonly requested: readonly string[];
}

/** Bundles a module of a project for the browser, and keeps its exports. */
export async function bundle(project: string, source: string): Promise<Bundle> {
  writeFiles(project, { 'page.js': source });
  const requested: string[] = [];
  const spy: Plugin = { name: 'spy', enforce: 'pre', resolveId: (specifier) => void requested.push(specifier) };
  const { output } = (await build({
    root: project,
    configFile: false,
    logLevel: 'error',
    plugins: [spy],
    build: { write: false, rolldownOptions: { input: 'page.js', preserveEntrySignatures: 'strict' } },
  })) as Rolldown.RolldownOutput;
  const chunks = output.filter((each) => each.type === 'chunk');
  const modules = chunks.flatMap((chunk) => Object.entries(chunk.modules));
  return {
    code: chunks.map(({ code }) => code).join(''),
    modules: modules.filter(([, { renderedLength }]) => renderedLength > 0).map(([path]) => path),
    requested,
  };
}
