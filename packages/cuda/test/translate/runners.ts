// Runs one WGSL text on WebGPU, whose answers the translator had no part in, and as translated C++ on the host.
import { requestDefaultDevice } from '@wgops/testing/targets';
import { temporaryFolder } from '@wgops/testing/vitest';
import { afterAll, expect } from 'vitest';
import { translate } from '../../src/translate/index.js';
import { bindingOf, blockOf, hostCompiler } from '../host/build.js';
import { compileFor, hasNvrtc } from '../host/nvrtc.js';

/** Gives the words of each binding after a launch. */
type Runner = (wgsl: string, bindings: readonly Uint32Array[], groups?: number) => Promise<Uint32Array[]>;

const [MAP_READ, COPY_SRC, COPY_DST, STORAGE] = [1, 4, 8, 128];

/** A shader that reads the words `input`, at binding 0, and writes the words `output`, at binding 1. */
export function shaderOf(declarations: string, main: string, threads = 64): string {
  return `@group(0) @binding(0) var<storage, read> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    ${declarations}
    @compute @workgroup_size(${threads})
    fn main(@builtin(local_invocation_index) thread: u32, @builtin(global_invocation_id) id: vec3u) {
      _ = input[0];
      ${main}
    }`;
}

/** Runs shaders on the host, for the life of the test file. NVRTC must accept each too. */
export function hostRunner(): Runner {
  const build = hostCompiler(temporaryFolder());
  return async (wgsl, bindings, groups = 1) => {
    if (hasNvrtc) expect(compileFor('sm_90', wgsl, 'test').warnings).toEqual([]);
    const blocks = bindings.map(blockOf);
    const args = blocks.map((block, at) => bindingOf(block, bindings[at].byteLength));
    build(translate(wgsl, 'test'))(args, groups);
    return blocks.map(({ bytes }, at) => new Uint32Array(bytes.slice(0, bindings[at].byteLength).buffer));
  };
}

/** Runs shaders on WebGPU, for the life of the test file. A shader must use all of its bindings. */
export async function webgpuRunner(): Promise<Runner> {
  const device = await requestDefaultDevice();
  afterAll(() => device.destroy());
  return async (code, bindings, groups = 1) => {
    const module = device.createShaderModule({ code });
    const { messages } = await module.getCompilationInfo();
    const errors = messages.filter(({ type }) => type === 'error');
    expect(errors.map(({ message, lineNum }) => `${message}: ${code.split('\n')[lineNum - 1]}`)).toEqual([]);
    const pipeline = await device.createComputePipelineAsync({ layout: 'auto', compute: { module } });
    const buffers = bindings.map((words) => {
      const buffer = device.createBuffer({ size: words.byteLength, usage: STORAGE | COPY_SRC | COPY_DST });
      device.queue.writeBuffer(buffer, 0, words as Uint32Array<ArrayBuffer>);
      return buffer;
    });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(groups);
    pass.end();
    const copies = buffers.map((buffer) => {
      const copy = device.createBuffer({ size: buffer.size, usage: MAP_READ | COPY_DST });
      encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
      return copy;
    });
    device.queue.submit([encoder.finish()]);
    await Promise.all(copies.map((copy) => copy.mapAsync(MAP_READ)));
    return copies.map((copy) => new Uint32Array(copy.getMappedRange().slice(0)));
  };
}
