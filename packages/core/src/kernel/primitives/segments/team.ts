// The unit of work in a segmented reduction: a team of threads takes one item, a segment or a piece, at a few
// places along the other two axes, and combines a run of terms or of smaller pieces there.
import { type Code, unroll, wgsl } from '../../wgsl.js';
import { type Mapping, THREADS } from './plan.js';

/** The terms that a thread loads before it adds any. */
const BATCH = 4;

/** Leaves the team's total with its first lane. Threads in teams hold one value each. */
const COMBINE_LANES = /* @__PURE__ */ wgsl`
  var<workgroup> laneTotals: array<Value, ${THREADS}>;
  fn combineLanes(thread: u32) {
    for (var span = teamLanes() / 2u; span > 0u; span /= 2u) {
      if (teamLane >= span && teamLane < 2u * span) { laneTotals[thread] = slotTotal0; }
      workgroupBarrier();
      if (teamLane < span) { slotTotal0 = combineValues(slotTotal0, laneTotals[thread + (span << params.laneStrideShift)]); }
    }
  }`;

/** `body` for each of the values that a thread holds, with the name of its running total and of its place. */
export function eachSlot({ slots }: Mapping, body: (total: string, place: string) => Code): string {
  return unroll(slots, (slot) => body(`slotTotal${slot}`, `slotPlace${slot}`));
}

/** Declares `joinTeam(group, thread)`, which gives the team's number, and `takeItem(team, items)`. */
export function teamFunctions(mapping: Mapping): string {
  const { slots, spread, teams } = mapping;
  const placeOf = (slot: number): string =>
    spread === 'columns' ? `outer, column + ${slot}u * params.rowTeams` : `outer * ${slots}u + ${slot}u, column`;
  const join = wgsl`
    let beside = thread & ((1u << params.laneStrideShift) - 1u);
    let rest = thread >> params.laneStrideShift;
    teamLane = rest & (teamLanes() - 1u);
    return group * (${THREADS}u >> params.laneShift) + (((rest >> params.laneShift) << params.laneStrideShift) | beside);`;
  return wgsl`
    struct SlotPlace {
      outer: u32,
      // Counted in values.
      column: u32,
      // One that is outside the output repeats the work of one inside, so loops need no test. It stores nothing.
      isInside: bool,
    }
    var<private> teamLane: u32;
    ${eachSlot(mapping, (total, place) => `var<private> ${total}: Value;\nvar<private> ${place}: SlotPlace;`)}
    fn teamLanes() -> u32 {
      return ${teams ? '1u << params.laneShift' : '1u'};
    }
    fn joinTeam(group: u32, thread: u32) -> u32 {
      ${teams ? join : `return group * ${THREADS}u + thread;`}
    }
    fn slotPlaceAt(outer: u32, column: u32) -> SlotPlace {
      let isInside = outer < params.outerValues && column < params.rowValues;
      return SlotPlace(min(outer, params.outerValues - 1u), min(column, params.rowValues - 1u), isInside);
    }
    // Teams are numbered as [outer, item, column].
    fn takeItem(team: u32, items: u32) -> u32 {
      let row = team / params.rowTeams;
      let column = team - row * params.rowTeams;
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
    ${teams && COMBINE_LANES}`;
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
      let lanes = teamLanes();
      var step = teamLane;
      ${loop(BATCH)}
      ${loop(1)}
    }`;
}
