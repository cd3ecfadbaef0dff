// jax-js's side of the train section. It is a process, so that it has a device of its own and can be stopped.
import '../examples/interop/node.js';
import { once } from 'node:events';
import { defaultDevice, init } from '@jax-js/jax';
import type { Config } from '../examples/train/config.js';
import { pollGently } from '../tools/gentle-polling.js';
import type { JaxStep } from './train/jax.js';
import { startJaxRun } from './train/jax-model.js';
import { benchBatches, CHECKED_STEPS } from './train/job.js';

const config: Config = JSON.parse(process.argv[2]);
const turn = once(process, 'message');
process.on('disconnect', () => process.exit());

if (!(await init('webgpu')).includes('webgpu')) throw new Error('jax-js found no WebGPU adapter');
defaultDevice('webgpu');
pollGently(0.05);
const batches = Array.from({ length: CHECKED_STEPS }, await benchBatches(config));
const step = startJaxRun(config);
for (const [at, batch] of batches.entries()) {
  const start = performance.now();
  const loss = await step(batch);
  process.send?.({ loss, ms: performance.now() - start } satisfies JaxStep);
  // The first step compiled, while others used the GPU. The rest are timed, so they wait for their turn.
  if (at === 0) await turn;
}
process.disconnect();
