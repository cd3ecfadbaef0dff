// Operators on your own device and buffers, in turn with a pass of your own, checked against the same in JavaScript.
//
//   npx tsx examples/interop/webgpu.ts
import './node.js';
import { add, createContext } from '@wgops/core';
import { flashmaskAttention } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import { check } from './check.js';

const [LENGTH, WIDTH] = [160, 16];
const SIZE = LENGTH * WIDTH;
const ROUNDS = 4;
const start = normals(SIZE, 1);

// Your side: a device with WebGPU's default limits, two buffers, and a pass that sets x to half of y.
const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
if (!adapter) throw new Error('WebGPU found no adapter');
const device = await adapter.requestDevice();
const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
const xBuffer = device.createBuffer({ size: 4 * SIZE, usage: STORAGE });
const yBuffer = device.createBuffer({ size: 4 * SIZE, usage: STORAGE | COPY_SRC | COPY_DST });
device.queue.writeBuffer(yBuffer, 0, start);

const code = `
  @group(0) @binding(0) var<storage, read_write> x: array<f32>;
  @group(0) @binding(1) var<storage, read> y: array<f32>;
  @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < arrayLength(&x)) { x[id.x] = 0.5 * y[id.x]; }
  }`;
const module = device.createShaderModule({ code });
const pipeline = device.createComputePipeline({ layout: 'auto', compute: { module } });
const entries = [xBuffer, yBuffer].map((buffer, binding) => ({ binding, resource: { buffer } }));
const bindGroup = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });

function submitOwnPass(): void {
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, bindGroup);
  pass.dispatchWorkgroups(Math.ceil(SIZE / 64));
  pass.end();
  device.queue.submit([encoder.finish()]);
}

// Our side: y = x + attention(x). Nothing in the loop waits for the GPU.
const ctx = await createContext({ device });
const x = ctx.wrap(xBuffer, [1, LENGTH, 1, WIDTH]);
const y = ctx.wrap(yBuffer, [1, LENGTH, 1, WIDTH]);
for (let round = 0; round < ROUNDS; round++) {
  submitOwnPass(); // Submit what writes an input before the call that reads it.
  ctx.scope(() => add(x, flashmaskAttention(x, x, x, { causal: true }), { out: y }));
  ctx.flush(); // Flush before you submit what reads an output, or overwrites an input.
}
await ctx.sync(); // Your own reads know nothing of our faults.
console.log(`WebGPU on ${ctx.description}`);
ctx.dispose();

// The device and the buffers are still yours.
const staging = device.createBuffer({ size: 4 * SIZE, usage: MAP_READ | COPY_DST });
const encoder = device.createCommandEncoder();
encoder.copyBufferToBuffer(yBuffer, 0, staging, 0, staging.size);
device.queue.submit([encoder.finish()]);
await staging.mapAsync(GPUMapMode.READ);

/** One round on the host, in float64. */
function roundOnHost(y: number[][]): number[][] {
  const x = y.map((row) => row.map((value) => value / 2));
  const dot = (a: number[], b: number[]): number => a.reduce((sum, value, at) => sum + value * b[at], 0);
  return x.map((query, row) => {
    const weights = x.slice(0, row + 1).map((key) => Math.exp(dot(query, key) / Math.sqrt(WIDTH)));
    const total = weights.reduce((sum, weight) => sum + weight);
    return query.map((own, at) => own + weights.reduce((sum, weight, key) => sum + weight * x[key][at], 0) / total);
  });
}

let expected = Array.from({ length: LENGTH }, (_, row) => [...start.subarray(row * WIDTH, (row + 1) * WIDTH)]);
for (let round = 0; round < ROUNDS; round++) expected = roundOnHost(expected);
check(`y after ${ROUNDS} rounds`, new Float32Array(staging.getMappedRange()), expected.flat());
device.destroy();
