// A back end that runs the translator's output on the host, so that its results can be tested without a GPU.
import { WgopsError } from '@wgops/core';
import type { DeviceInfo, Launch, PendingError, Shader, ShaderBackend } from '@wgops/core/kernel';
import { translate } from '../../src/translate/index.js';
import { allocate, type Block, bindingOf, blockOf, type HostKernel, hostCompiler } from './build.js';

/** Narrow, so that small cases too have grids with rows, and workgroups in excess. */
const GRID_WIDTH = 7;

/** Runs each launch at once. It has the limits of a CUDA device, so that kernels choose the same shaders. */
export class HostBackend implements ShaderBackend<Block, 'translated'> {
  readonly name = 'translated';
  readonly description = 'CUDA C++ on the host';
  readonly maxTensorBytes = 2 ** 31;
  readonly info: DeviceInfo = {
    maxThreads: 1024,
    maxSharedBytes: 48 * 1024,
    maxBindings: 64,
    multiprocessors: 132,
    matrixUnits: 'the translator has no subgroup matrices',
    isSoftware: false,
  };
  /** Every shader that has been compiled. */
  readonly kernels = new Map<Shader, HostKernel>();
  private readonly build: ReturnType<typeof hostCompiler>;
  private operator = '';
  private error: Error | undefined;

  /** `folder` holds the built kernels. */
  constructor(folder: string) {
    this.build = hostCompiler(folder);
  }

  execute(operator: string, work: () => void): PendingError {
    this.operator = operator;
    this.error = undefined;
    work();
    return this.error && Promise.resolve(this.error);
  }

  async compile(shader: Shader): Promise<void> {
    this.kernelOf(shader);
  }

  launch(shader: Shader, { buffers, uniforms, groups, fault }: Launch<Block>): void {
    const errors = blockOf(new Uint32Array(3));
    const bindings = [...buffers, ...(shader.source.fault ? [{ memory: errors, bytes: 12 }] : [])];
    const params = Uint32Array.of(...uniforms, groups, 0, 0);
    const args = [params, ...bindings.map(({ memory, bytes }) => bindingOf(memory, bytes))];
    this.kernelOf(shader)(args, Math.min(groups, GRID_WIDTH), Math.ceil(groups / GRID_WIDTH));
    const [isRaised, a, b] = new Uint32Array(errors.bytes.slice().buffer);
    const raised = isRaised ? fault?.(a, b) : undefined;
    this.error ??= raised && new WgopsError(raised.code, this.operator, raised.detail);
  }

  readonly allocate = allocate;
  readonly upload = blockOf;

  zero({ bytes }: Block, length: number): void {
    bytes.fill(0, 0, length);
  }

  copy(from: Block, to: Block, length: number): void {
    to.bytes.set(from.bytes.subarray(0, length));
  }

  async read({ bytes }: Block, length: number): Promise<Uint32Array> {
    return new Uint32Array(bytes.slice(0, length).buffer);
  }

  // Nothing is queued, and the garbage collector frees the blocks.
  release(): void {}
  flush(): void {}
  async sync(): Promise<void> {}
  dispose(): void {}

  private kernelOf(shader: Shader): HostKernel {
    const kernel = this.kernels.get(shader) ?? this.build(translate(shader.code, shader.label));
    this.kernels.set(shader, kernel);
    return kernel;
  }
}
