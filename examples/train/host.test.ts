// The parts of the example that need no device.
import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { temporaryFolder } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readDocuments } from '../start/text.js';
import { batchesOf, NO_LABEL, packWindows } from './batches.js';
import { learningRateAt, SIZES } from './config.js';
import { checkWritable, lossCurve } from './curve.js';
import { parseOptions } from './options.js';
import { showProgress } from './progress.js';
import { printable, promptFrom } from './sample.js';

const folder = temporaryFolder();
const encode = (text) => new TextEncoder().encode(text);

describe('batches', () => {
  test('a window runs on into the next document, and from the last into the first', () => {
    const documents = [Uint8Array.of(1, 2, 3, 4, 5), Uint8Array.of(6, 7)];
    const starts = [
      [0, 3],
      [1, 1],
    ];
    expect(packWindows(documents, starts, 4)).toEqual({
      tokens: Uint8Array.of(4, 5, 6, 7, 7, 1, 2, 3),
      labels: Int32Array.of(5, NO_LABEL, 7, NO_LABEL, NO_LABEL, 2, 3, 4),
      positions: Int32Array.of(0, 1, 0, 1, 0, 0, 1, 2),
      lengths: [2, 2, 1, 3],
    });
  });

  test('no label or piece crosses from one document to another', () => {
    const lengths = fc.array(fc.integer({ min: 2, max: 15 }), { minLength: 1, maxLength: 16 });
    const property = fc.property(lengths, fc.integer({ min: 2, max: 40 }), fc.nat(), (lengths, window, seed) => {
      // A token is its document's number and its place there, as two hexadecimal digits.
      const documents = lengths.map((length, document) => Uint8Array.from({ length }, (_, at) => 16 * document + at));
      const batch = batchesOf(documents, { windows: 3, window, seed })();
      expect(batch.tokens.length).toBe(3 * window);
      expect([...batch.positions]).toEqual(batch.lengths.flatMap((length) => [...Array(length).keys()]));
      for (const [at, token] of batch.tokens.entries()) {
        expect(batch.labels[at]).toBe((token & 15) === lengths[token >> 4] - 1 ? NO_LABEL : token + 1);
        if (batch.positions[at] > 0) expect(token).toBe(batch.tokens[at - 1] + 1);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test('documents of one byte are refused', () => {
    expect(() => batchesOf(['a', 'b'].map(encode), SIZES.tiny)).toThrow(/at least two bytes/);
  });

  test('a long file is read whole, and one too long is refused', async () => {
    const path = join(folder, 'long');
    writeFileSync(path, '€'.repeat(100_000));
    expect((await readDocuments([path], { maxMiB: 1 }))[0].length).toBe(300_000);
    truncateSync(path, 2 ** 20);
    await expect(readDocuments([path], { maxMiB: 1 })).rejects.toThrow(/long: it must be under 1 MiB/);
  });
});

describe('options', () => {
  test('flags override the size', () => {
    const { changes, files } = parseOptions('--size gpu --steps 5 --learning-rate 3e-4 a --seed 9 b'.split(' '));
    expect(changes).toEqual({ ...SIZES.gpu, steps: 5, learningRate: 0.0003, seed: 9 });
    expect(files).toEqual(['a', 'b']);
    expect(parseOptions(['--dtype', 'f16']).changes).toEqual({ dtype: 'f16' });
  });

  test.each([
    ['--size=constructor', '--size must be one of tiny, small, gpu, got "constructor"'],
    ['--steps=0', '--steps must be a whole number from 1 to 10000000, got "0"'],
    ['--steps=1,000', /--steps must be a whole number/],
    ['--seed=-1', /--seed must be a whole number from 0/],
    ['--learning-rate=0,01', /--learning-rate must be above 0/],
    ['--dtype=bf16', /--dtype must be one of f32, f16/],
    ['--prompt=', /--prompt must be at least one character/],
    ['--curve=notes.txt', /--curve must be a path that ends in .svg/],
    ['--epochs=3', /Unknown option '--epochs'/],
  ])('%s is refused', (flag, message) => {
    expect(() => parseOptions([flag])).toThrow(message);
  });
});

test('the learning rate warms up, and ends at a tenth', () => {
  const rates = [1, 5, 50, 100, 999].map((step) => learningRateAt(step, { steps: 100, learningRate: 2 }));
  expect(rates).toEqual([0.4 * 0.991, 1.91, 1.1, 0.2, 0.2].map((rate) => expect.closeTo(rate, 12)));
});

describe('progress', () => {
  function shown(steps, terminal) {
    const stream = Object.assign(new PassThrough(), { isTTY: terminal, columns: 80 });
    const progress = showProgress(steps, stream);
    for (let step = 1; step <= steps; step++) progress.update(step, 1 / step);
    progress.stop();
    return String(stream.read());
  }

  test('a log gets the first steps, some of the rest, and the last', () => {
    const lines = shown(1001, false).trimEnd().split('\n');
    expect(lines.slice(18, 21)).toEqual(['step 19 loss 0.0526', 'step 20 loss 0.0500', 'step 51 loss 0.0196']);
    expect([lines.length, lines.at(-1)]).toEqual([40, 'step 1001 loss 0.0010']);
  });

  test('a terminal gets one line with a bar', () => {
    expect(shown(50, true)).toMatch(/^[^\n]*█{30} step 50 loss 0.0200[^\n]*\n$/);
  });
});

describe('the curve', () => {
  const pointsOf = (svg) => svg.match(/points="(.*?)"/)[1].split(' ');

  test('runs right with the steps and down with the loss', () => {
    expect(pointsOf(lossCurve([4, 2, 1, 0], ''))).toEqual(['216.0,44.0', '376.0,198.0', '536.0,275.0', '696.0,352.0']);
    expect(pointsOf(lossCurve(Array(200_000).fill(1), ''))).toHaveLength(1000);
  });

  test('holds any title as text', () => {
    const svg = lossCurve([1], '</text><script>&\x1b\ud800');
    expect(svg).toContain('<title>&#60;/text&#62;&#60;script&#62;&#38;\uFFFD\uFFFD</title>');
    expect(svg).not.toContain('<script');
  });

  test('a path that cannot be written is refused by name', () => {
    mkdirSync(join(folder, 'folder.svg'));
    expect(() => checkWritable(join(folder, 'folder.svg'))).toThrow(/folder.svg: it is a folder/);
    expect(() => checkWritable(join(folder, 'absent', 'a.svg'))).toThrow(/a.svg: there is no folder .*absent/);
  });
});

test('a sample holds no half of a character, and nothing that a terminal obeys', () => {
  expect(promptFrom(encode('€€€€'))).toBe('€€');
  expect(printable('a\x1b[2J\r\x9b\tb\n')).toBe('a\uFFFD[2J\uFFFD\uFFFD\tb\n');
});
