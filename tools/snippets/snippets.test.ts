import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as core from '@wgops/core';
import { temporaryFolder } from '@wgops/testing/vitest';
import { afterAll, describe, expect, test } from 'vitest';
import { buildMock } from '../../packages/cuda/test/mock/index.js';
import { capture } from '../host/process.js';
import { manualFiles } from '../site/contents.js';
import { programOf } from '../site/playground/program.js';
import { root, toolScript } from '../workspace.js';
import { checkSnippets } from './compile.js';
import { readExamples } from './examples.js';
import { extractSnippets, manualSnippets } from './extract.js';
import { GIVENS } from './givens.js';
import { runSnippet } from './run.js';

const blocks = manualSnippets();
const examples = await readExamples();
const inLanguage = (wanted) => blocks.filter(({ language }) => language === wanted);
const named = (snippets) => snippets.map((snippet) => [`${snippet.file}:${snippet.line}`, snippet]);

// Snippets for CUDA run on a mock of its libraries.
Object.assign(process.env, buildMock(temporaryFolder()).env);

// A device with the default limits, as a page has. A software driver compiles its kernels much sooner than matrix ones.
const device = await (await navigator.gpu.requestAdapter()).requestDevice();
const gpu = await core.createContext({ device });
// Contexts last until the end, since Dawn reuses a pipeline only while it is alive.
const disposers = [() => device.destroy(), () => gpu.dispose()];
afterAll(() => disposers.reverse().forEach((dispose) => void dispose()));

/** Runs a snippet where `createContext()` means `createContext(defaults)`. A fault that it left behind rejects. */
async function run(snippet, defaults = { backend: 'cpu' }, givens = undefined) {
  const contexts = [];
  async function createContext(options) {
    const context = await core.createContext(options ?? defaults);
    contexts.push(context);
    disposers.push(context.dispose.bind(context));
    return Object.assign(context, { dispose() {} });
  }
  const load = (specifier) => {
    if (specifier === '@wgops/core') return { ...core, createContext };
    return import(specifier.startsWith('.') ? join(root, dirname(snippet.file), specifier) : specifier);
  };
  const problems = await runSnippet(snippet, { load, givens });
  for (const context of [gpu, ...contexts]) await context.sync();
  return problems;
}

describe('the code of the docs, the READMEs and the guides of the RFCs', () => {
  test('is in a language that is tested below, or is data', () => {
    const others = blocks.filter(({ language }) => !['ts', 'sh', 'console', 'text', 'json'].includes(language));
    // CI has no Python.
    expect(others.map(({ file, language }) => `${file}: ${language}`)).toEqual(['docs/balancing.md: python']);
  });

  test("compiles, and so do the functions' examples and the playground's program", () => {
    const code = programOf('masks.full(8)', { ranks: '2', solver: 'snake', heads: '1', size: '32', dtype: 'bf16' });
    expect(inLanguage('ts').length).toBeGreaterThan(40);
    expect(examples.length).toBeGreaterThan(80);
    expect(checkSnippets([...inLanguage('ts'), ...examples, { file: 'playground', line: 0, code }])).toEqual([]);
  });

  // The conformance cases hold the other back ends to the CPU's answers.
  test.each(named(examples))('the example at %s runs, and gives what it states', async (_, example) => {
    expect(await run(example)).toEqual([]);
  });

  test.each(named(inLanguage('ts')))('%s runs, and gives what it states', async (_, snippet) => {
    const givens = /^declare /m.test(snippet.code) ? await GIVENS[snippet.section](gpu) : undefined;
    expect(await run(snippet, { device }, givens)).toEqual([]);
    if (!givens && !/ctx\.device|webgpu'|openCuda/.test(snippet.code)) expect(await run(snippet)).toEqual([]);
  });

  test.each(named(inLanguage('console')))('%s prints what it shows', (_, { code }) => {
    const [, args, printed] = /^\$ npx cp-balance (.*)\n([\s\S]*)/.exec(code);
    const command = [toolScript('tsx'), 'packages/cp-balance/src/cli/main.ts', ...args.split(' ')];
    expect(capture(process.execPath, command, { cwd: root }).output).toBe(printed);
  });

  // Running these would install from the registry, or repeat the tests of each command.
  test('names only scripts, files and packages that exist, where it is for a shell', () => {
    const { scripts, dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
    const commands = inLanguage('sh').map(({ code }) => code);
    const missing = (pattern, exists) => (commands.join('').match(pattern) ?? ['no match']).filter((x) => !exists(x));
    expect(missing(/(?<=npm run )\S+/g, (script) => script in scripts)).toEqual([]);
    expect(missing(/@wgops\/\S+/g, (name) => name in dependencies)).toEqual([]);
    expect(missing(/\S+\/\S+\.ts\b/g, (file) => existsSync(join(root, file)))).toEqual([]);
  });
});

describe('the README', () => {
  const readme = readFileSync(join(root, 'README.md'), 'utf8');

  test('has the headline, and which back end to use where, on its first screen', () => {
    expect(readme.split('\n', 30).join('\n')).toMatch(/<!-- \/headline -->.*\| an NVIDIA GPU.*\| no GPU/s);
  });

  test('goes on to a ten-line example and the commands', () => {
    const [example, commands] = blocks.filter(({ file }) => file === 'README.md');
    expect(example.code.trimEnd().split('\n')).toHaveLength(10);
    expect(commands.code.match(/^npm( run)? \w+/gm)).toEqual(['npm start', 'npm run finetune', 'npm test']);
  });

  test('ends with tables of every package and page', () => {
    expect(readme.match(/(?<=^## ).*/gm)).toEqual(['A first look', 'Packages', 'Docs']);
    const pages = manualFiles(root).filter((file) => !/^(README|rfcs\/\d)/.test(file));
    expect(readme.match(/(?<=^\| \[.*?\]\()[^)#]+(?=\) \|)/gm).sort()).toEqual(pages.sort());
  });
});

describe('the checker', () => {
  const page = (...lines) => extractSnippets('docs/page.md', lines.join('\r\n'));

  test('compiles each snippet alone, against the real types, and reports at its line', () => {
    const first = ['```ts', "import { masks } from '@wgops/mask';", 'masks.noSuchFamily();', '```'];
    expect(checkSnippets(page(...first, '- item', '  ```ts', '  masks.full(1);', '  ```'))).toEqual([
      expect.stringMatching(/^docs\/page.md:3: .*noSuchFamily/),
      expect.stringMatching(/^docs\/page.md:7: Cannot find name 'masks'/),
    ]);
  });

  test('holds a snippet to the results that it states', async () => {
    const [snippet] = page(
      '```ts',
      'console.log(Float32Array.of(1 / 3), { a: true }); // [0.333], { a: true }: right',
      'console.log(1 / 3); // 0.334',
      '2.4; // 2',
      '[1, 2]; // [1]',
      'if (Math.PI < 3) Math.PI; // 3.14',
      "console.log('a'); // only words",
      '```',
      '```text',
      'b',
      '```',
    );
    expect(await run(snippet)).toEqual([
      'docs/page.md:3: gives 0.3333333333333333, not 0.334',
      'docs/page.md:4: gives 2.4, not 2',
      'docs/page.md:5: gives [ 1, 2 ], not [ 1 ]',
      'docs/page.md:6: states a result, but never ran',
      'docs/page.md:1: prints\na\n',
    ]);
    await expect(run(page('```ts', '1; // [1], twice', '```')[0])).rejects.toThrow('cannot read the stated result');
  });

  test('fails on a fault that the snippet never waited for', async () => {
    const [snippet] = page(
      '```ts',
      "import { createContext } from '@wgops/core';",
      "import { gather } from '@wgops/indexing';",
      'const ctx = await createContext();',
      "gather(ctx.zeros([1]), ctx.tensor([5], [1], 'i32'));",
      'ctx.dispose();',
      '```',
    );
    await expect(run(snippet)).rejects.toThrow('out of range');
  });
});
