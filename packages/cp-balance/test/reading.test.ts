import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readInput } from '../src/cli/input.js';
import { command, streamOf } from './command.js';
import fixtures from './fixtures.json' with { type: 'json' };

const lengthsIn = async (content, options = {}) => (await readInput([], streamOf(content), options, () => {})).lengths;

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
    'doc_lengths = [300, 2100, 700]\n',
    '2024-05-01\n300\n2100\n700\n',
    'Lengths\n=======\n300\n2100\n700\n',
    'doc|length\na|300\nb|2100\nc|700\n',
    'title,tokens\nIntro,300\n# Getting started,2100\n// Copyright 2020,700\n',
    'id,title,tokens\n1, # One, 300\n# 9,old,50\n2,b,2100\n3,c,700\n',
    '| doc | length |\n|:--|---:|\n| a | 300 |\n| b | 2100 |\n| c | 700 |\n',
    '# seed, 42\nname,n\n# a,300\n// b,2100\n# c,700\n',
    '#\tlength\n1\t300\n2\t2100\n3\t700\n',
    '# run 7\n300 2100 700 # all 3\n',
    '300, # first\n2100,\n700 # last\n',
    '300 # one, two\n2100\n700\n',
    'Run 7\n""\nlength\n300\n2100\n700\n',
    '#,length\n1,300\n2,2100\n3,700\n',
    'text,tokens\n"code\n# end",300\n"x,1\ny",2100\nreturn 1; x,700\n',
    'text\ttokens\n"Hi" he said\t300\na 5" disk\t2100\n"x\ny"\t700\n',
    'name,tokens\nTotal,3100\na,300\nMax,2100\nc,700\n',
    'name,tokens\nTotal recall,300\nb,2100\nc,700\nTotal tokens,3100\n',
    'bytes,tokens,cu_seqlens\n9,300,300\n8,2100,2400\n7,700,3100\n',
    'doc,tokens\n1,300\n2,2100\n3,700\n',
    'title,tokens\nIntro,300\n# Part,2100\n1984,700\n',
    '{"id": 9, "total_tokens": 300}\n{"id": 8, "total_tokens": 2100}\n{"id": 7, "total_tokens": 700}',
    '# run 7\n{"tokens": 300, "text": "\u2028# a"}\n// two\n{"tokens": 2100}\n{"tokens": 700}',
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
    '```json\n// run 7\n[300, # one\n2100, 700,]\n```\n',
    '{"tokens": 300}\n\n{"tokens": 2100}\n{"tokens": 700}\n',
  ])('%j', async (text) => {
    expect(await lengthsIn(text)).toEqual([300, 2100, 700]);
  });

  test.each([
    ['UTF-16', Buffer.from('\uFEFF300\n700', 'utf16le')],
    ['UTF-16 without a mark', Buffer.from('300\n700', 'utf16le')],
    ['Windows-1252', Buffer.from('Länge\n300', 'latin1')],
  ])('refuses %s', async (_, bytes) => {
    await expect(lengthsIn(bytes)).rejects.toThrow('the input is not UTF-8 text; save it as UTF-8');
  });

  test.each(['512,512,1024,2048', '[512,\n512,\n1024,\n2048]'])('the list %j has no total', async (text) => {
    expect(await lengthsIn(text)).toEqual([512, 512, 1024, 2048]);
  });

  test('a long string in JSON', async () => {
    expect(await lengthsIn(JSON.stringify([{ text: 'a "word"\n'.repeat(1e6), length: 1000 }]))).toEqual([1000]);
  });

  test.each([
    ['words,pieces\n1,300\n2,700', 'Pieces', [300, 700]],
    ['1,300\n2,700', '2', [300, 700]],
    ['1 300\n2 700 5', 'all', [1, 300, 2, 700, 5]],
    ['{"a": [1], "b": [300]}', 'b', [300]],
  ])('%j with --column %s', async (text, column, lengths) => {
    expect(await lengthsIn(text, { column })).toEqual(lengths);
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
    ['1,300\n2,700', /line 1: cannot tell which of \[1, 2\]/],
    ['length,tokens\n1,300\n2,700', /cannot tell which of \["length", "tokens"\]/],
    ['id,name\n1,a\n2,b', /cannot tell which/],
    ['name,n\na,unknown\nb,700', /line 2: "unknown"/],
    ['length\n300\n""\n700', /line 3: the length is missing/],
    ['lengths: 300, 700', /line 1: "lengths: 300"/],
    ['{"text": "a", "label": 1}\n{"text": "b", "label": 2}', /cannot tell which/],
    ['{"size": 9, "total_tokens": 300}', /cannot tell which/],
    ['{"count": {"300": 2, "700": 1}}', /cannot tell which/],
    ['{"input_ids": [7, 9]}', /cannot tell which/],
    ['name,length\n"a,300\nb,700', /line 2: a quote is never closed/],
    ['length\n', /line 1: expected document lengths/],
    ['[300,\n 1.5]', /line 2: "1.5" is not a whole number/],
    ['[300,\n\n 700', /line 3: the JSON is malformed/],
    ['{"a": [1], "b": [2]}', /line 1: cannot tell which/],
    ['{"length": 1}\n{"length": null}', /line 2: "null"/],
    ['[[300, 700]]', /one dimension/],
    ['', /no document lengths/],
    ['PK\x03\x04\0\0', /not UTF-8 text/],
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
    expect((await command([], '1\n'.repeat(2 ** 21))).err).toMatch(/limit of 1,048,576 rows/);
    expect((await command([], '1,'.repeat(2 ** 20 + 1))).err).toMatch(/limit of 1,048,576 values on a line/);
    for (const opening of ['[', '{"a":'])
      expect((await command([], opening.repeat(100_000))).err).toMatch(/nested more than 64 deep/);
  });
});

describe('what other programs write', () => {
  test.each(Object.entries(fixtures.read))('%s', async (_, text) => {
    expect(await lengthsIn(text)).toEqual(fixtures.lengths);
  });

  test.each([
    ['NumPy str, summarised', /"\.\.\." leaves lengths out/],
    ['NumPy repr, summarised', /"\.\.\." leaves lengths out/],
    ['NumPy str, two dimensions', /one dimension/],
    ['NumPy repr, two dimensions', /one dimension/],
    ['NumPy offsets', /--as offsets/],
    ['pandas value_counts as CSV', /--as histogram/],
    ['pandas value_counts as JSON', /cannot tell which/],
    ['R table', /--as histogram/],
  ])('refuses %s', async (name, message) => {
    await expect(lengthsIn(fixtures.refused[name])).rejects.toThrow(message);
  });

  test('no text in a quoted table changes its lengths', async () => {
    const piece = fc.constantFrom(
      '# ',
      '// ',
      '"',
      '\n',
      ',',
      ';',
      '\t',
      '|',
      ' ',
      '7',
      '250',
      'word',
      'tokens',
      '[',
      '{',
    );
    const row = fc.tuple(fc.array(piece, { maxLength: 8 }), fc.integer({ min: 1, max: 99_999 }));
    const table = fc.tuple(fc.array(row, { minLength: 1, maxLength: 6 }), fc.constantFrom(...',;\t|'), fc.boolean());
    const property = fc.asyncProperty(table, async ([rows, delimiter, isTextFirst]) => {
      const quoted = rows.map(([pieces, length]) => [`"${pieces.join('').replaceAll('"', '""')}"`, length]);
      const lines = [['text', 'tokens'], ...quoted].map((cells) =>
        (isTextFirst ? cells : cells.toReversed()).join(delimiter),
      );
      expect(await lengthsIn(lines.join('\n'), { quotes: true, totals: 'keep' })).toEqual(
        rows.map(([, length]) => length),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('two readings', () => {
  const docs = [300, 2100, 700];
  const totals = (...more) => [
    [{ totals: 'skip' }, docs],
    [{ totals: 'keep' }, [...docs, ...more]],
  ];
  const offsets = (...values) => [
    [{ as: 'offsets' }, docs],
    [{ as: 'lengths' }, values],
  ];
  const TOTALS = /--totals skip.*--totals keep/;
  const OFFSETS = /--as offsets.*--as lengths/;

  test.each([
    [
      'file,size,input_tokens\na,9,300\nb,8,700',
      /"size", "input_tokens".*--column/,
      [
        [{ column: 'size' }, [9, 8]],
        [{ column: 'input_tokens' }, [300, 700]],
      ],
    ],
    ['length,input_tokens\n9,300\n8,700', /"length", "input_tokens"/, [[{ column: '2' }, [300, 700]]]],
    ['name,tokens\na,300\nb,2100\nc,700\n,3100', TOTALS, totals(3100)],
    ['name,tokens\na,300\nb,2100\nc,700\nGesamt,3100', TOTALS, totals(3100)],
    ['name,tokens\na,300\nb,2100\nc,700\nTotal,3100\nAverage,1033', TOTALS, totals(3100, 1033)],
    ['name,tokens\na,300\nb,2100\nc,700\nTotal,400', TOTALS, totals(400)],
    ['300\n2100\n700\n3100', TOTALS, totals(3100)],
    ['cu_seqlens\n0\n300\n2400\n3100', OFFSETS, offsets(0, 300, 2400, 3100)],
    ['doc,cumulative_tokens\na,300\nb,2400\nc,3100', OFFSETS, offsets(300, 2400, 3100)],
    ['{"cu_seqlens": [0, 300, 2400, 3100]}', OFFSETS, offsets(0, 300, 2400, 3100)],
    ['[0, 300, 2400, 3100]', OFFSETS, offsets(0, 300, 2400, 3100)],
    [
      'length,count\n300,2\n5,0\n700,1',
      /--as histogram.*--as lengths/,
      [
        [{ as: 'histogram' }, [300, 300, 700]],
        [{ as: 'lengths' }, [300, 5, 700]],
      ],
    ],
    ['   2 300\n   1 700', /--column/, [[{ column: '2', as: 'histogram' }, [300, 300, 700]]]],
    [
      'text\ttokens\n"Hi\t300\nb\t2100\nbye"\t700',
      /line 2: .*--quotes.*--no-quotes/,
      [
        [{ quotes: false }, docs],
        [{ quotes: true }, [700]],
      ],
    ],
    ['text,tokens\n"Hi,300\nb,2100\na 5" disk,700', /line 2: .*--quotes.*--no-quotes/, [[{ quotes: false }, docs]]],
  ])('%j is refused until an option chooses', async (text, message, choices) => {
    await expect(lengthsIn(text)).rejects.toThrow(message);
    for (const [options, lengths] of choices) expect(await lengthsIn(text, options)).toEqual(lengths);
  });

  test('--totals keep keeps even a total that adds up', async () => {
    expect(await lengthsIn('name,n\nTotal recall,3\na,1\nb,2', { totals: 'keep' })).toEqual([3, 1, 2]);
  });

  test('offsets that fall, and a histogram of too many documents, are refused', async () => {
    await expect(lengthsIn('[0, 9, 4]', { as: 'offsets' })).rejects.toThrow(/falls/);
    await expect(lengthsIn('length,count\n1,60000000', { as: 'histogram' })).rejects.toThrow(/1,048,576 documents/);
  });
});

test('standard error says which column was read and which rows were not', async () => {
  const text = 'Run 7\n# note\nname,tokens\n"a\nb",11\n\n# c,5\nTotal,16\n';
  const { out, err } = await command(['--ranks', '2', '--json', '-'], text);
  expect(JSON.parse(out).length).toBe(16);
  expect(err.match(/(?<=^cp-balance: ).*/gm)).toEqual([
    'passed over a comment: line 2',
    'passed over a blank row: line 6',
    'read a row that starts like a comment: line 7',
    'passed over a title: line 1',
    'passed over the header: line 3',
    'passed over a total: line 8',
    'read column "tokens" as lengths',
  ]);
});
