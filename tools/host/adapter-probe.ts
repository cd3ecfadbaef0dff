// Prints the WebGPU adapter as one line of JSON, or fails if no device can be had. It is a process of its own because
// the Vulkan loader reads its variables once, and because a broken driver can crash whoever loads it.
import { create } from 'webgpu';
import type { Adapter } from './driver.js';

// Exported so that it stays alive: Dawn crashes once this object is collected.
export const gpu: GPU = create(['enable-dawn-features=allow_unsafe_apis']);

const adapter = await gpu.requestAdapter();
if (adapter === null) process.exit(1);
(await adapter.requestDevice()).destroy();

const found: Adapter = {
  name: adapter.info.device || adapter.info.description,
  subgroupMatrices: adapter.features.has('chromium-experimental-subgroup-matrix'),
};
console.log(JSON.stringify(found));
