// CI has no GPU, so a GPU's tilings are checked here as far as numbers go.
import { expect, test } from 'vitest';
import { GEMMS } from '../src/webgpu/common/passes.js';
import { matrixTile, smemLayout } from '../src/webgpu/matrix/smem.js';
import { areUsable, canRun, matrixConfig, sharedBytes } from '../src/webgpu/matrix/tiling.js';
import { threadLayouts } from '../src/webgpu/portable/thread-tiles.js';
import { portableTiling } from '../src/webgpu/portable/tiling.js';

const range = (count) => Array.from({ length: count }, (_, at) => at);
const SIZES = range(16).map((at) => 16 * (at + 1));
const GPU = { fragment: 16, lanes: 32, maxBytes: 49152, maxThreads: 1024, isSoftware: false };

function configOf(pass, headSize, valueSize, target = GPU, hasFewRows = false) {
  const config = { pass, dtype: 'f16', results: {}, headSize, valueSize, hasDropout: true, hasSink: false };
  return matrixConfig({ config, target, hasFewRows });
}

const everyConfig = (target) =>
  ['forward', 'dq', 'dkv', 'dk', 'dv'].flatMap((pass) =>
    SIZES.flatMap((head) =>
      SIZES.flatMap((value) => [false, true].map((few) => configOf(pass, head, value, target, few))),
    ),
  );

const UNITS = [8, 16].flatMap((fragment) => [4, 8, 16, 32, 64, 128].map((lanes) => ({ fragment, lanes })));

test.each(UNITS.filter(areUsable))('every head size has a tiling in 32 KiB, with %o', (units) => {
  const target = { ...GPU, ...units, maxBytes: 32768, maxThreads: 256 };
  expect(everyConfig(target).filter((config) => !canRun(config, target))).toEqual([]);
});

test.each(['forward', 'dq', 'dkv'])('two workgroups of %s share 48 KiB, up to a head size of 128', (pass) => {
  const bytes = SIZES.filter((size) => size <= 128).map((size) => sharedBytes(configOf(pass, size, size)));
  expect(Math.max(...bytes)).toBeLessThanOrEqual(24576);
});

test('fragments do not overlap, and the rows of eight lanes lie on different banks', () => {
  for (const config of everyConfig(GPU).filter(({ headSize, valueSize }) => headSize === valueSize)) {
    const { scores, probabilities } = smemLayout(config);
    const gemms = GEMMS[config.pass];
    for (const [{ stride, density, toEven, toOdd }, count] of [
      [scores, gemms.scores.length],
      [probabilities, gemms.outputs.length],
    ]) {
      const taken = range(matrixTile(config).blockM / 16).flatMap((m) =>
        range((count * config.blockN) / density).map((at) => (m >> 1) * toEven + (m % 2) * toOdd + at),
      );
      expect(new Set(taken).size).toBe(taken.length);
      expect(Math.max(...taken)).toBeLessThan(stride);
      expect(new Set(range(8).map((lane) => ((lane % 4) * stride + (lane >> 2) * toOdd) % 8)).size).toBe(8);
    }
  }
});

// At huge scores, one bit of difference between two passes would change P many times over.
test.each([4, 16, 20, 32, 64, 100, 128, 256, 264, 512])(
  'every portable backward pass adds up a score of %i in one order',
  (size) => {
    const threadsPerRow = ['stats', 'dq', 'dkv', 'dk', 'dv'].map((pass) => {
      const config = { pass, headSize: size, valueSize: size };
      return threadLayouts({ ...config, ...portableTiling(config) })[0].threadsPerRow;
    });
    expect(new Set(threadsPerRow).size).toBe(1);
  },
);
