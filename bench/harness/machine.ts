// What the results say of the hardware and the software.
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { createContext } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { isSoftware } from '@wgops/testing';
import { ROOT } from '../root.js';
import type { BackendName } from './backends.js';
import type { Run } from './results.js';

/** Where the lock file has each library. */
const LIBRARIES = { wgops: 'packages/core', webgpu: 'node_modules/webgpu', 'jax-js': 'node_modules/@jax-js/jax' };

type GpuFacts = Pick<Run, 'gpu' | 'driver' | 'smoke'>;

async function describeWebGpu(): Promise<GpuFacts> {
  const context = await createContext({ backend: 'webgpu' });
  const { device, vendor, description } = context.device.adapterInfo;
  const smoke = isSoftware(context);
  context.dispose();
  return { gpu: device || vendor, driver: description, smoke };
}

async function describeCuda(): Promise<GpuFacts> {
  const backend = await openCuda();
  backend.dispose();
  const { gpu, description } = backend;
  // Named as Dawn names it, so that the two back ends' runs can share a file.
  const name = gpu.name.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return { gpu: name, driver: description.slice(gpu.name.length + 2), smoke: false };
}

async function describeGpu(backends: readonly BackendName[]): Promise<GpuFacts> {
  const all: GpuFacts[] = [];
  for (const backend of backends) all.push(await (backend === 'cuda' ? describeCuda() : describeWebGpu()));
  return { gpu: all[0].gpu, driver: all.map(({ driver }) => driver).join('; '), smoke: all.some(({ smoke }) => smoke) };
}

/** A run that starts now. On a software adapter it is a smoke test. The peers in Python add their versions later. */
export async function describeRun(quick: boolean, backends: readonly BackendName[]): Promise<Run> {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const versions = Object.entries(LIBRARIES).map(([name, path]) => [name, packages[path].version]);
  const { smoke, ...adapter } = backends.length > 0 ? await describeGpu(backends) : { smoke: false };
  return {
    date: new Date().toISOString().slice(0, 10),
    smoke: smoke || quick,
    cpu: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores`,
    ...adapter,
    versions: { Node: process.versions.node, ...Object.fromEntries(versions) },
  };
}
