import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { masks } from '@wgops/mask';
import { afterAll, describe, expect, test } from 'vitest';
import { planBalance, planFromJSON, planToSvg } from '../index.js';
import { run } from './command.js';
import { readInput } from './input.js';

const folder = mkdtempSync(join(tmpdir(), 'cp-balance-'));
afterAll(() => rmSync(folder, { recursive: true }));

const streamOf = (content) => Readable.from([Buffer.from(content)]);
const lengthsIn = async (content, column) => (await readInput([], streamOf(content), { column })).documents.lengths;

async function command(args, input) {
  const result = { out: '', err: '' };
  const status = await run(args, {
    input: typeof input === 'string' ? streamOf(input) : input,
    print: (text) => {
      result.out += text;
    },
    warn: (text) => {
      result.err += text;
    },
  });
  return { ...result, status };
}

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(await command(['--version'])).toEqual({ out: `${version}\n`, err: '', status: 0 });
});

describe('reading lengths', () => {
  test.each([
    '300\n2100\n700',
    '\uFEFF300\r\n\r\n2100\r\n700\r\n\r\n',
    '300\r2100\r700\r',
    '300, 2100, 700\n',
    '300;2100;700;',
    ' 300  2100 700 ',
    'Document lengths\n300 2100 700\n',
    'lengths\n300,2100,700\n',
    '# run 7\nlength\n300\n# the long one\n2100\n700\n',
    '[draft] Run 7\n\nn\n300\n2100\n700\n',
    'Document lengths\nlength\n300\n2100\nlength\n700\n',
    '300,\n2100,\n700,\n',
    '300 # the first\r\n2100\r\n700  // the last\r\n',
    'Corpus A, final\nExported today\na,300\nb,2100\nc,700\n',
    'lengths: 300, 2100, 700\n',
    'doc_lengths = [300, 2100, 700]\n',
    '2024-05-01\n300\n2100\n700\n',
    'Lengths\n=======\n300\n2100\n700\n',
    '| doc | length |\n|:--|---:|\n| a | 300 |\n| b | 2100 |\n| c | 700 |\n',
    'length,name\n300,Part 1 # 2\n2100,b\n700,c\n',
    '3.000000e+02\n2100.0\n+700\n',
    '300\n2 100\n700\n',
    'id,length\n1,300\n2,"2,100"\n3,700\n',
    'Export of 2024;;\n;;\nid;name;Length (tokens)\n1;"a;b";300\n2;c, d;2100,0\n3;e;700\n;Total;3100\n',
    'Exported,2024\nname,numTokens\na,300\nb,2100\nc,700\n',
    'sep=;\ndoc_id;Länge\n1;300\n2;2100\n3;700\n',
    ',length\n0,300\n1,2100\n2,700\n',
    'a.txt\t300\nb.txt\t2100\nc.txt\t700\n',
    '  300 a.txt\n 2100 b.txt\n  700 c.txt\n 3100 total\n',
    '\uFEFF[300,\r\n 2100, 700]',
    '{"name": "x", "size": 3, "lengths": [300, 2100, "700"]}',
    '{"docs": [{"id": 1, "length": 300}, {"id": 2, "length": 2100}, {"id": 3, "length": 700}]}',
    '```json\n// run 7\n[300, 2100, 700,]\n```\n',
    '{"tokens": 300}\n\n{"tokens": 2100}\n{"tokens": 700}\n',
  ])('%j', async (text) => {
    expect(await lengthsIn(text)).toEqual([300, 2100, 700]);
  });

  test('UTF-16, in either byte order', async () => {
    const bytes = Buffer.from('\uFEFFlength\r\n300\r\n700\r\n', 'utf16le');
    expect(await lengthsIn(bytes)).toEqual([300, 700]);
    expect(await lengthsIn(bytes.swap16())).toEqual([300, 700]);
  });

  test.each([
    ['words,pieces\n1,300\n2,700', 'Pieces', [300, 700]],
    ['1,300\n2,700', '2', [300, 700]],
    ['1 300\n2 700 5', 'all', [1, 300, 2, 700, 5]],
    ['{"a": [1], "b": [300]}', 'b', [300]],
  ])('%j with --column %s', async (text, column, lengths) => {
    expect(await lengthsIn(text, column)).toEqual(lengths);
  });

  test.each([
    ['300\n\nabc\n700', /line 3: "abc" is not a whole number/],
    ['3OO\n700', /line 1: "3OO" is not a whole number/],
    ['O300\n700', /line 1: "O300"/],
    ['~300\n700', /line 1: "~300"/],
    ['300 tokens\n2100\n700', /line 1: "300 tokens"/],
    ['x\nNA\n700', /line 2: "NA"/],
    ['name,n\na,#VALUE!\nb,700', /line 2: "#VALUE!"/],
    ['name,n\na,\nb,2100\nc,700', /line 2: the length is missing/],
    ['300\n---\n700', /line 2: "---"/],
    ['300, 2,100, 700', /line 1: "2,100" is ambiguous/],
    ['-300\n700', /line 1: "-300" is negative/],
    ['NaN\n700', /line 1: "NaN"/],
    ['length\nabc\n700', /line 2: "abc"/],
    ['300\n#N/A\n700', /line 2: "#N\/A"/],
    ['300\r\n12.5', /line 2: "12.5" is not a whole number/],
    ['300\n2.100\n700', /line 2: "2.100" is ambiguous.*write 2100/],
    ['300\n2,100\n700', /line 2: "2,100" is ambiguous/],
    ['length\n1,300\n2,100\n700', /line 2: there are 2 values where 1 should be/],
    ['length\n2,100', /line 2: there are 2 values/],
    ['name,length\na,300\nb,2,100', /line 3: there are 3 values where 2 should be/],
    ['1,024,300', /line 1: "024" looks like part of a number/],
    ['300,abc,700', /line 1: "abc"/],
    ['300,,700', /line 1: the length is missing/],
    ['name,length\na,300\nb,\nc,700', /line 3: the length is missing/],
    ['1,300\n2,700', /line 1: columns 1, 2 could each be the lengths/],
    ['length,tokens\n1,300\n2,700', /line 1: columns "length", "tokens" could each/],
    ['id,name\n1,a\n2,b', /line 1: no column holds lengths/],
    ['name,length\na,300\nTotal,400', /line 3: this total is 400/],
    ['name,length\n"a,300\nb,700', /line 2: a quote is never closed/],
    ['length\n', /line 1: expected document lengths/],
    ['[300,\n 1.5]', /line 2: 1.5 is not a whole number/],
    ['[300,\n\n 700', /line 3: the JSON is malformed/],
    ['{"a": [1], "b": [2]}', /line 1: cannot tell which/],
    ['{"length": 1}\n{"length": null}', /line 2: null/],
    ['[[300, 700]]', /line 1: \[300, 700\] is not a whole number/],
    ['', /no document lengths/],
    ['PK\x03\x04\0\0', /not text/],
    ['300\n99999999999', /line 2: .* is past the limit of 67,108,864 tokens/],
    ['60000000\n60000000', /past the limit of 67,108,864 tokens/],
  ])('refuses %j', async (text, message) => {
    expect(await command([], text)).toEqual({ status: 1, out: '', err: expect.stringMatching(message) });
  });

  test('refuses oversized input without reading it all', async () => {
    const megabyte = Buffer.alloc(2 ** 20, '1\n');
    const endless = (async function* () {
      for (;;) yield megabyte;
    })();
    expect((await command([], endless)).err).toMatch(/limit of 268,435,456 bytes/);
    expect((await command([], '1\n'.repeat(2 ** 21))).err).toMatch(/limit of 1,048,576 lines/);
    expect((await command([], '1,'.repeat(2 ** 20 + 1))).err).toMatch(/limit of 1,048,576 values on a line/);
    expect((await command([], '['.repeat(100_000))).err).toMatch(/nested too deeply/);
  });
});

describe('the command', () => {
  const small = ['--ranks', '2', '--chunk-size', '2'];

  test.each([[['11,5']], [['11', '5']], [['11, 5']], [['[11,', '5]']]])('compares the solvers on %j', async (words) => {
    const { out, status } = await command([...words, ...small]);
    expect(status).toBe(0);
    expect(out).toContain('16 tokens in 2 documents, as 8 chunks of 2 on 2 ranks');
    // The second half needs the first half's eight keys, and gives nothing back.
    expect(out).toMatch(/contiguous +16 +1\.2308 +8 +50\.0% +8\n/);
    expect(out).toMatch(/headTail +18 .*\n.*snake.*\n.*greedy +13 .*\n\* refined +13 .*\n.*trafficAware +13 /);
  });

  test('plans a saved mask, and writes the chosen plan and its picture', async () => {
    const mask = masks.document([11, 5]);
    const [input, json, svg] = ['mask.json', 'plan.json', 'plan.svg'].map((name) => join(folder, name));
    writeFileSync(input, JSON.stringify(mask));
    expect((await command([input, ...small, '--solver', 'snake', '--json', json, '--svg', svg])).status).toBe(0);
    const expected = planBalance(mask, { ranks: 2, chunkSize: 2, solver: 'snake' });
    expect(planFromJSON(readFileSync(json, 'utf8'), mask).buckets).toEqual(expected.buckets);
    expect(readFileSync(svg, 'utf8')).toBe(planToSvg(expected));
    expect((await command([input, '--json', input])).err).toMatch(/would overwrite the input/);
  });

  test('keeps standard output for the plan with --json -', async () => {
    const { out, err } = await command([...small, '--bidirectional', '--tolerance', '5%', '--json', '-'], '11\n5\n');
    expect(JSON.parse(out)).toEqual(
      planBalance(masks.document([11, 5]), { ranks: 2, chunkSize: 2, tolerance: 0.05 }).toJSON(),
    );
    expect(err).toContain('* trafficAware');
  });

  test.each([
    [[], /give document lengths or a file/],
    [[join(folder, 'absent.csv')], /absent.csv: no such file/],
    [['8', '--json', join(folder, 'absent', 'plan.json')], /plan.json: no such file/],
    [['300', '2,100', '700'], /"2,100" is ambiguous/],
    [['300;2,100'], /"2,100" is ambiguous/],
    [['8', '--ranks', '0'], /whole number above zero/],
    [['8', '--tolerance', '2'], /Write 2% or 0.02/],
    [['8', '--json', '--svg'], /take a file name/],
    [['8', '--rank', '2'], /Did you mean --ranks/],
  ])('refuses %j', async (args, message) => {
    expect(await command(args)).toMatchObject({ status: 1, err: expect.stringMatching(message) });
  });

  test('the executable reads a pipe and sets its exit status', () => {
    const main = fileURLToPath(new URL('main.ts', import.meta.url));
    const root = fileURLToPath(new URL('../../../..', import.meta.url));
    const pipe = (input) =>
      spawnSync(process.execPath, ['--import', 'tsx', main], { input, cwd: root, encoding: 'utf8' });
    expect(pipe('300\n700\n')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('1,000 tokens in 2 documents'),
    });
    expect(pipe('300\nx\n')).toMatchObject({
      status: 1,
      stderr: 'cp-balance: line 2: "x" is not a whole number of tokens\n',
    });
  });
});
