import type { ErrorInfo } from '../errors.js';
import { MATRIX_DIRECTIVES } from './matrix.js';
import { createMemo } from './memo.js';
import { type Code, formatWgsl, wgsl } from './wgsl.js';

/** A storage buffer that a shader sees as an array. */
export interface Binding {
  /** The WGSL type of the array's elements. */
  readonly element: string;
  /** Whether the shader writes to it. */
  readonly writable: boolean;
}

/** A binding that the shader only reads. */
export function reads(element: string): Binding {
  return { element, writable: false };
}

/** A binding that the shader writes. */
export function writes(element: string): Binding {
  return { element, writable: true };
}

/** The type of a uniform. */
export type UniformType = 'u32' | 'i32' | 'f32';

/** A shader, declared once. Its header, its layout and the packing of its uniforms follow from this. */
export interface ShaderSource<B extends string, U extends string> {
  /** Storage buffers by their names in the code. One that is `false` is left out. */
  readonly bindings: Readonly<Record<B, Binding | false>>;
  /** Scalars, which the code reads as `params.name`. */
  readonly uniforms: Readonly<Record<U, UniformType>>;
  /** Threads in a workgroup. */
  readonly threads: number;
  /** Enables f16, subgroups and subgroup matrices, and gives `main` its `subgroup` and `lane`. */
  readonly usesMatrices?: boolean;
  /**
   * Declares `raiseFault(a: u32, b: u32)`, at the cost of one binding. This makes the error from its
   * arguments and the launch's uniforms.
   */
  readonly fault?: (a: number, b: number, uniforms: Readonly<Record<NoInfer<U>, number>>) => ErrorInfo;
  /** Types, workgroup variables and functions. */
  readonly declarations?: Code;
  /** The entry point's body. It has `group`, the workgroup's index in the launch, and `thread`, its own in that. */
  readonly main: Code;
}

/**
 * A shader that is ready to dispatch. Binding 0 of its code is `params`, a struct of 32-bit words: `uniforms`, and then
 * those that the back end supplies. `groups` is the launch's, and `baseGroup` is the index of the grid's first
 * workgroup, 0 unless the launch is cut. The grid may have rows, and more workgroups than `groups`: the excess returns.
 *
 * A shader with `source.fault` has one more word, `faultAt`, and its last binding is the back end's error buffer. Three
 * words there, from index `faultAt`, must start as zeros. The first `raiseFault(a, b)` sets them to 1, `a` and `b`.
 */
export interface Shader<B extends string = string, U extends string = string> {
  /** Its name and configuration. */
  readonly label: string;
  /** Its whole text. */
  readonly code: string;
  /** What it was made from. */
  readonly source: ShaderSource<B, U>;
  /** Its uniforms, in their order in memory. */
  readonly uniforms: readonly { readonly name: string; readonly type: UniformType }[];
  /** Its storage buffers, in the order of their binding numbers from 1. */
  readonly storage: readonly (Binding & { readonly name: string })[];
}

/** The last binding of a shader that can fault. */
export const ERROR_BINDING = 'errorBuffer';

const RAISE_FAULT = /* @__PURE__ */ wgsl`
  fn raiseFault(a: u32, b: u32) {
    if (atomicExchange(&errorBuffer[params.faultAt], 1u) == 0u) {
      atomicStore(&errorBuffer[params.faultAt + 1u], a);
      atomicStore(&errorBuffer[params.faultAt + 2u], b);
    }
  }`;

function assemble<B extends string, U extends string>(source: ShaderSource<B, U>): Omit<Shader<B, U>, 'label'> {
  const bindings = { ...source.bindings, [ERROR_BINDING]: source.fault !== undefined && writes('atomic<u32>') };
  const storage = Object.entries<Binding | false>(bindings).flatMap(([name, binding]) =>
    binding ? [{ name, ...binding }] : [],
  );
  const uniforms = Object.entries<UniformType>(source.uniforms).map(([name, type]) => ({ name, type }));
  const code = formatWgsl(wgsl`
    ${source.usesMatrices && MATRIX_DIRECTIVES}
    struct Params {
      ${uniforms.map(({ name, type }) => `${name}: ${type},`)}
      groups: u32,
      baseGroup: u32,
      ${source.fault && 'faultAt: u32,'}
    }
    @group(0) @binding(0) var<uniform> params: Params;
    ${storage.map(({ name, element, writable }, at) => {
      return `@group(0) @binding(${at + 1}) var<storage, ${writable ? 'read_write' : 'read'}> ${name}: array<${element}>;`;
    })}
    ${source.fault && RAISE_FAULT}
    ${source.declarations}
    @compute @workgroup_size(${source.threads})
    fn main(
      @builtin(workgroup_id) groupId: vec3u,
      @builtin(num_workgroups) grid: vec3u,
      ${source.usesMatrices && '@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32,'}
      @builtin(local_invocation_index) thread: u32,
    ) {
      let group = params.baseGroup + groupId.y * grid.x + groupId.x;
      if (group >= params.groups) { return; }
      ${source.main}
    }`);
  return { code, source, uniforms, storage };
}

/** A shader that is generated when it is first looked into, so that a warm-up can generate each in a turn of its own. */
class LazyShader<B extends string, U extends string> implements Shader<B, U> {
  private assembled: Omit<Shader<B, U>, 'label'> | undefined;

  constructor(
    readonly label: string,
    private readonly declare: () => ShaderSource<B, U>,
  ) {}

  get code(): string {
    return this.parts.code;
  }

  get source(): ShaderSource<B, U> {
    return this.parts.source;
  }

  get uniforms(): Shader['uniforms'] {
    return this.parts.uniforms;
  }

  get storage(): Shader['storage'] {
    return this.parts.storage;
  }

  private get parts(): Omit<Shader<B, U>, 'label'> {
    this.assembled ??= assemble(this.declare());
    return this.assembled;
  }
}

/**
 * A family of shaders, one for each configuration, generated once and compiled once for each device. The
 * configuration is the cache key, so it must be plain JSON and never change; and lengths belong in uniforms, not in it.
 */
export function defineShader<Config, B extends string, U extends string>(
  name: string,
  declare: (config: Config) => ShaderSource<B, U>,
): (config: Config) => Shader<B, U> {
  const shaders = createMemo<Shader<B, U>>(Number.POSITIVE_INFINITY);
  return (config) =>
    shaders(config, () => new LazyShader(`${name} ${JSON.stringify(config) ?? ''}`, () => declare(config)));
}
