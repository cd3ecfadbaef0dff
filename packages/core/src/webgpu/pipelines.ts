import type { Shader } from '../kernel/shader.js';
import { COMPUTE_STAGE } from './flags.js';
import { type Proof, prove } from './proof.js';

/** A compiled shader. */
export interface Pipeline {
  /** Tells a device's pipelines apart. */
  readonly id: number;
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
  readonly proof: Proof;
}

/** Compiles each shader once for a device. */
export class PipelineCache {
  private readonly pipelines = new WeakMap<Shader, Pipeline>();
  private created = 0;

  constructor(private readonly device: GPUDevice) {}

  get(shader: Shader): Pipeline {
    let found = this.pipelines.get(shader);
    if (!found || found.proof.problem) {
      const { value, proof } = prove(this.device, () => this.compile(shader));
      found = { ...value, id: this.created++, proof };
      this.pipelines.set(shader, found);
    }
    return found;
  }

  private compile({ label, code, storage }: Shader): Pick<Pipeline, 'pipeline' | 'layout'> {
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
    const pipeline = device.createComputePipeline({
      label,
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ label, code }), entryPoint: 'main' },
    });
    return { pipeline, layout };
  }
}
