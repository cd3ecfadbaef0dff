import { COPY_DST, UNIFORM } from './flags.js';
import type { Pipeline } from './pipelines.js';
import { type Problem, watch } from './proof.js';

/** One launch of a shader. Binding 0 is its uniforms, and `bindings` are the rest, in order. */
export interface Launch {
  readonly pipeline: Pipeline;
  readonly uniforms: Uint32Array;
  readonly bindings: readonly GPUBufferBinding[];
  /** The same for launches of one pipeline on the same bindings. Absent if a buffer is not ours to hold on to. */
  readonly key: string | undefined;
  readonly grid: readonly [number, number];
}

/** A launch, or a command that goes between passes, such as a copy. */
export type Step = Launch | ((encoder: GPUCommandEncoder) => void);

/** What every device takes as the offset of a uniform binding. */
const ALIGNMENT = 256;
const MAX_BIND_GROUPS = 4096;

/** Turns steps into submissions. */
export class StepEncoder {
  /** Every launch's uniforms, side by side. The device's queue orders each rewrite after the last submission. */
  private uniforms: GPUBuffer | undefined;
  /** A loop gets the same buffers from the pool at each step, and making a bind group costs more than all the rest. */
  private readonly bindGroups = new Map<string, GPUBindGroup>();

  constructor(private readonly device: GPUDevice) {}

  /** Submits `steps` as one command buffer. If there is a problem, none of them has run. */
  submit(steps: readonly Step[]): Promise<Problem | undefined> {
    const outcome = watch(this.device, () => this.device.queue.submit([this.encode(steps)]));
    // The buffer of uniforms may be what failed.
    outcome.then((problem) => problem && this.dispose());
    return outcome;
  }

  dispose(): void {
    this.uniforms?.destroy();
    this.uniforms = undefined;
    this.bindGroups.clear();
  }

  private encode(steps: readonly Step[]): GPUCommandBuffer {
    const stride = this.writeUniforms(steps.filter((step) => typeof step !== 'function'));
    const encoder = this.device.createCommandEncoder();
    let pass: GPUComputePassEncoder | undefined;
    let launched = 0;
    for (const step of steps) {
      if (typeof step === 'function') {
        pass?.end();
        pass = undefined;
        step(encoder);
        continue;
      }
      pass ??= encoder.beginComputePass();
      pass.setPipeline(step.pipeline.pipeline);
      pass.setBindGroup(0, this.bindGroupFor(step), [stride * launched++]);
      pass.dispatchWorkgroups(...step.grid);
    }
    pass?.end();
    return encoder.finish();
  }

  private bindGroupFor({ key, pipeline, uniforms, bindings }: Launch): GPUBindGroup {
    const known = key === undefined ? undefined : this.bindGroups.get(key);
    if (known) return known;
    const resources = [{ buffer: this.uniforms as GPUBuffer, size: uniforms.byteLength }, ...bindings];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const group = this.device.createBindGroup({ layout: pipeline.layout, entries });
    if (this.bindGroups.size === MAX_BIND_GROUPS) this.bindGroups.clear();
    if (key !== undefined) this.bindGroups.set(key, group);
    return group;
  }

  /** Gives the bytes from one launch's uniforms to the next one's. */
  private writeUniforms(launches: readonly Launch[]): number {
    if (launches.length === 0) return 0;
    const largest = launches.reduce((most, launch) => Math.max(most, launch.uniforms.byteLength), 0);
    const stride = Math.ceil(largest / ALIGNMENT) * ALIGNMENT;
    const words = new Uint32Array((launches.length * stride) / 4);
    for (const [at, launch] of launches.entries()) words.set(launch.uniforms, (at * stride) / 4);
    if (!this.uniforms || this.uniforms.size < words.byteLength) {
      this.dispose();
      this.uniforms = this.device.createBuffer({ size: 2 * words.byteLength, usage: UNIFORM | COPY_DST });
    }
    this.device.queue.writeBuffer(this.uniforms, 0, words);
    return stride;
  }
}
