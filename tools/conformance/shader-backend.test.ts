// A back end that core does not know, and that has no kernel of its own, runs every package through the public seam.
import { add, createContext } from '@wgops/core';
import { backendOf, scaledToGpu } from '@wgops/core/kernel';
import { embedding } from '@wgops/indexing';
import { problemsOf, runCase, valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test, vi } from 'vitest';
import { SUITES } from './suites.js';

const inner = backendOf(await contextForTests('default-limits'));

/** Its blocks are boxes, so code that took them for WebGPU's would fail. Its GPU has a size, which WebGPU's lacks. */
const backend = {
  name: 'boxed',
  description: 'WebGPU under another name',
  maxTensorBytes: inner.maxTensorBytes,
  info: { ...inner.info, multiprocessors: 12 },
  execute: (operator, work) => inner.execute(operator, work),
  allocate: (bytes) => ({ block: inner.allocate(bytes) }),
  upload: (words) => ({ block: inner.upload(words) }),
  zero: ({ block }, bytes) => inner.zero(block, bytes),
  copy: (from, to, bytes) => inner.copy(from.block, to.block, bytes),
  release: ({ block }) => inner.release(block),
  read: ({ block }, bytes) => inner.read(block, bytes),
  compile: (shader, operator) => inner.compile(shader, operator),
  launch(shader, launch) {
    const buffers = launch.buffers.map(({ memory, bytes }) => ({ memory: memory.block, bytes }));
    inner.launch(shader, { ...launch, buffers });
  },
  flush: () => inner.flush(),
  sync: () => inner.sync(),
  dispose() {},
};
const context = await createContext({ backend });

test.each(SUITES)('it passes a case of $name', async (suite) => {
  const cases = suite.cases.filter(({ backends }) => !backends);
  const outcomes = await runCase(suite, cases[cases.length >> 1], [{ name: 'boxed', context }]);
  expect(outcomes.map(({ where }) => where)).toContain('boxed/portable');
  expect(problemsOf(outcomes)).toEqual([]);
});

test('a fault in a shader reaches the reader', async () => {
  const rows = embedding(context.zeros([2, 4]), context.tensor([2], [1], 'i32'));
  await expect(rows.read()).rejects.toThrow(wgopsError('INDEX_OUT_OF_RANGE', /^embedding/));
  await expect(context.sync()).rejects.toThrow(wgopsError('INDEX_OUT_OF_RANGE', /^embedding/));
});

test('a warm-up asks it only to compile, and for the shaders that the real call launches', async () => {
  const spies = Object.fromEntries(
    ['execute', 'allocate', 'upload', 'release', 'compile', 'launch'].map((name) => [name, vi.spyOn(backend, name)]),
  );
  const step = () => add(context.tensor([1, 2], [2]), context.tensor([10], [1]));
  await context.warmUp(step);
  expect(Object.keys(spies).filter((name) => spies[name].mock.calls.length > 0)).toEqual(['compile']);
  expect(await valuesOf(step())).toEqual([11, 12]);
  expect(spies.launch.mock.calls.map(([shader]) => shader)).toEqual(spies.compile.mock.calls.map(([shader]) => shader));
});

test('launches are sized by its multiprocessors, and it offers nothing of WebGPU', () => {
  expect(scaledToGpu(context, 264)).toBe(24);
  expect(() => context.device).toThrow(wgopsError('INVALID_ARGUMENT', /"webgpu", got "boxed"/));
});
