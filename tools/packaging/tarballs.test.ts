import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix } from 'node:path';
import { gzipSync } from 'node:zlib';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import ts from 'typescript';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { findChromium } from '../host/chromium.js';
import { inCi } from '../host/process.js';
import { commandFiles, entryPoints, root, workspacePackages } from '../workspace.js';
import { openModule } from './browser.js';
import { bundle } from './bundle.js';
import { compile, installTarballs, pack, run } from './consumer.js';
import { testFirstProgram } from './first-program.js';

const packages = workspacePackages();
const entries = packages.flatMap(entryPoints).map(({ specifier }) => specifier);
const browserEntries = entries.filter((entry) => !/\/(mpi|cuda|node)\b/.test(entry));
const [store, project] = [temporaryFolder(), temporaryFolder()];
let tarballs = [];

const tarballOf = (name) => tarballs.find((tarball) => tarball.name === name);
const pathOf = (name) => join(store, tarballOf(name).filename);
const reexport = (specifiers) => specifiers.map((entry, i) => `export * as m${i} from '${entry}';\n`).join('');

beforeAll(() => {
  tarballs = pack(packages, store);
  installTarballs(
    tarballs.map(({ name }) => pathOf(name)),
    project,
  );
});

describe.each(packages)('the tarball of $folder', ({ manifest }) => {
  const installed = join(project, 'node_modules', manifest.name);
  const files = () => tarballOf(manifest.name).files.map(({ path }) => path);

  test('passes publint, suggestions included', async () => {
    const tarball = new Uint8Array(readFileSync(pathOf(manifest.name))).buffer;
    const { messages, pkg } = await publint({ pack: { tarball } });
    expect(messages.map((message) => formatMessage(message, pkg))).toEqual([]);
  });

  test("has a README, the repository's licence and its commands", () => {
    expect(files()).toEqual(expect.arrayContaining(['README.md', ...commandFiles(manifest).map(posix.normalize)]));
    const licence = (folder) => readFileSync(join(folder, 'LICENSE'), 'utf8');
    expect(licence(installed)).toBe(licence(root));
  });

  test('has nothing else but its output, and the sources that its maps lead to', () => {
    const all = files();
    const outputsOf = (source) =>
      ['.js', '.js.map', '.d.ts', '.d.ts.map'].map((ending) => source.replace(/^src(.*)\.ts$/, `dist$1${ending}`));
    const sources = all.filter((path) => /^src\/.*\.ts$/.test(path));
    const kernels = all.filter((path) => /^src\/cuda\/.*\.cuh?$/.test(path));
    expect(kernels.length > 0).toBe(manifest.name === '@wgops/flashmask');
    expect(all.sort()).toEqual(
      ['LICENSE', 'README.md', 'package.json', ...kernels, ...sources, ...sources.flatMap(outputsOf)].sort(),
    );
  });

  test('depends on just the packages that it imports', () => {
    const code = files().filter((path) => /^dist\/.*\.(js|ts)$/.test(path));
    const imported = code
      .flatMap((path) => ts.preProcessFile(readFileSync(join(installed, path), 'utf8')).importedFiles)
      .map(({ fileName }) => fileName)
      .filter((specifier) => /^[@\w]/.test(specifier) && !isBuiltin(specifier))
      .map((specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0]);
    expect(new Set(imported)).toEqual(new Set(Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })));
  });
});

describe('with only the tarballs that attention needs', () => {
  const alone = temporaryFolder();
  const needed = ['core', 'cp-balance', 'flashmask', 'mask'];

  beforeAll(() => {
    installTarballs(
      needed.map((folder) => pathOf(`@wgops/${folder}`)),
      alone,
    );
    expect(readdirSync(join(alone, 'node_modules/@wgops')).sort()).toEqual(needed);
  });

  testFirstProgram(alone);
});

test.each(entries)('%s imports in Node without the optional peers, and defines no global', (entry) => {
  const code = `
    const before = Reflect.ownKeys(globalThis);
    const exported = Object.keys(await import('${entry}'));
    const globals = Object.getOwnPropertyNames(globalThis).filter((key) => !before.includes(key));
    console.log(JSON.stringify({ exported, globals }));`;
  const { exported, globals } = JSON.parse(run(project, [process.execPath, '--input-type=module', '--eval', code]));
  expect(exported).not.toEqual([]);
  expect(globals).toEqual([]);
});

describe("every entry point's types compile", () => {
  const consumer = `${reexport(entries)}
    import { createContext } from '@wgops/core';
    declare const device: GPUDevice;
    const ctx = await createContext({ device });
    // @ts-expect-error
    await createContext({ device: 1 });
  `;

  test('in Node, without any types of WebGPU', () => {
    writeFiles(project, { 'consumer.ts': consumer });
    expect(compile(project, ['consumer.ts'], { noEmit: true, lib: ['es2022'] })).toEqual([]);
  });

  test("for a bundler, where they join the DOM's", () => {
    writeFiles(project, {
      'consumer.ts': `${consumer} ctx.device.queue.writeBuffer(ctx.zeros([1]).buffer, 0, new Int32Array(1));`,
    });
    expect(compile(project, ['consumer.ts'], { noEmit: true, module: 'preserve' })).toEqual([]);
  });
});

describe('in a browser bundle', () => {
  const isForNode = (specifier) => /^(webgpu|koffi)(\/|$)/.test(specifier) || isBuiltin(specifier);

  test('nothing asks for Dawn, koffi or a module of Node', async () => {
    const { requested } = await bundle(project, reexport(browserEntries));
    expect(requested).toEqual(expect.arrayContaining(browserEntries));
    expect(requested.filter(isForNode)).toEqual([]);
  });

  test('unused imports cost nothing', async () => {
    const { code } = await bundle(project, browserEntries.map((entry) => `import '${entry}';\n`).join(''));
    expect(code.trim()).toBe('');
  });

  test('one export does not bring the rest of its package', async () => {
    const backend = 'createComputePipeline';
    expect((await bundle(project, "export { createContext } from '@wgops/core';")).code).toContain(backend);
    expect((await bundle(project, "export { WgopsError } from '@wgops/core';")).code).not.toContain(backend);
  });

  test.runIf(inCi || findChromium())('safetensors go to a Blob and back in Chromium', async () => {
    const source = `
      import { createContext } from '@wgops/core';
      import { readSafetensors, writeSafetensors } from '@wgops/safetensors';

      export async function run() {
        const ctx = await createContext();
        const blob = await new Response(writeSafetensors({ x: ctx.tensor([1, -2, 3], [3], 'bf16') })).blob();
        const { x } = await (await readSafetensors(blob)).loadAll(ctx);
        return [ctx.backend, x.dtype, ...(await x.read())];
      }`;
    const page = await openModule((await bundle(project, source)).code);
    onTestFinished(page.close);
    expect(await page.call('run')).toEqual(['webgpu', 'bf16', 1, -2, 3]);
  });

  describe('a page that uses only lerp, with the context that it needs', () => {
    const source = `
      import { createContext } from '@wgops/core';
      import { lerp } from '@wgops/elementwise';
      import { flashmaskAttention } from '@wgops/flashmask';

      export async function run() {
        const ctx = await createContext();
        return [ctx.backend, ...(await lerp(ctx.tensor([0, 10], [2]), ctx.tensor([4, 30], [2]), 0.25).read())];
      }`;

    test('holds no attention, no Dawn and no other operator of its package', async () => {
      const { modules } = await bundle(project, source);
      expect(modules).toContainEqual(expect.stringContaining('elementwise/dist/operators/lerp.js'));
      expect(modules.filter((path) => !/(@wgops\/(core|elementwise)\/dist\/.*|\/page)\.js$/.test(path))).toEqual([]);
      expect(modules.filter((path) => /\/(dawn|activations|pow|adamw|rotary)\.js$/.test(path))).toEqual([]);
    });

    test('is under 25 KB gzipped', async () => {
      expect(gzipSync((await bundle(project, source)).code).length).toBeLessThan(25_000);
    });

    test.runIf(inCi || findChromium())('runs on WebGPU in Chromium', async () => {
      const page = await openModule((await bundle(project, source)).code);
      onTestFinished(page.close);
      expect(await page.call('run')).toEqual(['webgpu', 1, 15]);
    });
  });
});
