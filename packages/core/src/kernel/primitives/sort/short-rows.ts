// Rows that fit in workgroup memory take one dispatch, whatever their keys: a bitonic network, several rows to a
// workgroup. Positions break ties, which makes it stable.
import type { Context } from '../../../context.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { defineShader, reads, writes } from '../../shader.js';
import { wgsl } from '../../wgsl.js';
import { ceilLog2 } from '../powers.js';
import type { SortedKeys } from './radix-sort.js';

const THREADS = 256;
/** The longest row: its keys and positions fill the 16 KiB that every device has. */
export const SHORT_ROW = 2048;

const shader = /* @__PURE__ */ defineShader('sortShortRows', ({ slots }: { slots: number }) => ({
  bindings: { keys: reads('u32'), sorted: writes('u32'), order: writes('u32') },
  uniforms: { rows: 'u32', length: 'u32', rowShift: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    // (key, position). Each row is padded to a power of two with pairs that sort last.
    var<workgroup> pairs: array<vec2u, ${slots}>;
    struct Place {
      position: u32,
      index: u32,
      isInside: bool,
    }
    fn placeOf(group: u32, slot: u32) -> Place {
      let row = group * (${slots}u >> params.rowShift) + (slot >> params.rowShift);
      let position = slot & ((1u << params.rowShift) - 1u);
      return Place(position, row * params.length + position, row < params.rows && position < params.length);
    }
    fn putInOrder(low: u32, high: u32) {
      let a = pairs[low];
      let b = pairs[high];
      if (a.x > b.x || (a.x == b.x && a.y > b.y)) {
        pairs[low] = b;
        pairs[high] = a;
      }
    }`,
  main: wgsl`
    for (var slot = thread; slot < ${slots}u; slot += ${THREADS}u) {
      let place = placeOf(group, slot);
      pairs[slot] = vec2u(0xffffffffu, place.position);
      if (place.isInside) { pairs[slot].x = keys[place.index]; }
    }
    for (var run = 1u; run < (1u << params.rowShift); run *= 2u) {
      for (var span = run; span > 0u; span /= 2u) {
        // A merge's first step pairs one run with the mirror image of the next, so every run rises.
        let partner = select(span, 2u * span - 1u, span == run);
        workgroupBarrier();
        for (var pair = thread; pair < ${slots / 2}u; pair += ${THREADS}u) {
          let low = 2u * pair - (pair & (span - 1u));
          putInOrder(low, low ^ partner);
        }
      }
    }
    workgroupBarrier();
    for (var slot = thread; slot < ${slots}u; slot += ${THREADS}u) {
      let place = placeOf(group, slot);
      if (place.isInside) {
        sorted[place.index] = pairs[slot].x;
        order[place.index] = pairs[slot].y;
      }
    }`,
}));

export function sortShortRows(context: Context, keys: Tensor, length: number, { sorted, order }: SortedKeys): void {
  const [rows, rowShift] = [keys.size / length, ceilLog2(length)];
  const slots = Math.max(2 * THREADS, 2 ** rowShift);
  dispatch(context, shader({ slots }), {
    bindings: { keys, sorted, order },
    uniforms: { rows, length, rowShift },
    groups: Math.ceil(rows / (slots >> rowShift)),
  });
}
