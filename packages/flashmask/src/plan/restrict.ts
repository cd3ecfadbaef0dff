// Intersects a mask with a window and with each item's number of keys. The result is a mask again, unless a key would then
// be hidden from three separate runs of rows.
import type { Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  type ErrorInfo,
  type KernelCall,
  loadElements,
  Operator,
  raiseFault,
  reads,
  storeElements,
  wgsl,
  writes,
} from '@wgops/core/kernel';

/** How many keys before and after its own a row sees. */
export type Window = {
  /** Those before. */
  left: number;
  /** Those after. */
  right: number;
};

/** More than any distance between two tokens, and small enough to add to one. */
export const UNBOUNDED: number = 2 ** 29;

/** The signature of `restrictOperator`. */
export type RestrictSignature = {
  /** A mask's canonical form, and what else decides. With positions, the window is in those, and the rows' must ascend. */
  inputs: { canonical: Tensor; keyLengths?: Tensor; queryPositions?: Tensor; keyPositions?: Tensor };
  /** `[B, Hm, Sk, 4]`, not causal. */
  outputs: { records: Tensor };
  /** If `causal`, each record's second interval is its future, which moves with the item's last key. */
  attributes: Window & { causal: boolean; queryLength: number };
};

const [THIRD_INTERVAL, DESCENDING] = [0, 1];

function faultOf(kind: number, at: number): ErrorInfo {
  const detail =
    kind === DESCENDING
      ? `queryPositions must ascend under windowSize, got a fall after row ${at}`
      : `windowSize and mask together hide key ${at} from three or more runs of rows, and a mask has room for two`;
  return { code: 'INVALID_MASK', detail };
}

type Config = Record<'keyLengths' | 'queryPositions' | 'keyPositions', boolean>;

const restrictShader = /* @__PURE__ */ defineShader('restrictMask', (has: Config) => ({
  bindings: {
    canonical: reads('vec4i'),
    keyLengths: has.keyLengths && reads('i32'),
    queryPositions: has.queryPositions && reads('i32'),
    keyPositions: has.keyPositions && reads('i32'),
    records: writes('vec4i'),
  },
  uniforms: {
    rows: 'i32',
    keys: 'u32',
    perItem: 'u32',
    given: 'u32',
    count: 'u32',
    left: 'i32',
    right: 'i32',
    causal: 'u32',
  },
  threads: 256,
  fault: faultOf,
  declarations: wgsl`
    fn rowsBefore(position: i32, shift: i32) -> i32 {
      ${
        has.queryPositions
          ? `var range = vec2i(0, params.rows);
            while (range.x < range.y) {
              let middle = (range.x + range.y) / 2;
              range = select(vec2i(range.x, middle), vec2i(middle + 1, range.y), queryPositions[middle] < position);
            }
            return range.x;`
          : 'return clamp(position - shift, 0, params.rows);'
      }
    }
    // Takes from the ends of \`seen\` what \`hidden\` covers.
    fn trimmed(seen: vec2i, hidden: vec2i) -> vec2i {
      return select(seen, vec2i(max(seen.x, hidden.y), min(seen.y, hidden.x)), vec2(hidden.x <= seen.x, hidden.y >= seen.y));
    }`,
  main: wgsl`
    let index = group * 256u + thread;
    if (index >= params.count) { return; }
    ${
      has.queryPositions &&
      `for (var row = index; i32(row) + 1 < params.rows; row += params.count) {
        if (queryPositions[row + 1u] < queryPositions[row]) { raiseFault(${DESCENDING}u, row); }
      }`
    }
    let key = i32(index % params.keys);
    let length = ${has.keyLengths ? 'clamp(keyLengths[index / params.perItem], 0, i32(params.keys))' : 'i32(params.keys)'};
    let shift = length - params.rows;
    let position = ${has.keyPositions ? 'keyPositions[key]' : 'key'};
    let none = vec2i(params.rows, 0);
    var first = canonical[index % params.given].xy;
    var second = select(canonical[index % params.given].zw, vec2i(0, key - shift), params.causal != 0u);
    var seen = vec2i(rowsBefore(position - params.right, shift), rowsBefore(position + params.left + 1, shift));
    seen = trimmed(trimmed(trimmed(seen, first), second), first);
    if (key >= length || seen.x >= seen.y) {
      records[index] = vec4i(0, params.rows, none);
      return;
    }
    first = select(none, first, seen.x < first.x && first.y < seen.y);
    second = select(none, second, seen.x < second.x && second.y < seen.y);
    if (first.x <= second.y && second.x <= first.y) {
      first = vec2i(min(first.x, second.x), max(first.y, second.y));
      second = none;
    }
    var runs = array(vec2i(seen.y, params.rows), first, second, vec2i(0, seen.x));
    var record = vec4i(none, none);
    var count = 0u;
    for (var at = 0u; at < 4u; at++) {
      if (runs[at].x >= runs[at].y) { continue; }
      // As in every format, the rows before a key come second. That keeps a tile's bounds tight.
      record = select(vec4i(runs[at], record.zw), vec4i(record.xy, runs[at]), count > 0u || at == 3u);
      count++;
    }
    if (count > 2u) { raiseFault(${THIRD_INTERVAL}u, u32(key)); }
    records[index] = record;`,
}));

function gpuKernel({ context, inputs, outputs: { records }, attributes }: KernelCall<RestrictSignature>): void {
  const { canonical, keyLengths, queryPositions, keyPositions } = inputs;
  const { left, right, causal, queryLength: rows } = attributes;
  const [[, heads, keys], count] = [records.shape, records.size / 4];
  const has = { keyLengths: !!keyLengths, queryPositions: !!queryPositions, keyPositions: !!keyPositions };
  dispatch(context, restrictShader(has), {
    bindings: { ...inputs, records },
    uniforms: { rows, keys, perItem: heads * keys, given: canonical.size / 4, count, left, right, causal: +causal },
    groups: Math.ceil(count / 256),
  });
}

type Run = [start: number, end: number];

/** The same rows as the fewest runs, in order. */
function merged(runs: readonly Run[]): Run[] {
  const result: Run[] = [];
  for (const [start, end] of runs.filter(([start, end]) => start < end).sort(([a], [b]) => a - b)) {
    const last = result.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}

function cpuKernel({ context, inputs, outputs, attributes }: KernelCall<RestrictSignature>): void {
  const { left, right, causal, queryLength: rows } = attributes;
  const [, heads, keys] = outputs.records.shape;
  const canonical = loadElements(inputs.canonical);
  const [lengths, ofRows, ofKeys] = [inputs.keyLengths, inputs.queryPositions, inputs.keyPositions].map(
    (tensor) => tensor && Array.from(loadElements(tensor)),
  );
  const raise = ({ code, detail }: ErrorInfo): void => raiseFault(context, code, detail);
  const fall = ofRows?.findIndex((position, row) => ofRows[row + 1] < position) ?? -1;
  if (fall >= 0 && outputs.records.size > 0) raise(faultOf(DESCENDING, fall));
  const records = new Int32Array(outputs.records.size);
  for (let index = 0; 4 * index < records.length; index++) {
    const [key, at] = [index % keys, (4 * index) % canonical.length];
    const length = Math.min(lengths?.[Math.floor(index / (heads * keys))] ?? keys, keys);
    const clamped = (row: number): number => Math.min(Math.max(row - (length - rows), 0), rows);
    const rowsBefore = (position: number): number =>
      ofRows ? ofRows.findLastIndex((own) => own < position) + 1 : clamped(position);
    const position = ofKeys?.[key] ?? key;
    const runs = merged([
      [canonical[at], canonical[at + 1]],
      causal ? [0, clamped(key)] : [canonical[at + 2], canonical[at + 3]],
      [0, key < length ? rowsBefore(position - right) : rows],
      [rowsBefore(position + left + 1), rows],
    ]);
    if (runs.length > 2) raise(faultOf(THIRD_INTERVAL, key));
    const before = runs[0]?.[0] === 0 && runs[0][1] < rows ? runs.shift() : undefined;
    const [first = [rows, 0], second = before ?? [rows, 0]] = runs.reverse();
    records.set([...first, ...second], 4 * index);
  }
  storeElements(outputs.records, records);
}

/** Narrows a mask to a window, and to the keys that exist. */
export const restrictOperator: Operator<RestrictSignature> = /* @__PURE__ */ new Operator({
  name: 'restrictMask',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuKernel, cpuKernel),
});
