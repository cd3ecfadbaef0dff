// Builds the site as `npm run docs` does, and visits it in headless Chromium.
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as core from '@wgops/core';
import * as flashmask from '@wgops/flashmask';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { findChromium } from '../host/chromium.js';
import { capture, inCi } from '../host/process.js';
import { launchChromium } from '../packaging/browser.js';
import { runSnippet } from '../snippets/run.js';
import { root, toolScript } from '../workspace.js';
import { contentsOf, manualFiles } from './contents.js';
import { sitePath } from './manual.js';
import { FAMILIES } from './playground/families.js';
import { entryPointSources } from './reference.js';

const folder = join(root, 'dist/docs');
const read = (path) => readFileSync(join(folder, path), 'utf8');

let build: ReturnType<typeof capture>;
beforeAll(() => {
  build = capture(process.execPath, [toolScript('tsx'), 'tools/site/main.ts'], { cwd: root });
}, 300_000);

test('the site builds with no broken link and no undocumented export', () => {
  expect(build.ok, build.output).toBe(true);
});

test('one navigation leads to each guide, the table of support, the RFCs, the reference and the playground', () => {
  const menuOf = (path) => {
    const menu = /<nav id="site-menu".*?<\/nav>/s.exec(read(path))[0];
    return [...menu.matchAll(/href="(.*?)"/g)].map(([, url]) => join(path, '..', url));
  };
  const guides = ['getting-started', 'masks', 'gradients-and-memory', 'context-parallel', 'interop', 'migrating'];
  const others = ['extending', 'architecture', 'limits', 'performance', 'support'];
  const pages = [...guides, ...others].map((name) => `docs/${name}.html`);
  const menu = menuOf('index.html');
  expect(menu).toEqual(
    expect.arrayContaining([...pages, 'rfcs/index.html', 'reference/index.html', 'playground.html']),
  );
  expect(menuOf('playground.html')).toEqual(menu);

  const entryPoints = [...entryPointSources().keys()].map((name) => `${name.replace('@wgops', 'reference')}.html`);
  expect(menuOf('reference/core/vjp.html').sort()).toEqual([...menu, ...entryPoints].sort());
  const rfcs = readdirSync(join(root, 'rfcs')).filter((name) => /^(?!0000)\d/.test(name));
  expect(menuOf('rfcs/0001-core.html').sort()).toEqual(
    [...menu, ...rfcs.map((name) => sitePath(`rfcs/${name}`))].sort(),
  );
});

test("the reference links one package's signatures to another's types", () => {
  expect(read('reference/flashmask/flashmaskAttention.html')).toContain('href="../core/Tensor.html"');
});

test('a page in a folder of docs is in the navigation, after the page that it belongs to', () => {
  const names = ['performance/tables', 'finetuning', 'performance', 'balancing', 'training'];
  const { Guides, Reference } = contentsOf(names.map((name) => ({ title: name, path: `docs/${name}.html` })));
  expect([...Guides, ...Reference].map(({ label }) => label).join(' ')).toBe(
    'training finetuning balancing API performance performance/tables',
  );
});

// A developer may have no Chromium, and then `npm test` says that the browser was left out. CI may not.
describe.runIf(inCi || findChromium())('in a browser', () => {
  const BASE = '/any/base/';
  const TYPES = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript', '.svg': 'image/svg+xml' };
  const server = createServer(({ url }, response) => {
    const path = join(folder, decodeURI(url).slice(BASE.length));
    if (!url.startsWith(BASE) || !existsSync(path)) return void response.writeHead(404).end();
    response.writeHead(200, { 'content-type': TYPES[extname(path)] }).end(readFileSync(path));
  });
  let served: string;
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    served = `http://127.0.0.1:${server.address().port}${BASE}`;
  });
  afterAll(() => void server.close());

  let page: Page;
  const mishaps = [];
  afterEach(() => expect(mishaps.splice(0)).toEqual([]));

  /** Gives the suite's tests one tab, in which an error, a missing file or a request to elsewhere fails the test. */
  function openTab(options) {
    let browser: Browser;
    beforeAll(async () => {
      browser = await launchChromium(options);
      page = await browser.newPage({ permissions: ['clipboard-read', 'clipboard-write'] });
      page.setDefaultTimeout(110_000);
      page.on('pageerror', (error) => mishaps.push(error.message));
      page.on('response', (response) => response.ok() || mishaps.push(`missing: ${response.url()}`));
      page.on('request', (request) => {
        if (![served, 'file:', 'blob:'].some((start) => request.url().startsWith(start))) mishaps.push(request.url());
      });
    });
    afterAll(() => browser?.close());
  }

  const asFile = (path) => pathToFileURL(join(folder, path)).href;
  const eventually = (read) => expect.poll(read, { timeout: 30_000 });
  const text = (selector) => page.locator(selector).innerText();
  const texts = (selector) => page.locator(selector).allInnerTexts();
  const overflow = () => page.evaluate('document.documentElement.scrollWidth - innerWidth');

  /** The opacity, in percent, at the middle of each tile of the picture. */
  const drawnTiles = (side) =>
    page.locator('#picture').evaluate((canvas, side) => {
      const middles = Array.from({ length: side }, (_, tile) => Math.floor(((tile + 0.5) * canvas.width) / side));
      const alphaAt = (x, y) => canvas.getContext('2d').getImageData(x, y, 1, 1).data[3];
      return middles.map((y) => middles.map((x) => Math.round(alphaAt(x, y) / 2.55)));
    }, side);

  describe('without WebGPU', () => {
    openTab({ webgpu: false });

    test('the playground says so, and still draws the tiles and the balance of what is typed', async () => {
      await page.goto(`${served}playground.html`);
      await page.getByText('so attention cannot run here').waitFor();
      expect(await page.getByRole('button', { name: 'Run' }).isDisabled()).toBe(true);

      await page.getByLabel('Document lengths').fill('384, 128');
      await page.getByLabel('Ranks').selectOption('2');
      expect(await texts('.legend li')).toEqual(['3 unmasked', '4 masked', '9 skipped']);
      expect(await text('.headline')).toMatch(/^56.3% .* 512 tokens/);
      expect(await drawnTiles(4)).toEqual([
        [45, 7, 7, 7],
        [100, 45, 7, 7],
        [100, 100, 45, 7],
        [7, 7, 7, 45],
      ]);

      // Causal chunks of 1, 2, 3 and 4 tiles: in halves, and then at best.
      await page.getByLabel('Document lengths').fill('512');
      expect(await texts('.loads span')).toEqual(['3', '7', '5', '5']);
      expect(await texts('figcaption b')).toEqual(['1.40×', '1.00×']);
      expect(await text('#panels')).toContain('1.00× is ideal');
    });

    test('the arrow keys go through the families, each with a picture of its own', async () => {
      await page.goto(`${served}playground.html`);
      await page.getByRole('radio', { name: 'Full' }).check();
      const pictures = new Set();
      for (const name of Object.keys(FAMILIES)) {
        expect(await text('#code')).toContain(`masks.${name}(`);
        pictures.add(String(await drawnTiles(32)));
        await page.keyboard.press('ArrowRight');
      }
      expect(pictures.size).toBe(15);
    });

    test('bad input gets a message, stays text, and loses nothing', async () => {
      await page.goto(`${served}playground.html`);
      const before = await drawnTiles(32);
      const field = page.getByLabel('Document lengths');
      await field.fill('5, <i>x</i>');
      expect(await text('#problem')).toBe('Document lengths: “<i>x</i>” is not a whole number from 1 to 131,072.');
      expect(await field.getAttribute('aria-invalid')).toBe('true');
      expect(await drawnTiles(32)).toEqual(before);

      await page.getByRole('radio', { name: 'Full' }).check();
      expect(await text('#problem')).toBe('');
      await page.getByRole('radio', { name: 'Causal documents' }).check();
      expect(await field.inputValue()).toBe('5, <i>x</i>');
    });

    test('the playground keeps its state in a reload, a link and a return, also as a file', async () => {
      await page.goto(asFile('playground.html'));
      await page.getByRole('radio', { name: 'Sliding window' }).check();
      await page.getByLabel('Tokens').fill('8,192');
      await page.getByLabel('Ranks').selectOption('4');
      await page.getByLabel('Dtype').selectOption('bf16');
      const link = page.url();
      const comebacks = [
        () => page.reload(),
        () =>
          page
            .getByRole('link', { name: 'family of masks' })
            .click()
            .then(() => page.goBack()),
        () => page.goto(link.replace(/#.*/, '#family=full&ranks=2')).then(() => page.goto(link)),
        () => page.goto(link.replace(`${asFile('')}/`, served).replace('solver=', 'solver=no')),
      ];
      for (const comeBack of comebacks) {
        await comeBack();
        await eventually(() => text('#code')).toMatch(
          /slidingWindow\(8192, 768\).*ranks: 4, solver: 'refined'.*'bf16'/s,
        );
        expect(await text('#families label:has(:checked)')).toBe('Sliding window');
        await page.getByLabel('Window', { exact: true }).fill('100');
        expect(await text('#code')).toContain('slidingWindow(8192, 100)');
        await page.getByLabel('Window', { exact: true }).fill('768');
      }
    });

    test('the playground shows how it read a list, and asks where there are two meanings', async () => {
      await page.goto(`${served}playground.html`);
      for (const [typed, said] of Object.entries({
        '1 024': 'Document lengths: read as “1024”.',
        '512,512 1.5k': 'Document lengths: read as “512, 512, 1536”.',
        '2,100': 'Document lengths: This has two meanings. Write “2, 100” or “2100”.',
        '2, 100': '',
      })) {
        await page.getByLabel('Document lengths').fill(typed);
        expect(await text('#feedback')).toBe(said);
      }
    });

    test("the keyboard copies the playground's program, which repeats its plan and its run", async () => {
      await page.goto(`${served}playground.html#document-lengths=5,+9&ranks=3&heads=2&size=32&dtype=bf16`);
      await page.getByLabel('Dtype').focus();
      await page.keyboard.press('Tab');
      await page.keyboard.press('Enter');
      await page.getByRole('button', { name: 'Copied' }).waitFor();
      const code = await page.evaluate('navigator.clipboard.readText()');

      const [calls, lines] = [new Set(), []];
      const modules = {
        '@wgops/core': { createContext: () => core.createContext({ backend: 'cpu' }) },
        '@wgops/flashmask': {
          ...flashmask,
          flashmaskBackward(tensors, options) {
            calls.add(`${tensors.q.dtype} ${tensors.q.shape} ${options.mask.countVisible()}`);
            return flashmask.flashmaskBackward(tensors, options);
          },
        },
      };
      const givens = { log: (line) => lines.push(line) };
      const load = async (specifier) => modules[specifier] ?? import(specifier);
      await runSnippet({ file: 'playground', line: 0, code: code.replaceAll('console.log', 'log') }, { load, givens });
      expect([...calls]).toEqual([`bf16 1,14,2,32 ${15 + 45}`]);
      expect(lines.join('\n')).toMatch(
        RegExp(`${await text('#plan b')}.*\nForward: [\\d.]+ ms\nBackward: [\\d.]+ ms$`),
      );
    });

    test('a block of the manual is copied from a file too, or selected where there is no clipboard', async () => {
      await page.goto(asFile('docs/getting-started.html'));
      const [block, button] = ['pre', '.code button'].map((selector) => page.locator(selector).first());
      await button.press('Enter');
      await page.getByRole('button', { name: 'Copied' }).waitFor();
      expect(await page.evaluate('navigator.clipboard.readText()')).toBe(await block.textContent());
      await page.evaluate('delete Navigator.prototype.clipboard');
      await button.press('Enter');
      expect((await page.evaluate('String(getSelection())')).trim()).toBe((await block.textContent()).trim());
    });

    test("an operator's page has its call, its options and result, an example and its guide", async () => {
      await page.goto(`${served}reference/elementwise.html`);
      expect(await texts('main h2')).not.toContain('Variables');
      await page.getByRole('link', { name: 'lerp', exact: true }).click();
      expect((await text('.tsd-signature')).replace(/\s/g, '')).toMatch(
        /^lerp<D.*>\(start:Tensor<D>\|number,end:.*,weight:Tensor<D\|"f32">\|number,options\?:.*\):Tensor<D>$/,
      );
      expect(await text('main dl')).toMatch(/^out\?.*Takes the result/s);
      expect(await text('pre')).toMatch(
        /^import .*import { lerp } from '@wgops\/elementwise'.*createContext\(\).*lerp\(/s,
      );
      await page.locator('main a').last().click();
      await page.waitForURL(`${served}packages/elementwise/index.html#operators`);

      await page.goto(`${served}reference/norm/spectralNorm.html`);
      expect(await texts('main > h2')).toEqual(['Options', 'Result', 'Example', 'Guide']);
      expect(String(await texts('main dt > code'))).toMatch(/powerIters\?.*sigma/);
    });

    test('the front page links the playground, and leaves out how to build the site', async () => {
      await page.goto(`${served}index.html`);
      expect(await text('main')).not.toContain('npm run docs');
      await page.locator('main').getByRole('link', { name: 'playground' }).click();
      await page.waitForURL(`${served}playground.html`);
    });

    test('the playground draws one token and the most tokens, on the most ranks', async () => {
      await page.goto(`${served}playground.html`);
      await page.getByLabel('Ranks').selectOption('32');
      for (const [length, skipped] of Object.entries({ 1: '0', '128K': '523,776' })) {
        await page.getByLabel('Document lengths').fill(length);
        expect(await text('#skipped')).toBe(skipped);
        expect(await page.locator('#plan .loads > div').count()).toBe(32);
      }
    });

    test('the search finds exports and sections from the keyboard, and its query stays text', async () => {
      await page.goto(`${served}docs/masks.html`);
      for (const [query, found] of Object.entries({
        rmsnorm: 'reference/norm/rmsNorm.html',
        'finding leak': 'docs/gradients-and-memory.html#finding-a-leak',
      })) {
        await page.keyboard.press('/');
        await page.keyboard.insertText(query);
        await page.locator('#site-results a').first().waitFor();
        await page.keyboard.press('ArrowDown');
        await page.keyboard.press('Enter');
        await page.waitForURL(served + found);
      }
      await page.getByRole('searchbox').fill('<i>zzz</i>');
      await page.getByText('No page has “<i>zzz</i>”.').waitFor();
    });

    test('as a file, the search finds calls as they are written, and commands', async () => {
      await page.goto(asFile('docs/masks.html'));
      for (const [query, found] of Object.entries({
        'lerp()': 'reference/elementwise/lerp.html',
        'ctx.tensor': 'reference/core/Context.html#tensor',
        'x.read(3)': 'reference/core/Tensor.html#read',
        'npm install': 'docs/getting-started.html#install',
      })) {
        await page.getByRole('searchbox').fill(query);
        const first = () => page.locator('#site-results a').first().getAttribute('href');
        await eventually(first).toBe(`${asFile('')}/${found}`);
      }
    });

    test('a search whose index did not load says so, and tries again', async () => {
      await page.route('**/search-index.js', (route) => route.abort());
      await page.goto(`${served}index.html`);
      await page.getByRole('searchbox').fill('ler');
      await page.getByText('index did not load').waitFor();
      await page.unrouteAll();
      await page.keyboard.type('p');
      await page.locator('#site-results a').first().waitFor();
    });

    test("on a phone, the charts' text can be read and stays inside them", async () => {
      await page.setViewportSize({ width: 375, height: 640 });
      await page.goto(`${served}docs/performance.html`);
      const shown = (await page.locator('main p > img').first().boundingBox()).width;
      for (const name of readdirSync(join(folder, 'docs/performance')).filter((name) => name.endsWith('.svg'))) {
        await page.goto(`${served}docs/performance/${name}`);
        const { width, least, right } = await page.evaluate(() => {
          const labels = [...document.querySelectorAll('text')];
          return {
            width: document.documentElement.width.baseVal.value,
            least: Math.min(...labels.map((label) => parseFloat(getComputedStyle(label).fontSize))),
            right: Math.max(...labels.map((label) => label.getBBox().x + label.getBBox().width)),
          };
        });
        expect((least * shown) / width, name).toBeGreaterThan(10.5);
        expect(right, name).toBeLessThan(width);
      }
    });

    test('on a phone no page or table is wider than the screen, and a button opens the navigation', async () => {
      await page.setViewportSize({ width: 320, height: 640 });
      const reference = ['index', 'core/kernel', 'core/Context', 'flashmask/parallel/contextParallelAttention'];
      const manual = manualFiles(root).map(sitePath);
      for (const path of [...manual, ...reference.map((name) => `reference/${name}.html`), 'playground.html']) {
        await page.goto(served + path);
        expect(await overflow(), path).toBe(0);
        const scrolling = (tables) => tables.filter((table) => table.scrollWidth > table.clientWidth).length;
        expect(await page.locator('.table').evaluateAll(scrolling), path).toBe(0);
      }
      await page.goto(`${served}docs/support.html`);
      const headingOf = (cell) => getComputedStyle(cell, '::before').content;
      expect(await page.locator('td').nth(3).evaluate(headingOf)).toBe('"dtypes"');
      await page.getByRole('button', { name: 'Menu' }).click();
      await page.getByRole('link', { name: 'Getting started' }).click();
      await page.waitForURL(`${served}docs/getting-started.html`);
    });
  });

  describe('with WebGPU, opened as a file', () => {
    openTab({ webgpu: true });
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    beforeAll(async () => {
      await page.goto(asFile('playground.html'));
      await page.getByLabel('Head size').selectOption('32');
    });

    test('a run is in a worker, which Stop ends', async () => {
      const [worker] = await Promise.all([page.waitForEvent('worker'), press('Run')]);
      await Promise.all([worker.waitForEvent('close'), press('Stop')]);
      expect(await text('#run-status')).toBe('Stopped.');
    });

    test('attention runs, is timed, and agrees with float64', async () => {
      await page.getByLabel('Heads').selectOption('1');
      await page.getByLabel('Document lengths').fill('50, 90');
      await press('Run');
      await page.getByRole('button', { name: /^Run/ }).waitFor();
      // A machine may be so busy that even this seems slow.
      if ((await text('#run')) === 'Run anyway') await press('Run anyway');
      await page.getByRole('button', { name: 'Run', exact: true }).waitFor();
      const time = expect.stringMatching(/^[\d.,]*[1-9][\d.,]* ms$/);
      expect(await texts('.statistics b'), await text('#run-status')).toEqual([time, time, 'Passed']);
      expect(await text('#run-status')).toMatch(/portable kernels, on .*swiftshader/i);
    });

    test('a run that would hold the device for long asks first, and one that is too large is refused', async () => {
      await page.getByLabel('Document lengths').fill('128K');
      await press('Run');
      await page.getByRole('button', { name: 'Run anyway' }).waitFor();
      expect(await text('#run-status')).toMatch(/would take about [\d,]+ seconds/);

      await page.getByLabel('Heads').selectOption('16');
      await press('Run');
      await page.getByText('is 67,108,864, and this page runs up to 16,777,216').waitFor();
    });
  });
});
