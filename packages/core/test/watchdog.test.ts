import { defineShader, dispatch, wgsl, writes } from '@wgops/core/kernel';
import { valuesOf, withSplitLaunches } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, expect, test, vi } from 'vitest';
import { maxSubmissionFlops } from '../src/webgpu/watchdog.js';
import { unary } from './support.js';

const ctx = await contextForTests('default-limits');
afterEach(() => vi.restoreAllMocks());

/** Each workgroup adds `params.groups - group` to its own element, so one that ran twice or never shows. */
const shader = defineShader('countDown', () => ({
  bindings: { x: writes('f32') },
  uniforms: { bad: 'u32' },
  threads: 1,
  fault: (group) => ({ code: 'INVALID_ARGUMENT', detail: `group ${group}` }),
  main: wgsl`
    x[group] += f32(params.groups - group);
    if (group == params.bad) { raiseFault(group, 0u); }`,
}))(undefined);

function countDown(groups, flopsPerGroup, bad = groups) {
  const x = ctx.zeros([groups]);
  const run = () => dispatch(ctx, shader, { bindings: { x }, uniforms: { bad }, groups, flopsPerGroup });
  unary('countDown', 'webgpu', run)(x);
  return x;
}

test.each([
  [10, 1],
  [10, 3],
  [1500, 1],
  [140_001, 70_001],
])('%i workgroups in ranges of %i each run once, under the same index', async (groups, most) => {
  const x = withSplitLaunches(ctx, () => countDown(groups, 100), 100 * most);
  expect(await valuesOf(x)).toEqual(Array.from({ length: groups }, (_, group) => groups - group));
});

test('a submission holds no more than the limit, of one launch or of several', async () => {
  countDown(1, 0);
  await ctx.sync();
  const submit = vi.spyOn(ctx.device.queue, 'submit');
  const submissions = async (work) => {
    // The first run makes the buffers that faults are read through, each with a submission of its own.
    for (const _ of [0, 1]) {
      submit.mockClear();
      withSplitLaunches(ctx, work, 1000);
      await ctx.sync();
    }
    return submit.mock.calls.length;
  };
  expect(await submissions(() => countDown(40, 100))).toBe(4);
  expect(await submissions(() => [1, 2, 3, 4, 5, 6].map(() => countDown(4, 100)))).toBe(3);
  expect(await submissions(() => countDown(40, undefined))).toBe(1);
});

test('a fault in a later range is reported', async () => {
  withSplitLaunches(ctx, () => countDown(5, 1, 3));
  await expect(ctx.sync()).rejects.toThrow(wgopsError('INVALID_ARGUMENT', /group 3/));
});

test.each([
  [undefined, true],
  [4, false],
])(
  'launches that bind 160 MiB and move %s bytes each are submitted before a yield: %s',
  async (movedBytes, isEarly) => {
    const x = ctx.zeros([2 ** 20]);
    const launch = unary('countDown', 'webgpu', () =>
      dispatch(ctx, shader, { bindings: { x }, uniforms: { bad: 1 }, groups: 1, movedBytes }),
    );
    const small = ctx.zeros([1]);
    launch(small).dispose();
    await ctx.sync();
    const submit = vi.spyOn(ctx.device.queue, 'submit');
    for (let call = 0; call < 40; call++) launch(small).dispose();
    expect(submit.mock.calls.length > 0).toBe(isEarly);
  },
);

test.each([-1, Number.NaN, Number.POSITIVE_INFINITY, '1'])('a flopsPerGroup of %s is refused', (flops) => {
  expect(() => countDown(1, flops)).toThrow(wgopsError('INVALID_ARGUMENT', /flopsPerGroup/));
});

test.each([
  ['nvidia', 'nvidia-h200', 'none', Number.POSITIVE_INFINITY],
  ['nvidia', 'nvidia-h100-80gb-hbm3', { fragment: 16, lanes: 32 }, Number.POSITIVE_INFINITY],
  ['nvidia', 'nvidia-geforce-rtx-3050', { fragment: 16, lanes: 32 }, 1e12],
  ['nvidia', 'nvidia-a1000', 'none', 1e11],
  ['nvidia', '', 'none', 1e11],
  ['mesa', 'llvmpipe', { fragment: 8, lanes: 8 }, 1e11],
])('the limit of %s "%s"', (vendor, device, matrixUnits, limit) => {
  expect(maxSubmissionFlops({ vendor, device }, matrixUnits)).toBe(limit);
});
