// The shader that computes outputs with no reduction. It walks memory in order, whatever the rows are.
import { unroll } from '@wgops/core/internal';
import { type Code, type ShaderSource, wgsl } from '@wgops/core/kernel';
import { elementLoad, operandBindings, operandTypes, vectorLoads, writeBindings } from './access.js';
import { outputFormulas, outputStores } from './outputs.js';
import { entriesOf } from './program.js';
import type { Tile } from './tiling.js';
import type { View } from './view.js';

/** An item is what a thread stores at once. Declares `loadItem(at)` and `storeItem(item, at)`, by its first index. */
function vectorItems(view: View): Code {
  return wgsl`
    ${vectorLoads(view)}
    ${outputStores(view)}
    struct Item {
      rowInfo: RowInfo,
      fetched: Fetched,
    }
    fn loadItem(at: u32) -> Item {
      let rowInfo = loadRowInfo(at / params.length);
      return Item(rowInfo, fetch(rowInfo, at - rowInfo.start));
    }
    fn storeItem(item: Item, at: u32) {
      let first = at - item.rowInfo.start;
      storeOutputs(unpack(item.fetched, item.rowInfo, first), item.rowInfo, first);
    }`;
}

/** The same for words, whose two halves may belong to different rows. */
function wordItems(view: View): Code {
  const isPair = view.run === 2;
  const isStrided = view.access === 'strided';
  return wgsl`
    ${elementLoad(view)}
    ${outputFormulas(view.program)}
    fn outputsAt(at: u32) -> Outputs {
      let step = ${isStrided ? 'at / params.inner' : 'at'};
      let row = step / params.length${isStrided && ' * params.inner + at % params.inner'};
      return outputsOf(loadElement(loadRowInfo(row), step % params.length, at));
    }
    alias Item = array<Outputs, ${view.run}>;
    fn loadItem(at: u32) -> Item {
      return Item(outputsAt(at)${isPair && ', outputsAt(min(at + 1u, params.size - 1u))'});
    }
    fn storeItem(item: Item, at: u32) {
      ${entriesOf(view.program.outputs).map(([name, { type }]) =>
        isPair
          ? `${name}[at / 2u] = stored_${type}(vec2f(item[0].${name}, select(0.0, item[1].${name}, at + 1u < params.size)));`
          : `${name}[at] = item[0].${name};`,
      )}
    }`;
}

/** The shader for a program that does not reduce. Its outputs are halves if any operand that runs along rows is. */
export function writeShader(view: View, { threads, loads }: Tile): ShaderSource<string, string> {
  const { program, access } = view;
  const { run } = view;
  return {
    bindings: { ...operandBindings(view), ...writeBindings(program.outputs, access) },
    uniforms: { ...program.uniforms, length: 'u32', inner: 'u32', size: 'u32' },
    threads,
    fault: program.fault,
    declarations: [operandTypes(view), access === 'wide' ? vectorItems(view) : wordItems(view)],
    main: wgsl`
      let last = (params.size - 1u) / ${run}u * ${run}u;
      ${unroll(loads, (at) => `let at${at} = ((group * ${loads}u + ${at}u) * ${threads}u + thread) * ${run}u;`)}
      ${unroll(loads, (at) => `let item${at} = loadItem(min(at${at}, last));`)}
      ${unroll(loads, (at) => `if (at${at} <= last) { storeItem(item${at}, at${at}); }`)}`,
  };
}
