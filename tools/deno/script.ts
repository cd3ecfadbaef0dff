// What Deno runs. Its WebGPU is wgpu, whose WGSL compiler, naga, shares no code with Dawn's.
import { createContext } from '@wgops/core';
import { runCase } from '@wgops/testing';
import { reportProgress } from '../conformance/progress.js';
import { pickCases, type Selection, sampleOf } from '../conformance/selection.js';

/** The script's one argument, as JSON. */
export interface DenoSelection extends Selection {
  readonly sample?: boolean;
}

const selection: DenoSelection = JSON.parse(process.argv[2]);
const all = pickCases(selection).filter(({ testCase }) => testCase.backends?.includes('webgpu') ?? true);
const picks = selection.sample ? sampleOf(all) : all;
const context = await createContext({ backend: 'webgpu' });
const target = { name: 'webgpu', context, close: () => context.dispose() } as const;
console.log(`webgpu: ${context.description}, in Deno`);
await reportProgress(picks, async (receive) => {
  for (const [index, { suite, testCase }] of picks.entries()) receive(index, await runCase(suite, testCase, [target]));
}).finally(target.close);
