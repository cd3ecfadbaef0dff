// What the results say of the hardware and the software.
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import type { Context } from '@wgops/core';
import { ROOT } from '../root.js';
import type { Run } from './results.js';

/** Where the lock file has each library. */
const LIBRARIES = { wgops: 'packages/core', webgpu: 'node_modules/webgpu', 'jax-js': 'node_modules/@jax-js/jax' };

/** A run that starts now, on `context` if it needs a GPU. The peers in Python add their versions as they answer. */
export function describeRun(smoke: boolean, context?: Context): Run {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const versions = Object.entries(LIBRARIES).map(([name, path]) => [name, packages[path].version]);
  const adapter = context?.device.adapterInfo;
  return {
    date: new Date().toISOString().slice(0, 10),
    smoke,
    cpu: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores`,
    ...(adapter && { gpu: adapter.device || adapter.vendor, driver: adapter.description }),
    versions: { Node: process.versions.node, ...Object.fromEntries(versions) },
  };
}
