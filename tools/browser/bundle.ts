import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { CASE_FILES } from '../conformance/case-files.js';
import { checkBuilt, root, workspacePackages } from '../workspace.js';

/** A package's own cases import it by path. This sends them to the same built files that its name leads to. */
const builtFiles: Plugin = {
  name: 'built files',
  setup(bundler): void {
    bundler.onResolve({ filter: /^\.\.\/src\// }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path.replace('/src/', '/dist/')),
    }));
  },
};

/** A page cannot list folders. */
const caseFiles: Plugin = {
  name: 'case files',
  setup(bundler): void {
    bundler.onLoad({ filter: /case-files\.ts$/ }, () => ({
      contents: `export const CASE_FILES = ${JSON.stringify(CASE_FILES)};`,
    }));
  },
};

/** A script as one module, with every conformance case and the built packages. Throws if any of their sources got in. */
export async function bundleCases(script: URL): Promise<string> {
  checkBuilt(workspacePackages());
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [fileURLToPath(script)],
    bundle: true,
    format: 'esm',
    write: false,
    metafile: true,
    // Without tsconfig.json's paths, the packages' names lead to their built files, as they do for a user.
    tsconfigRaw: {},
    plugins: [builtFiles, caseFiles],
  });
  const source = Object.keys(metafile.inputs).find((path) => /^packages\/(?!testing\/)[^/]+\/src\//.test(path));
  if (source) throw new Error(`the script must use the built packages, but it imports ${source}`);
  return outputFiles[0].text;
}
