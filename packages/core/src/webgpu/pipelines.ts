import type { Shader } from '../kernel/shader.js';
import { compileInBackground } from './compile.js';
import { COMPUTE_STAGE } from './flags.js';
import { type Problem, type Proof, prove } from './proof.js';

/** A compiled shader. */
export interface Pipeline {
  /** Tells a device's pipelines apart. */
  readonly id: number;
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
  /** Absent for one that was compiled in the background, which is handed over only if it is sound. */
  readonly proof?: Proof;
}

/** Compiles each shader once for a device. */
export class PipelineCache {
  private readonly pipelines = new WeakMap<Shader, Pipeline>();
  private readonly compiling = new Map<Shader, Promise<Problem | undefined>>();
  private created = 0;

  constructor(private readonly device: GPUDevice) {}

  /** Whether `get` would compile nothing. */
  has(shader: Shader): boolean {
    const found = this.pipelines.get(shader);
    return found !== undefined && !found.proof?.problem;
  }

  /** The shader's pipeline, compiled on this thread if need be. */
  get(shader: Shader): Pipeline {
    const found = this.pipelines.get(shader);
    if (found && !found.proof?.problem) return found;
    const { value, proof } = prove(this.device, () => {
      const { descriptor, layout } = this.describe(shader);
      return { pipeline: this.device.createComputePipeline(descriptor), layout };
    });
    const made = { ...value, id: this.created++, proof };
    this.pipelines.set(shader, made);
    return made;
  }

  /** Compiles the shader on another thread, unless that has been done or begun. */
  async prepare(shader: Shader): Promise<Problem | undefined> {
    if (this.has(shader)) return undefined;
    const compiling = this.compiling.get(shader) ?? this.compile(shader).finally(() => this.compiling.delete(shader));
    this.compiling.set(shader, compiling);
    return compiling;
  }

  private async compile(shader: Shader): Promise<Problem | undefined> {
    let layout!: GPUBindGroupLayout;
    const { pipeline, problem } = await compileInBackground(this.device, () => {
      const described = this.describe(shader);
      layout = described.layout;
      return described.descriptor;
    });
    if (pipeline && !this.has(shader)) this.pipelines.set(shader, { pipeline, layout, id: this.created++ });
    return problem;
  }

  private describe({ label, code, storage }: Shader): {
    descriptor: GPUComputePipelineDescriptor;
    layout: GPUBindGroupLayout;
  } {
    const { device } = this;
    // An explicit layout, since an automatic one leaves out the bindings that this configuration never reads.
    const types = storage.map(({ writable }): GPUBufferBindingType => (writable ? 'storage' : 'read-only-storage'));
    const layout = device.createBindGroupLayout({
      entries: ['uniform' as const, ...types].map((type, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer: { type, hasDynamicOffset: type === 'uniform' },
      })),
    });
    const descriptor = {
      label,
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ label, code }), entryPoint: 'main' },
    };
    return { descriptor, layout };
  }
}
