import type { Backend } from './backend.js';
import type { Context } from './context.js';
import { argumentError, type ErrorInfo } from './errors.js';
import type { MatrixUnits } from './kernel/matrix.js';
import type { Shader } from './kernel/shader.js';

/** All that a kernel may know of the GPU that it runs on. */
export interface DeviceInfo {
  /** The most threads in a workgroup: at least 256. */
  readonly maxThreads: number;
  /** The most bytes of shared memory for a workgroup: at least 16 KiB. */
  readonly maxSharedBytes: number;
  /** The most storage buffers that a shader may bind: at least 8. */
  readonly maxBindings: number;
  /** The number of multiprocessors (SMs), if the device tells. */
  readonly multiprocessors?: number;
  /** The tensor cores that WGSL's subgroup matrices reach, or a sentence that says why there are none. */
  readonly matrixUnits: MatrixUnits | string;
  /** Whether a CPU emulates the GPU. Such a device compiles slowly, and gains nothing from large tiles. */
  readonly isSoftware: boolean;
}

/** The start of a block, bound to a shader. */
export interface BoundMemory<Memory extends object = object> {
  /** The block. */
  readonly memory: Memory;
  /** The tensor's length, which may be zero. A shader may index past it, and must then not leave the block. */
  readonly bytes: number;
}

/** One launch of a shader. The back end may keep it, and change its arrays. */
export interface Launch<Memory extends object = object> {
  /** One for each of `shader.storage`, but for the error buffer. A block that is written appears only once. */
  readonly buffers: readonly BoundMemory<Memory>[];
  /** The bits of each of `shader.uniforms`, as integers to be stored modulo 2³². */
  readonly uniforms: number[];
  /** The number of workgroups, from 1 to 65,535². */
  readonly groups: number;
  /** An upper bound on one workgroup's floating-point operations, or 0 if the launch is short. */
  readonly flopsPerGroup: number;
  /** About how many bytes it moves, if not all that it binds. */
  readonly movedBytes?: number;
  /** For a shader that can fault: makes the call's error from the two arguments in its record. It never throws. */
  readonly fault: ((a: number, b: number) => ErrorInfo) | undefined;
}

/** A back end that runs WGSL, and so every kernel that is keyed `'wgsl'`. */
export interface ShaderBackend<Memory extends object = object, Name extends string = string>
  extends Backend<Memory, Name> {
  /** The device's limits and size. */
  readonly info: DeviceInfo;
  /** Compiles a shader ahead of its first launch, unless that is done already. An error should name `operator`. */
  compile(shader: Shader, operator: string): Promise<void>;
  /** Queues a launch, and compiles the shader if need be. It runs only inside `execute`. */
  launch(shader: Shader, launch: Launch<Memory>): void;
}

export function isShaderBackend(backend: Backend): backend is ShaderBackend {
  return 'launch' in backend && 'compile' in backend && 'info' in backend;
}

/** The context's back end. Throws unless it runs shaders. */
export function shaderBackendOf(operator: string, context: Context): ShaderBackend {
  const { engine: backend, runsShaders } = context;
  if (runsShaders) return backend as ShaderBackend;
  throw argumentError('INVALID_ARGUMENT', operator, "the context's back end", 'one that runs shaders', backend.name);
}
