import type { Context } from '../context.js';
import { argumentError, checkInteger, WgopsError } from '../errors.js';
import { checkTensor, memoryOf, type Tensor } from '../tensor.js';
import { type BoundMemory, webgpuBackendOf } from '../webgpu/backend.js';
import { FAULT_BINDING, type Shader } from './shader.js';

/** The arguments of one launch. */
export interface Dispatch<B extends string, U extends string> {
  /** A tensor for each of the shader's bindings. */
  readonly bindings: Readonly<Partial<Record<B, Tensor>>>;
  /** A value for each of its uniforms. */
  readonly uniforms: Readonly<Record<U, number>>;
  /** The number of workgroups: any, including none. */
  readonly groups: number;
}

/** The most workgroups that every device takes in one dimension. */
const GRID_WIDTH = 65535;

function packUniforms(
  { label, source }: Shader,
  values: Readonly<Record<string, number>>,
  groups: number,
): Uint32Array {
  const names = Object.keys(source.uniforms);
  const words = new Uint32Array(4 * Math.ceil((names.length + 1) / 4));
  const floats = new Float32Array(words.buffer);
  names.forEach((name, at) => {
    if (values[name] === undefined) throw argumentError('INVALID_ARGUMENT', label, name, 'a number', undefined);
    (source.uniforms[name] === 'f32' ? floats : words)[at] = values[name];
  });
  words[names.length] = groups;
  return words;
}

/** Refuses here what WebGPU would answer by dropping a command buffer, and other calls' work with it. */
function bind(context: Context, { label, storage }: Shader, tensors: Partial<Record<string, Tensor>>): BoundMemory[] {
  const bound = storage.map(({ name }): BoundMemory => {
    const tensor = name === FAULT_BINDING ? context.zeros([3], 'u32') : tensors[name];
    checkTensor(label, name, tensor, { context });
    return { memory: memoryOf(tensor), bytes: tensor.byteLength };
  });
  const shared = storage.find(
    ({ writable }, own) => writable && bound.some(({ memory }, at) => at !== own && memory === bound[own].memory),
  );
  if (!shared) return bound;
  throw new WgopsError(
    'INVALID_ARGUMENT',
    label,
    `${shared.name} is written, so no other binding may share its memory`,
  );
}

/** For WebGPU kernels: queues one launch of a shader. */
export function dispatch<B extends string, U extends string>(
  context: Context,
  shader: Shader<B, U>,
  { bindings, uniforms, groups }: Dispatch<NoInfer<B>, NoInfer<U>>,
): void {
  if (!context.executing) throw new WgopsError('INVALID_ARGUMENT', 'dispatch', 'only a running kernel may call it');
  checkInteger(shader.label, 'groups', groups, 0);
  if (groups === 0) return;
  const backend = webgpuBackendOf('dispatch', context.engine);
  const { fault } = shader.source;
  const bound = bind(context, shader, bindings);
  // The entry point puts a workgroup's index together from its row and column, and drops the excess.
  const rows = Math.ceil(groups / GRID_WIDTH);
  const words = packUniforms(shader, uniforms, groups);
  backend.launch(shader, words, bound, [Math.ceil(groups / rows), rows]);
  if (fault) backend.report(bound[bound.length - 1], ([raised, a, b]) => (raised ? fault(a, b) : undefined));
}
