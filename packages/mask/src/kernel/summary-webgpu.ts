import { defineShader, dispatch, type KernelCall, reads, wgsl, workgroupReduce, writes } from '@wgops/core/kernel';
import { negativeRecord } from './records.js';
import type { SummarizeMaskSignature } from './summary.js';

const THREADS = 64;

/** The two hidden intervals of each format, in terms of `field(n)`, the record's n-th value. */
function intervals(causal: boolean, width: number): string {
  const field = (at: number): string => `field(record + ${at}u)`;
  const first = `vec2i(${field(0)}, ${width === (causal ? 2 : 4) ? field(1) : 'params.rows'})`;
  const end = causal ? 'i32(key) + params.rows - i32(params.keys)' : field(width - 1);
  return `vec4i(normalForm(${first}), normalForm(vec2i(${width === 4 ? field(2) : 0}, ${end})))`;
}

/** One workgroup for each key tile: it writes the tile's canonical records, and reduces them to its bounds. */
const summaryShader = /* @__PURE__ */ defineShader(
  'summarizeMask',
  ({ causal, width }: { causal: boolean; width: number }) => ({
    bindings: { records: reads('i32'), canonical: writes('vec4i'), bounds: writes('vec4i') },
    uniforms: { rows: 'i32', keys: 'u32', tileKeys: 'u32', tiles: 'u32' },
    threads: THREADS,
    fault: (index, value) => negativeRecord(index, value | 0),
    declarations: wgsl`
    ${workgroupReduce('least', 'vec4i', THREADS, 'min(a, b)')}
    ${workgroupReduce('greatest', 'vec4i', THREADS, 'max(a, b)')}
    fn field(index: u32) -> i32 {
      let value = records[index];
      if (value < 0) { raiseFault(index, u32(value)); }
      return clamp(value, 0, params.rows);
    }
    fn normalForm(interval: vec2i) -> vec2i {
      return select(vec2i(params.rows, 0), interval, interval.x < interval.y);
    }`,
    main: wgsl`
    let planeStart = group / params.tiles * params.keys;
    let tileStart = group % params.tiles * params.tileKeys;
    var low = vec4i(params.rows);
    var high = vec4i(0);
    for (var key = tileStart + thread; key < min(tileStart + params.tileKeys, params.keys); key += ${THREADS}u) {
      let record = (planeStart + key) * ${width}u;
      let hidden = ${intervals(causal, width)};
      canonical[planeStart + key] = hidden;
      low = min(low, hidden);
      high = max(high, hidden);
    }
    low = least(thread, low);
    high = greatest(thread, high);
    if (thread == 0u) {
      bounds[2u * group] = vec4i(low.x, high.x, low.y, high.y);
      bounds[2u * group + 1u] = vec4i(low.z, high.z, low.w, high.w);
    }`,
  }),
);

export function gpuSummary(call: KernelCall<SummarizeMaskSignature>): void {
  const { context, inputs, outputs } = call;
  const { causal, queryLength, tileKeys } = call.attributes;
  const [, , keys, width] = inputs.records.shape;
  dispatch(context, summaryShader({ causal, width }), {
    bindings: { ...inputs, ...outputs },
    uniforms: { rows: queryLength, keys, tileKeys: Math.min(tileKeys, keys), tiles: outputs.bounds.shape[2] },
    groups: outputs.bounds.size / 8,
  });
}
