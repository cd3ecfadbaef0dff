import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix } from 'node:path';
import { build } from 'vite';
import { beforeAll, describe, expect, test } from 'vitest';
import { capture } from '../host/process.js';
import { temporaryFolder, writeFiles } from '../temporary-folder.js';
import { commandFiles, root, toolScript, workspacePackages } from '../workspace.js';
import { entryPoints, installTarballs } from './consumer.js';

const packages = workspacePackages();
const entries = packages.flatMap(entryPoints);
const browserEntries = entries.filter((entry) => !/\/(mpi|cli)$/.test(entry));
const project = temporaryFolder();
let tarballs = [];

beforeAll(() => {
  tarballs = installTarballs(packages, project);
});

function node(...args) {
  const { ok, stdout, output } = capture(process.execPath, args, { cwd: project });
  expect(ok, output).toBe(true);
  return stdout.trim();
}

const evaluate = (code) => node('--input-type=module', '--eval', code);
const reexport = (specifiers) => specifiers.map((entry, i) => `export * as m${i} from '${entry}';\n`).join('');

/** Bundles a module for the browser, and notes every specifier that the bundler was asked for on the way. */
async function bundle(code) {
  writeFiles(project, { 'page.js': code });
  const requested = [];
  const [{ output }] = await build({
    root: project,
    configFile: false,
    logLevel: 'error',
    plugins: [{ name: 'requests', enforce: 'pre', resolveId: (specifier) => void requested.push(specifier) }],
    build: { write: false, lib: { entry: 'page.js', formats: ['es'], fileName: 'page' } },
  });
  return { requested, code: output.map((chunk) => chunk.code).join('') };
}

describe.each(packages)('the tarball of $folder', ({ manifest }) => {
  const files = () => tarballs.find(({ name }) => name === manifest.name).files.map(({ path }) => path);

  test("has a README, the repository's licence and its commands", () => {
    expect(files()).toEqual(expect.arrayContaining(['README.md', ...commandFiles(manifest).map(posix.normalize)]));
    const licence = (folder) => readFileSync(join(folder, 'LICENSE'), 'utf8');
    expect(licence(join(project, 'node_modules', manifest.name))).toBe(licence(root));
  });

  test('has no tests, and no output without a source', () => {
    const sourceOf = (path) => path.replace(/^dist\//, 'src/').replace(/\.(js|d\.ts)(\.map)?$/, '.ts');
    const all = files();
    expect(all.filter((path) => path.includes('.test.') || !all.includes(sourceOf(path)))).toEqual([]);
  });
});

describe('in Node', () => {
  test.each(entries)('%s imports without the optional peers, and defines no global', (entry) => {
    const report = evaluate(`
      const before = Reflect.ownKeys(globalThis);
      const exported = Object.keys(await import('${entry}'));
      const globals = Object.getOwnPropertyNames(globalThis).filter((key) => !before.includes(key));
      console.log(JSON.stringify({ exported, globals }));`);
    const { exported, globals } = JSON.parse(report);
    expect(exported).not.toEqual([]);
    expect(globals).toEqual([]);
  });

  test('an operator runs on the CPU back end when Dawn is not installed', () => {
    const printed = evaluate(`
      import { add, createContext } from '@wgops/core';
      const ctx = await createContext();
      console.log(ctx.backend, ...(await add(ctx.tensor([1, 2], [2]), ctx.tensor([10, 20], [2])).read()));`);
    expect(printed).toBe('cpu 11 22');
  });
});

test('the types resolve for a strict consumer that has no WebGPU types of its own', () => {
  const compilerOptions = { strict: true, module: 'NodeNext', lib: ['ES2022'], types: [], skipLibCheck: true };
  writeFiles(project, {
    'tsconfig.json': JSON.stringify({ compilerOptions, files: ['consumer.ts'] }),
    // With skipLibCheck, a type that does not resolve is silently `any`, and then the wrong call would compile.
    'consumer.ts': `${reexport(entries)}
      import { createContext } from '@wgops/core';
      declare const device: GPUDevice;
      await createContext({ device });
      // @ts-expect-error
      await createContext({ device: 1 });`,
  });
  expect(node(toolScript('typescript'), '--noEmit')).toBe('');
});

describe('in a browser bundle', () => {
  test('nothing asks for Dawn, koffi or a module of Node', async () => {
    const { requested } = await bundle(reexport(browserEntries));
    expect(requested).toEqual(expect.arrayContaining(browserEntries));
    expect(requested.filter((specifier) => /^(webgpu|koffi)(\/|$)/.test(specifier) || isBuiltin(specifier))).toEqual(
      [],
    );
  });

  test('unused imports cost nothing', async () => {
    const { code } = await bundle(browserEntries.map((entry) => `import '${entry}';\n`).join(''));
    expect(code.trim()).toBe('');
  });

  test('one export does not bring the rest of its package', async () => {
    const backend = 'createComputePipeline';
    expect((await bundle("export { createContext } from '@wgops/core';")).code).toContain(backend);
    expect((await bundle("export { WgopsError } from '@wgops/core';")).code).not.toContain(backend);
  });
});
