// jax-js's side of the train section. It is a process, so that it has a device of its own and can be stopped.
import '../examples/interop/node.js';
import { defaultDevice, init } from '@jax-js/jax';
import { pollGently } from '../tools/gentle-polling.js';
import type { JaxJob, JaxStep } from './train/jax.js';
import { startJaxRun } from './train/jax-model.js';

const nextMessage = <T>(): Promise<T> =>
  new Promise((resolve) => process.once('message', (sent) => resolve(sent as T)));
process.on('disconnect', () => process.exit());

const { config, batches } = await nextMessage<JaxJob>();
if (!(await init('webgpu')).includes('webgpu')) throw new Error('jax-js found no WebGPU adapter');
defaultDevice('webgpu');
pollGently(0.05);
const step = startJaxRun(config);
for (const [at, batch] of batches.entries()) {
  const start = performance.now();
  const loss = await step(batch);
  process.send?.({ loss, ms: performance.now() - start } satisfies JaxStep);
  // The first step compiled, while others used the GPU. The rest are timed, so they wait for their turn.
  if (at === 0) await nextMessage();
}
process.disconnect();
