import { createContext } from '@wgops/core';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, expect, test, vi } from 'vitest';
import { loadGpu } from '../src/webgpu/dawn.js';

afterEach(() => {
  vi.unstubAllGlobals();
  vi.restoreAllMocks();
});

const withoutAdapter = () => vi.stubGlobal('navigator', { gpu: { requestAdapter: async () => null } });

test('the default is WebGPU', async () => {
  const ctx = await createContext();
  expect(ctx.backend).toBe('webgpu');
  expect(ctx.device.limits.maxBufferSize).toBeGreaterThanOrEqual(2 ** 28);
  ctx.dispose();
});

test('with no adapter it is the CPU, with one warning that has the remedy', async () => {
  withoutAdapter();
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const contexts = [await createContext(), await createContext()];
  expect(contexts.map(({ backend }) => backend)).toEqual(['cpu', 'cpu']);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/CPU back end.*no adapter.*Install/)]]);
  expect(() => contexts[0].device).toThrow(wgopsError('INVALID_ARGUMENT', /must be "webgpu", got "cpu"/));
});

test('a back end that is named never falls back', async () => {
  withoutAdapter();
  await expect(createContext({ backend: 'webgpu' })).rejects.toThrow(wgopsError('BACKEND_UNAVAILABLE', /no adapter/));
});

test('a device in compatibility mode is refused by name', async () => {
  const adapter = await (await loadGpu()).requestAdapter({ featureLevel: 'compatibility' });
  const device = await adapter.requestDevice();
  await expect(createContext({ device })).rejects.toThrow(
    wgopsError('INVALID_ARGUMENT', /^createContext: .*compatibility mode.*128 threads/),
  );
  device.destroy();
});

test('a tensor from a second copy of the package is refused as that', async () => {
  const ctx = await createContext({ backend: 'cpu' });
  vi.resetModules();
  const other = await import('@wgops/core');
  const x = ctx.zeros([2]);
  expect(() => other.add(x, x)).toThrow(/^add: a must be a tensor, got one from another copy of @wgops\/core/);
  expect(() => other.vjp((own) => own, [x])).toThrow(/another copy of @wgops\/core/);
});
