import type { ErrorInfo } from '../errors.js';
import type { Shader } from '../kernel/shader.js';
import { compileInBackground } from './compile.js';
import { COMPUTE_STAGE } from './flags.js';
import { createValidated, Validation } from './validation.js';

/** Parses a shader, and gives all that it takes to compile it. */
function describe(
  device: GPUDevice,
  { label, code, storage }: Shader,
): { descriptor: GPUComputePipelineDescriptor; layout: GPUBindGroupLayout } {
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

/** A shader on one device. It is compiled off this thread once the caller yields, unless a submission cannot wait. */
export class Pipeline {
  readonly layout: GPUBindGroupLayout;
  /** Settles when it has been compiled, or has failed to be. */
  readonly validation: Validation;
  private readonly descriptor: GPUComputePipelineDescriptor;
  private made: GPUComputePipeline | undefined;
  private settle!: (compiled: Promise<ErrorInfo | undefined>) => void;

  /** @param id Tells a device's pipelines apart. */
  constructor(
    private readonly device: GPUDevice,
    shader: Shader,
    readonly id: number,
  ) {
    const parsed = createValidated(device, () => describe(device, shader));
    this.descriptor = parsed.value?.descriptor;
    this.layout = parsed.value?.layout;
    const compiled = new Promise<ErrorInfo | undefined>((resolve) => {
      this.settle = resolve;
    });
    this.validation = new Validation(parsed.validation.settled.then(() => parsed.validation.error ?? compiled));
    queueMicrotask(() => this.made ?? this.compileInBackground());
  }

  /** The compiled shader. If it is not ready, this thread compiles it. */
  get compiled(): GPUComputePipeline {
    if (this.made) return this.made;
    const { value, validation } = createValidated(this.device, () =>
      this.device.createComputePipeline(this.descriptor),
    );
    this.made = value;
    this.settle(validation.settled.then(() => validation.error));
    return value;
  }

  private async compileInBackground(): Promise<void> {
    const { pipeline, error } = await compileInBackground(this.device, () => this.descriptor);
    this.made ??= pipeline;
    this.settle(Promise.resolve(error));
  }
}

/** Compiles each shader once for a device. One that failed is tried again. */
export class PipelineCache {
  private readonly pipelines = new WeakMap<Shader, Pipeline>();
  private created = 0;

  constructor(private readonly device: GPUDevice) {}

  get(shader: Shader): Pipeline {
    const found = this.pipelines.get(shader);
    if (found && !found.validation.error) return found;
    const pipeline = new Pipeline(this.device, shader, this.created++);
    this.pipelines.set(shader, pipeline);
    return pipeline;
  }
}
