// A schedule is a program's launches and scratch tensors for one shape, kept so that a call costs the host little.
import type { Context, Shape, Tensor } from '@wgops/core';
import { dispatch, type Shader, scratch, type Tensors } from '@wgops/core/kernel';
import type { ValueType } from './program.js';

export type Uniforms = Readonly<Record<string, number>>;

/** The bindings that are scratch tensors, by their numbers. Any other is the caller's tensor of the same name. */
export type ScratchBindings = Readonly<Record<string, number | undefined>>;

interface Launch {
  readonly shader: Shader;
  /** For each binding, its name and the number of its scratch tensor. */
  readonly sources: readonly { readonly name: string; readonly slot: number | undefined }[];
  readonly uniforms: Uniforms;
  readonly groups: number;
}

export class Schedule {
  private readonly scratchShapes: Shape[] = [];
  private readonly launches: Launch[] = [];

  /** `uniforms` are the program's own, which every launch gets. */
  constructor(readonly uniforms: Uniforms) {}

  /** Adds a scratch tensor of `count` values, and gives its number. */
  reserve(count: number, type: ValueType): number {
    return this.scratchShapes.push([count, type === 'vec4f' ? 4 : type === 'vec2f' ? 2 : 1]) - 1;
  }

  add(shader: Shader, slots: ScratchBindings, uniforms: Uniforms, groups: number): void {
    const sources = shader.storage.map(({ name }) => ({ name, slot: slots[name] }));
    this.launches.push({ shader, sources, uniforms: { ...this.uniforms, ...uniforms }, groups });
  }

  run(context: Context, inputs: Tensors, outputs: Tensors): void {
    const temporaries = this.scratchShapes.map((shape) => scratch(context, shape, 'f32'));
    for (const { shader, sources, uniforms, groups } of this.launches) {
      const bindings: Record<string, Tensor | undefined> = {};
      for (const { name, slot } of sources) {
        bindings[name] = slot === undefined ? (inputs[name] ?? outputs[name]) : temporaries[slot];
      }
      dispatch(context, shader, { bindings, uniforms, groups });
    }
    for (const temporary of temporaries) temporary.dispose();
  }
}
