import { FaultSheet, RECORD_WORDS } from './fault-sheet.js';
import { COPY_DST, UNIFORM } from './flags.js';
import type { Pipeline } from './pipelines.js';
import type { GpuMemory } from './pool.js';
import { type Problem, watch } from './proof.js';

/** The start of a block, bound to a shader. */
export interface BoundMemory {
  readonly memory: GpuMemory;
  readonly bytes: number;
}

/** One launch of a shader. Binding 0 is its uniforms, `bound` are the next, and the fault sheet is the last. */
export interface Launch {
  readonly pipeline: Pipeline;
  /** As 32-bit words. For a shader that can fault, the encoder appends the place of its record. */
  readonly uniforms: number[];
  readonly bound: readonly BoundMemory[];
  readonly columns: number;
  readonly rows: number;
  /** For a shader that can fault: turns the arguments of `raiseFault` into the problem. */
  readonly fault: ((a: number, b: number) => Problem) | undefined;
  /** What such a shader found in its data. It is there once the submission has been accepted. */
  finding: Promise<Problem | undefined> | undefined;
}

/** A launch, or a command that goes between passes, such as a copy. */
export type Step = Launch | ((encoder: GPUCommandEncoder) => void);

/** What every device takes as the offset of a uniform binding, in words. */
const ALIGNMENT = 64;
const MAX_BIND_GROUPS = 4096;

/** WebGPU refuses a binding shorter than one element of its array, even if the shader never reads it. */
function bindingOf({ memory: { buffer, size }, bytes }: BoundMemory): GPUBufferBinding {
  return { buffer, size: Math.min(Math.max(bytes, 16), size - (size % 4)) };
}

/** The same for launches of one pipeline on the same bindings. Absent if a buffer is not ours to hold on to. */
function keyOf({ pipeline, bound }: Launch): string | undefined {
  let key = `${pipeline.id}`;
  for (const { memory, bytes } of bound) {
    if (memory.id === undefined) return undefined;
    key += ` ${memory.id}:${bytes}`;
  }
  return key;
}

/** Turns steps into submissions. */
export class StepEncoder {
  /** Every launch's uniforms, side by side. The device's queue orders each rewrite after the last submission. */
  private uniforms: GPUBuffer | undefined;
  private words = new Uint32Array(0);
  private readonly faults: FaultSheet;
  /** A loop gets the same buffers from the pool at each step, and making a bind group costs more than all the rest. */
  private readonly bindGroups = new Map<string, GPUBindGroup>();

  constructor(private readonly device: GPUDevice) {
    this.faults = new FaultSheet(device);
  }

  /** Submits `steps` as one command buffer. If there is a problem, none of them has run. */
  submit(steps: readonly Step[]): Promise<Problem | undefined> {
    const launches = steps.filter((step) => typeof step !== 'function');
    const fallible = launches.filter(({ fault }) => fault);
    let readRecords: ReturnType<FaultSheet['close']> | undefined;
    const outcome = watch(this.device, () => {
      for (const [at, { uniforms }] of fallible.entries()) uniforms.push(at * RECORD_WORDS);
      if (this.faults.isShort(fallible.length)) this.dispose();
      const stride = this.writeUniforms(launches);
      const encoder = this.device.createCommandEncoder();
      if (fallible.length > 0) this.faults.open(encoder, fallible.length);
      this.encode(encoder, steps, stride);
      if (fallible.length > 0) readRecords = this.faults.close(encoder, fallible.length);
      this.device.queue.submit([encoder.finish()]);
    });
    return outcome.then((problem) => {
      // One of the encoder's own buffers may be what failed.
      if (problem) this.dispose();
      else if (readRecords) shareFindings(fallible, readRecords());
      return problem;
    });
  }

  dispose(): void {
    this.uniforms?.destroy();
    this.uniforms = undefined;
    this.faults.dispose();
    this.bindGroups.clear();
  }

  private encode(encoder: GPUCommandEncoder, steps: readonly Step[], stride: number): void {
    let pass: GPUComputePassEncoder | undefined;
    let current: Pipeline | undefined;
    let launched = 0;
    for (const step of steps) {
      if (typeof step === 'function') {
        pass?.end();
        pass = current = undefined;
        step(encoder);
        continue;
      }
      pass ??= encoder.beginComputePass();
      if (step.pipeline !== current) pass.setPipeline(step.pipeline.pipeline);
      current = step.pipeline;
      pass.setBindGroup(0, this.bindGroupFor(step), [stride * launched++]);
      pass.dispatchWorkgroups(step.columns, step.rows);
    }
    pass?.end();
  }

  private bindGroupFor(launch: Launch): GPUBindGroup {
    const key = keyOf(launch);
    const known = key === undefined ? undefined : this.bindGroups.get(key);
    if (known) return known;
    const { pipeline, uniforms, bound, fault } = launch;
    const resources = [
      { buffer: this.uniforms as GPUBuffer, size: 16 * Math.ceil(uniforms.length / 4) },
      ...bound.map(bindingOf),
      ...(fault ? [{ buffer: this.faults.buffer as GPUBuffer }] : []),
    ];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const group = this.device.createBindGroup({ layout: pipeline.layout, entries });
    if (this.bindGroups.size === MAX_BIND_GROUPS) this.bindGroups.clear();
    if (key !== undefined) this.bindGroups.set(key, group);
    return group;
  }

  /** Gives the bytes from one launch's uniforms to the next one's. */
  private writeUniforms(launches: readonly Launch[]): number {
    if (launches.length === 0) return 0;
    const longest = launches.reduce((most, launch) => Math.max(most, launch.uniforms.length), 0);
    const stride = Math.ceil(longest / ALIGNMENT) * ALIGNMENT;
    const length = launches.length * stride;
    if (!this.uniforms || this.words.length < length) {
      this.dispose();
      this.words = new Uint32Array(2 * length);
      this.uniforms = this.device.createBuffer({ size: this.words.byteLength, usage: UNIFORM | COPY_DST });
    }
    const { words } = this;
    launches.forEach(({ uniforms }, launch) => {
      for (let at = 0; at < uniforms.length; at++) words[launch * stride + at] = uniforms[at];
    });
    this.device.queue.writeBuffer(this.uniforms, 0, words, 0, length);
    return 4 * stride;
  }
}

function shareFindings(launches: readonly Launch[], records: Promise<Uint32Array | Problem>): void {
  launches.forEach((launch, index) => {
    const at = index * RECORD_WORDS;
    launch.finding = records.then((words) => {
      if (!(words instanceof Uint32Array)) return words;
      return words[at] ? launch.fault?.(words[at + 1], words[at + 2]) : undefined;
    });
  });
}
