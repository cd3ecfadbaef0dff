// The shader that computes outputs with no reduction. It walks memory in order, whatever the rows are.
import { unroll } from '@wgops/core/internal';
import { type Code, type ShaderSource, wgsl } from '@wgops/core/kernel';
import { elementLoad, operandBindings, operandTypes, vectorLoads, writeBindings } from './access.js';
import { outputFormulas, outputStores } from './outputs.js';
import { entriesOf } from './program.js';
import type { Tile } from './tiling.js';
import type { View } from './view.js';

/** A unit is what a thread stores at once. Declares `loadUnit(at)` and `storeUnit(unit, at)`, for its first place. */
function vectorUnits(view: View): Code {
  return wgsl`
    ${vectorLoads(view)}
    ${outputStores(view)}
    struct Unit {
      line: Row,
      fetched: Fetched,
    }
    fn loadUnit(at: u32) -> Unit {
      let line = openRow(at / params.length);
      return Unit(line, fetch(line, at - line.start));
    }
    fn storeUnit(unit: Unit, at: u32) {
      let first = at - unit.line.start;
      storeOutputs(unpack(unit.fetched, unit.line, first), unit.line, first);
    }`;
}

/** The same for words, whose two halves may belong to different rows. */
function wordUnits(view: View): Code {
  const isPair = view.run === 2;
  const isStrided = view.access === 'strided';
  return wgsl`
    ${elementLoad(view)}
    ${outputFormulas(view.program)}
    fn outputsAt(at: u32) -> Outputs {
      let step = ${isStrided ? 'at / params.inner' : 'at'};
      let row = step / params.length${isStrided && ' * params.inner + at % params.inner'};
      return outputsOf(loadElement(openRow(row), step % params.length, at));
    }
    alias Unit = array<Outputs, ${view.run}>;
    fn loadUnit(at: u32) -> Unit {
      return Unit(outputsAt(at)${isPair && ', outputsAt(min(at + 1u, params.size - 1u))'});
    }
    fn storeUnit(unit: Unit, at: u32) {
      ${entriesOf(view.program.outputs).map(([name, { type }]) =>
        isPair
          ? `${name}[at / 2u] = stored_${type}(vec2f(unit[0].${name}, select(0.0, unit[1].${name}, at + 1u < params.size)));`
          : `${name}[at] = unit[0].${name};`,
      )}
    }`;
}

/** The shader for a program that does not reduce. Its outputs are halves if any operand that runs along rows is. */
export function writeShader(view: View, { threads, loads }: Tile): ShaderSource<string, string> {
  const { program, access } = view;
  const unit = view.run;
  return {
    bindings: { ...operandBindings(view), ...writeBindings(program.outputs, access) },
    uniforms: { ...program.uniforms, length: 'u32', inner: 'u32', size: 'u32' },
    threads,
    fault: program.fault,
    declarations: [operandTypes(view), access === 'wide' ? vectorUnits(view) : wordUnits(view)],
    main: wgsl`
      let last = (params.size - 1u) / ${unit}u * ${unit}u;
      ${unroll(loads, (at) => `let at${at} = ((group * ${loads}u + ${at}u) * ${threads}u + thread) * ${unit}u;`)}
      ${unroll(loads, (at) => `let unit${at} = loadUnit(min(at${at}, last));`)}
      ${unroll(loads, (at) => `if (at${at} <= last) { storeUnit(unit${at}, at${at}); }`)}`,
  };
}
