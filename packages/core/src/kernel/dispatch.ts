import type { Context } from '../context.js';
import { argumentError, checkInteger, WgopsError } from '../errors.js';
import { nextTurn } from '../next-turn.js';
import { type BoundMemory, type Launch, shaderBackendOf } from '../shader-backend.js';
import { checkTensor, memoryOf, type Tensor } from '../tensor.js';
import { compileInWarmUp } from '../warm-up.js';
import { ERROR_BINDING, type Shader } from './shader.js';

/** The arguments of one launch. */
export interface Dispatch<B extends string, U extends string> {
  /** A tensor for each of the shader's bindings. */
  readonly bindings: Readonly<Partial<Record<B, Tensor>>>;
  /** A value for each of its uniforms. */
  readonly uniforms: Readonly<Record<U, number>>;
  /** The number of workgroups, from none to 65,535². */
  readonly groups: number;
  /**
   * An upper bound on one workgroup's floating-point operations, for a launch that may run long. Unless the device is
   * known to be fast, such a launch runs as consecutive ranges of workgroups, each short enough for Windows' 2 s
   * watchdog. `group` and `params.groups` mean the same in every range, so the results are the same bits.
   */
  readonly flopsPerGroup?: number;
  /** About how many bytes it moves, if that may be far fewer than it binds. WebGPU submits its queue once enough are waiting. */
  readonly movedBytes?: number;
}

const MAX_GROUPS = 65535 ** 2;

const float = /* @__PURE__ */ new Float32Array(1);
const floatBits = /* @__PURE__ */ new Int32Array(float.buffer);

/** The words of the shader's own uniforms, which start its `Params`. */
function packUniforms({ label, uniforms }: Shader, values: Readonly<Record<string, number>>): number[] {
  return uniforms.map(({ name, type }) => {
    const value = values[name];
    if (value === undefined) throw argumentError('INVALID_ARGUMENT', label, name, 'a number', undefined);
    if (type !== 'f32') return value;
    float[0] = value;
    return floatBits[0];
  });
}

/** Refuses here what a device would answer by dropping a submission, and other calls' work with it. */
function bind(context: Context, { label, storage }: Shader, tensors: Partial<Record<string, Tensor>>): BoundMemory[] {
  const rule = { context };
  const bound: BoundMemory[] = [];
  for (const { name, writable } of storage) {
    if (name === ERROR_BINDING) continue;
    const tensor = tensors[name];
    checkTensor(label, name, tensor, rule);
    const memory = memoryOf(tensor);
    for (let other = 0; other < bound.length; other++) {
      if (bound[other].memory !== memory || !(writable || storage[other].writable)) continue;
      const detail = `${writable ? name : storage[other].name} is written, so no other binding may share its memory`;
      throw new WgopsError('INVALID_ARGUMENT', label, detail);
    }
    bound.push({ memory, bytes: tensor.byteLength });
  }
  return bound;
}

/** It runs long after the call, where an exception would reach no one. So that becomes the call's fault too. */
function faultOf(describe: NonNullable<Shader['source']['fault']>, uniforms: Record<string, number>): Launch['fault'] {
  return (a, b) => {
    try {
      return describe(a, b, uniforms);
    } catch (error) {
      return { code: 'DEVICE_ERROR', detail: `a shader raised a fault (${a}, ${b}), and describing it threw ${error}` };
    }
  };
}

/** For GPU kernels: queues one launch of a shader. */
export function dispatch<B extends string, U extends string>(
  context: Context,
  shader: Shader<B, U>,
  { bindings, uniforms, groups, flopsPerGroup = 0, movedBytes }: Dispatch<NoInfer<B>, NoInfer<U>>,
): void {
  if (!context.executing) throw new WgopsError('INVALID_ARGUMENT', 'dispatch', 'only a running kernel may call it');
  checkInteger(shader.label, 'groups', groups, 0, MAX_GROUPS);
  if (!(Number.isFinite(flopsPerGroup) && flopsPerGroup >= 0)) {
    throw argumentError('INVALID_ARGUMENT', shader.label, 'flopsPerGroup', 'a finite number, 0 or more', flopsPerGroup);
  }
  if (groups === 0) return;
  const engine = shaderBackendOf('dispatch', context);
  const operator = context.executing;
  if (context.dryRun) {
    compileInWarmUp(context, shader, async () => {
      // Generating a shader and parsing it are both slow, so the event loop gets a turn between them.
      void shader.code;
      await nextTurn();
      if (!context.disposed) await engine.compile(shader, operator);
    });
    return;
  }
  const buffers = bind(context, shader, bindings);
  const fault = shader.source.fault && faultOf(shader.source.fault, { ...uniforms });
  engine.launch(shader, {
    buffers,
    uniforms: packUniforms(shader, uniforms),
    groups,
    flopsPerGroup,
    movedBytes,
    fault,
  });
}
