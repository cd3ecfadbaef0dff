import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readResults } from '../harness/results.js';
import { ROOT } from '../root.js';
import { reportOf } from './blocks.js';
import { filesFor, RESULTS_PATH, withBlock } from './files.js';

test.each(Object.entries(filesFor(readResults(RESULTS_PATH))))(
  '%s is what `npm run bench:page` writes',
  (path, text) => {
    expect(readFileSync(join(ROOT, path), 'utf8')).toBe(text);
  },
);

const RUN = { date: '2000-01-01', smoke: false, cpu: 'a CPU', gpu: 'a GPU', versions: {} };
const resultsOf = (...rows) => ({ runs: [RUN], rows: rows.map((row) => ({ run: 0, facts: {}, ...row })) });

/** With 10⁹ visible elements, 10 heads and D = 100, the forward pass is 4 TFLOP and the backward one 10. */
function maskRow(mask, [forward, backward], more = {}) {
  const facts = { visible: 1e9, queryHeads: 10, headSize: 100, batch: 1, keyLength: 1e5 };
  const sides = {
    wgops: { figures: { forward, backward }, ...more },
    flex: { figures: { forward: 10, backward: 30 } },
  };
  return { name: `attention/8K/d128/${mask}`, facts, sides };
}

test('rates and ratios follow from the times, and a target is judged by them', () => {
  const report = reportOf(resultsOf(maskRow('full', [40, 40])));
  expect(report).toContain('| full | 10% | – | – | 100 / 250 | 0.500 | 400 / 333 | – |');
  expect(report).toContain('| full mask, forward, against FlexAttention | ≥ 0.42× | 0.250× | **missed** |');
  expect(reportOf(resultsOf(maskRow('full', [20, 40])))).toContain('| ≥ 0.42× | 0.500× | met |');
});

test('a mean of the masks needs all twelve', () => {
  const rows = Array.from({ length: 12 }, (_, at) => maskRow(`mask${at}`, at % 2 ? [10, 30] : [40, 120]));
  expect(reportOf(resultsOf(...rows))).toMatch(
    /geometric mean \| ≥ 0.5× \| 0.500×.*\n.*worst mask \| ≥ 0.33× \| 0.250× \| \*\*missed/,
  );
  expect(filesFor(resultsOf(...rows))['docs/performance.md']).toContain('| FlexAttention | – | 0.500 (0.250) |');
  expect(reportOf(resultsOf(...rows.slice(1)))).not.toContain('geometric mean');
});

test('a wrong result shows no figure, and meets no target', () => {
  const results = resultsOf(maskRow('full', [1, 1], { failed: 'it is wrong' }));
  const files = filesFor(results);
  expect(files['docs/performance/tables.md']).toContain('| full | 10% | – | – | failed | – | 400 / 333 | – |');
  expect(files['docs/performance.md']).toContain('| attention/8K/d128/full | wgops | failed: it is wrong |');
  expect(reportOf(results)).not.toContain('| met |');
});

test("an operator is held to the faster of PyTorch's ways", () => {
  const sides = {
    wgops: { figures: { call: 2 } },
    index: { figures: { call: 8 } },
    embedding: { figures: { call: 1 } },
  };
  expect(reportOf(resultsOf({ name: 'indexing/wide/get/uniform', sides }))).toContain(
    '| 2,000 | 8,000 | 1,000 | 0.500 |',
  );
});

test('our CUDA side is no peer, and is set beside WebGPU and the fastest one', () => {
  const sides = { wgops: { figures: { call: 4 } }, cuda: { figures: { call: 1 } }, pytorch: { figures: { call: 2 } } };
  const report = reportOf(resultsOf({ name: 'elementwise/small/f32/forward', sides }));
  expect(report).toContain('| 4,000 | 2,000 | 0.500 |');
  expect(report).toContain('| elementwise/small/f32/forward | 1,000 | 4,000 | 2,000 | 4.00 | 2.00 |');
  expect(report).toContain('| a small call, against PyTorch | ≥ 0.8× | 2.00× | met |');
});

test('text from the results stays text', () => {
  const text = '<script>[x](y)|<!-- /machines -->';
  const { rows } = resultsOf(maskRow(text, [1, 1]), maskRow('full', [1, 1], { failed: text }));
  const files = filesFor({ runs: [{ ...RUN, gpu: text, cpu: text, versions: { PyTorch: text } }], rows });
  for (const file of Object.values(files)) expect(file).not.toMatch(/<script|\[x\]\(y\)/);
});

test('a smoke test makes no page, and a block needs its markers', () => {
  expect(() => filesFor({ runs: [{ ...RUN, smoke: true }], rows: [] })).toThrow('smoke test');
  expect(withBlock('a\n<!-- x -->\nold\n<!-- /x -->\nb', 'x', '$&')).toBe('a\n<!-- x -->\n\n$&\n\n<!-- /x -->\nb');
  expect(() => withBlock('<!-- /x --><!-- x -->', 'x', '')).toThrow('needs one <!-- x -->');
});
