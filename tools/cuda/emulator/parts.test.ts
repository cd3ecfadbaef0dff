// Attention in two parts, as ranks overlap it, on the emulator. bf16's dq must take the keys' offset out of each part.
import { createContext } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { runInProcess } from '@wgops/flashmask/parallel';
import { contextForTests, temporaryFolder } from '@wgops/testing/vitest';
import { afterAll, expect, test } from 'vitest';
import { problemsWith, RANKS, solveOnOneDevice, solveOnRank } from '../../../packages/flashmask/test/scenarios.js';
import { EmulatedCuda } from './backend.js';

const context = await createContext({ backend: new EmulatedCuda(temporaryFolder()) });
afterAll(() => context.dispose());
const cpu = await contextForTests('cpu');

const offset = {
  mask: masks.causal(150),
  dtype: 'bf16',
  variant: 'hopper',
  sink: new Array(4).fill(-Infinity),
  first: { k: (value) => value + 50, dLse: () => 0 },
};

test.each([
  { name: 'an offset in the keys', ...offset },
  // A correction that took the part for the whole row would leave 8e-3.
  { name: 'the same under a soft cap', ...offset, options: { softcap: 200 }, slack: 0.6 },
])('four ranks equal one device: $name', async (scenario) => {
  const reports = await runInProcess(RANKS, (communicator) => solveOnRank(context, scenario, communicator));
  const whole = await solveOnOneDevice(cpu, scenario);
  expect(problemsWith(scenario, reports, whole)).toEqual([]);
});
