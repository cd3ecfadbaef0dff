// The second half of a row program, which both shaders share: the values of the outputs, and their stores.
import { unroll } from '@wgops/core/internal';
import { type Code, wgsl } from '@wgops/core/kernel';
import { formulaScope, storeVector } from './access.js';
import { entriesOf, type RowProgram } from './program.js';
import type { View } from './view.js';

/** Declares `Outputs` and `outputsOf(element)`, which also takes `results` if the program reduces. */
export function outputFormulas(program: RowProgram): Code {
  const outputs = entriesOf(program.outputs);
  return wgsl`
    struct Outputs {
      ${outputs.map(([name]) => `${name}: f32,`)}
    }
    fn outputsOf(element: Element${program.reduce && ', results: Results'}) -> Outputs {
      ${formulaScope(program)}
      ${entriesOf(program.reduce?.results).map(([name]) => `let ${name} = results.${name};`)}
      return Outputs(${outputs.map(([, { value }]) => value).join(', ')});
    }`;
}

/** Declares `storeOutputs(vector, rowInfo, first)`, which also takes `results` if the program reduces. */
export function outputStores(view: View): Code {
  const { program, width } = view;
  const valuesOf = (name: string): string[] => Array.from({ length: width }, (_, at) => `values${at}.${name}`);
  return wgsl`
    ${outputFormulas(program)}
    fn storeOutputs(vector: Vector, rowInfo: RowInfo, first: u32${program.reduce && ', results: Results'}) {
      ${unroll(width, (at) => wgsl`let values${at} = outputsOf(vector[${at}]${program.reduce && ', results'});`)}
      ${entriesOf(program.outputs).map(([name, { type }]) => storeVector(view, name, type, valuesOf(name)))}
    }`;
}
