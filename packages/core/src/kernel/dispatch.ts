import type { Context } from '../context.js';
import { WgopsError } from '../errors.js';
import { memoryOf, type Tensor } from '../tensor.js';
import { type BoundMemory, webgpuBackendOf } from '../webgpu/backend.js';
import { FAULT_BINDING, type Shader, type UniformType } from './shader.js';

/** The arguments of one launch. */
export interface Dispatch<B extends string, U extends string> {
  /** A tensor for each of the shader's bindings. */
  readonly bindings: Readonly<Partial<Record<B, Tensor>>>;
  /** A value for each of its uniforms. */
  readonly uniforms: Readonly<Record<U, number>>;
  /** The number of workgroups: any, including none. */
  readonly groups: number;
}

function packUniforms(
  types: Readonly<Record<string, UniformType>>,
  values: Readonly<Record<string, number>>,
): Uint32Array {
  const fields = Object.entries(types);
  const words = new Uint32Array(4 * Math.ceil(fields.length / 4));
  const floats = new Float32Array(words.buffer);
  for (const [at, [name, type]] of fields.entries()) (type === 'f32' ? floats : words)[at] = values[name];
  return words;
}

/** For WebGPU kernels: queues one launch of a shader. */
export function dispatch<B extends string, U extends string>(
  context: Context,
  shader: Shader<B, U>,
  { bindings, uniforms, groups }: Dispatch<NoInfer<B>, NoInfer<U>>,
): void {
  if (groups === 0) return;
  const backend = webgpuBackendOf('dispatch', context.engine);
  const { fault } = shader.source;
  const tensors: Partial<Record<string, Tensor>> = { ...bindings, [FAULT_BINDING]: fault && context.zeros([3], 'u32') };
  const bound = shader.storage.map(({ name }): BoundMemory => {
    const tensor = tensors[name];
    if (!tensor) throw new WgopsError('INVALID_ARGUMENT', 'dispatch', `${shader.label} needs a tensor for ${name}`);
    return { memory: memoryOf(tensor), bytes: tensor.byteLength };
  });
  // One dimension holds only 65,535 workgroups. The entry point puts the index together and drops the excess.
  const rows = Math.ceil(groups / backend.device.limits.maxComputeWorkgroupsPerDimension);
  const words = packUniforms({ ...shader.source.uniforms, groups: 'u32' }, { ...uniforms, groups });
  backend.launch(shader, words, bound, [Math.ceil(groups / rows), rows]);
  if (fault) backend.report(bound[bound.length - 1], ([raised, a, b]) => (raised ? fault(a, b) : undefined));
}
