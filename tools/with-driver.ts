// Usage: tsx tools/with-driver.ts SCRIPT [ARGUMENT...]
//
// Runs SCRIPT, named from the repository's root, with a WebGPU adapter: a software driver's if the machine has none.
// A run on CUDA alone needs no adapter.
import { resolve } from 'node:path';
import { ensureDriver } from './host/driver.js';
import { runTypeScript } from './host/process.js';
import { exitWith } from './host/setup-error.js';
import { root } from './workspace.js';

const [script, ...args] = process.argv.slice(2);
const words = args.flatMap((arg) => arg.split('='));
const isCudaAlone = words.includes('cuda') && !words.includes('webgpu') && !words.includes('default-limits');
exitWith(() =>
  runTypeScript(resolve(root, script), args, { env: { ...process.env, ...(isCudaAlone ? {} : ensureDriver()) } }),
);
