// The unit of work in a segmented reduction is a logical warp: 1 to 32 threads of a workgroup, called its lanes. It takes
// one segment or piece, at a few places along the other two axes, and combines a run of terms or of smaller pieces.
import { type Code, unroll, wgsl } from '../../wgsl.js';
import { type Mapping, THREADS } from './plan.js';

/** Reduces a warp's totals into its first lane. In a warp of several lanes, each holds one value. */
const COMBINE_LANES = /* @__PURE__ */ wgsl`
  var<workgroup> laneTotals: array<Value, ${THREADS}>;
  fn combineLanes(thread: u32) {
    for (var span = warpLanes() / 2u; span > 0u; span /= 2u) {
      if (warpLane >= span && warpLane < 2u * span) { laneTotals[thread] = slotTotal0; }
      workgroupBarrier();
      if (warpLane < span) { slotTotal0 = combineValues(slotTotal0, laneTotals[thread + (span << params.laneStrideShift)]); }
    }
  }`;

/** `body` for each of the values that a thread holds, with the name of its running total and of its place. */
export function eachSlot({ slots }: Mapping, body: (total: string, place: string) => Code): string {
  return unroll(slots, (slot) => body(`slotTotal${slot}`, `slotPlace${slot}`));
}

/** Declares `warpOf(group, thread)`, which gives the warp's number, and `takeItem(warp, items)`. */
export function warpFunctions(mapping: Mapping): string {
  const { slots, spread, hasLanes } = mapping;
  const placeOf = (slot: number): string =>
    spread === 'columns' ? `outer, column + ${slot}u * params.rowWarps` : `outer * ${slots}u + ${slot}u, column`;
  const join = wgsl`
    let beside = thread & ((1u << params.laneStrideShift) - 1u);
    let rest = thread >> params.laneStrideShift;
    warpLane = rest & (warpLanes() - 1u);
    return group * (${THREADS}u >> params.laneShift) + (((rest >> params.laneShift) << params.laneStrideShift) | beside);`;
  return wgsl`
    struct SlotPlace {
      outer: u32,
      // Counted in values.
      column: u32,
      // One that is outside the output repeats the work of one inside, so loops need no test. It stores nothing.
      isInside: bool,
    }
    var<private> warpLane: u32;
    ${eachSlot(mapping, (total, place) => `var<private> ${total}: Value;\nvar<private> ${place}: SlotPlace;`)}
    fn warpLanes() -> u32 {
      return ${hasLanes ? '1u << params.laneShift' : '1u'};
    }
    fn warpOf(group: u32, thread: u32) -> u32 {
      ${hasLanes ? join : `return group * ${THREADS}u + thread;`}
    }
    fn slotPlaceAt(outer: u32, column: u32) -> SlotPlace {
      let isInside = outer < params.outerValues && column < params.rowValues;
      return SlotPlace(min(outer, params.outerValues - 1u), min(column, params.rowValues - 1u), isInside);
    }
    // Warps are numbered as [outer, item, column].
    fn takeItem(warp: u32, items: u32) -> u32 {
      let row = warp / params.rowWarps;
      let column = warp - row * params.rowWarps;
      var outer = 0u;
      if (row >= items) { outer = row / items; }
      ${unroll(slots, (slot) => `slotPlace${slot} = slotPlaceAt(${placeOf(slot)});`)}
      ${eachSlot(mapping, (total) => `${total} = noTerms();`)}
      return row - outer * items;
    }
    // The pieces of all levels lie end to end, as [piece, outer, column].
    fn pieceIndex(piece: u32, place: SlotPlace) -> u32 {
      return (piece * params.outerValues + place.outer) * params.rowValues + place.column;
    }
    // 'count' numbers from 'first' on, which jump by 'gap' after the first 'head' of them.
    struct Run {
      first: u32,
      count: u32,
      head: u32,
      gap: u32,
    }
    fn wholeRun(first: u32, count: u32) -> Run {
      return Run(first, count, count, 0u);
    }
    fn runAt(run: Run, step: u32) -> u32 {
      return run.first + step + select(0u, run.gap, step >= run.head);
    }
    ${hasLanes && COMBINE_LANES}`;
}

/** Declares `name(run, given)`, which adds this lane's share of a run to its totals. `load` is in `given` too. */
export function runCombiner(name: string, mapping: Mapping, load: (at: string, place: string) => string): string {
  const loop = (batch: number): string => wgsl`
    for (; step + ${batch - 1}u * lanes < run.count; step += ${batch}u * lanes) {
      ${unroll(batch, (at) => `let at${at} = runAt(run, step + ${at}u * lanes);`)}
      ${unroll(batch, (at) => eachSlot(mapping, (total, place) => `let ${total}_${at} = ${load(`at${at}`, place)};`))}
      ${unroll(batch, (at) => eachSlot(mapping, (total) => `${total} = combineValues(${total}, ${total}_${at});`))}
    }`;
  return wgsl`
    fn ${name}(run: Run, given: u32) {
      let lanes = warpLanes();
      var step = warpLane;
      ${loop(mapping.batch)}
      ${loop(1)}
    }`;
}
