// Importing this starts jax-js on WebGPU.
import '../../examples/interop/node.js';
import { defaultDevice, init } from '@jax-js/jax';
import { pollGently } from '../../tools/gentle-polling.js';

if (!(await init('webgpu')).includes('webgpu')) throw new Error('jax-js found no WebGPU adapter');
defaultDevice('webgpu');
pollGently(0.05);
