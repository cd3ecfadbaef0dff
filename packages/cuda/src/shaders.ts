// Runs the kit's WGSL shaders, as the CUDA C++ that they translate to.
import type { Launch, Shader } from '@wgops/core/kernel';
import type { FaultBuffer } from './faults.js';
import { Launcher } from './launcher.js';
import type { Generated, Modules } from './modules.js';
import type { Block } from './pool.js';
import type { Stream } from './stream.js';
import { entryOf, TRANSLATION_OPTIONS, TRANSLATOR_DIGEST, translate } from './translate/index.js';

/** `groups`, `baseGroup` and `faultAt` follow a shader's own uniforms. */
const EXTRA_UNIFORMS = 3;
/** A binding is `{ T* data; unsigned long long bytes; }`. */
const BINDING_BYTES = 16;
const MAX_GRID_WIDTH = 2 ** 31 - 1;

export class ShaderRunner {
  private readonly launchers = new WeakMap<Shader, Launcher>();

  constructor(
    private readonly stream: Stream,
    private readonly modules: Modules,
    private readonly faults: FaultBuffer,
    private readonly architecture: number,
  ) {}

  async compile(shader: Shader, operator: string): Promise<void> {
    if (this.launchers.has(shader)) return;
    await this.modules.prepare(operator, this.programOf(shader));
    this.stream.enter(operator);
    this.load(shader);
  }

  launch(shader: Shader, { buffers, uniforms, groups, fault }: Launch<Block>): void {
    const launcher = this.launchers.get(shader) ?? this.load(shader);
    const { view, offsets } = launcher;
    let at = offsets[0];
    for (let index = 0; index < uniforms.length; index++, at += 4) view.setUint32(at, uniforms[index], true);
    // `baseGroup` stays 0, since no launch is cut into ranges.
    view.setUint32(at, groups, true);
    if (fault) view.setUint32(at + 8, this.faults.claim(fault), true);
    for (let index = 0; index < buffers.length; index++) {
      const { memory, bytes } = buffers[index];
      // As on WebGPU, a shader sees at least one vec4 of a block that has room for it.
      bind(view, offsets[index + 1], memory, memory.size > 0 && bytes < 16 ? 16 : bytes);
    }
    const rows = Math.ceil(groups / MAX_GRID_WIDTH);
    launcher.launch(Math.ceil(groups / rows), rows, 1);
  }

  /** A shader that is in the disk cache is never translated. */
  private programOf({ label, code }: Shader): Generated {
    return {
      label,
      origin: [TRANSLATOR_DIGEST, entryOf(label), code],
      options: [`--gpu-architecture=sm_${this.architecture}`, ...TRANSLATION_OPTIONS],
      get code(): string {
        return translate(code, label).code;
      },
    };
  }

  private load(shader: Shader): Launcher {
    const { label, uniforms, storage, source } = shader;
    const handle = this.modules.functionOf(this.programOf(shader), entryOf(label), 0);
    const sizes = [4 * (uniforms.length + EXTRA_UNIFORMS), ...storage.map(() => BINDING_BYTES)];
    const launcher = new Launcher(this.stream, { label, handle, threads: source.threads, sharedBytes: 0 }, sizes);
    if (source.fault) bind(launcher.view, launcher.offsets[storage.length], this.faults.block, this.faults.block.size);
    this.launchers.set(shader, launcher);
    return launcher;
  }
}

/** No tensor has 2³² bytes, so the length's high word stays 0. */
function bind(view: DataView, at: number, { pointer }: Block, bytes: number): void {
  view.setBigUint64(at, pointer, true);
  view.setUint32(at + 8, bytes, true);
}
