// What the results say of the hardware and the software.
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { createContext } from '@wgops/core';
import { isSoftware } from '@wgops/testing';
import { ROOT } from '../root.js';
import type { Run } from './results.js';

/** Where the lock file has each library. */
const LIBRARIES = { wgops: 'packages/core', webgpu: 'node_modules/webgpu', 'jax-js': 'node_modules/@jax-js/jax' };

async function describeGpu(): Promise<Pick<Run, 'gpu' | 'driver' | 'smoke'>> {
  const context = await createContext({ backend: 'webgpu' });
  const { device, vendor, description } = context.device.adapterInfo;
  const smoke = isSoftware(context);
  context.dispose();
  return { gpu: device || vendor, driver: description, smoke };
}

/** A run that starts now. On a software adapter it is a smoke test. The peers in Python add their versions later. */
export async function describeRun(quick: boolean, needsGpu: boolean): Promise<Run> {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const versions = Object.entries(LIBRARIES).map(([name, path]) => [name, packages[path].version]);
  const { smoke, ...adapter } = needsGpu ? await describeGpu() : { smoke: false };
  return {
    date: new Date().toISOString().slice(0, 10),
    smoke: smoke || quick,
    cpu: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores`,
    ...adapter,
    versions: { Node: process.versions.node, ...Object.fromEntries(versions) },
  };
}
