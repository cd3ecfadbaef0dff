import { wgsl } from '@wgops/core/kernel';
import { finishDeclarations } from '../finish.js';
import { type Result, ROLES, type SweepConfig, widthOf } from './roles.js';

/** The statements that store four values at quad `index` of an array of `vec2u`, in a dtype. */
function storeQuad(result: Result, dtype: string): string {
  if (dtype !== 'f32') return `${result}[index] = packResult(values);`;
  return wgsl`
    ${result}[2u * index] = bitcast<vec2u>(values.xy);
    ${result}[2u * index + 1u] = bitcast<vec2u>(values.zw);`;
}

/**
 * The forward's stores. When a line is split, `out` and `lse` are scratch space for the merge instead: each split's
 * weighted sum in f32, and its `top` and `total`. One shader does both, so that a longer sequence compiles nothing.
 */
function forwardStores(config: SweepConfig): string {
  const quads = config.valueSize / 4;
  return wgsl`
    ${finishDeclarations(config.hasSink)}
    // Stores the row's lse if this thread leads the row, and gives the factor from its sum to its result.
    fn finish_out(task: Task, row: Row, units: Units, reference: f32, total: f32, leads: bool) -> f32 {
      let top = reference * (units.score / LOG2_E);
      let unbias = exp2(-WEIGHT_BIAS);
      if (params.splits > 1u) {
        if (leads && row.exists) {
          let part = row.index * params.splits + task.split;
          lse[2u * part] = bitcast<u32>(top);
          lse[2u * part + 1u] = bitcast<u32>(total * unbias);
        }
        return units.out * unbias;
      }
      let end = finishRow(top, total * unbias, row.head);
      if (leads && row.exists) { lse[(task.batch * params.queryHeads + row.head) * params.queryLength + row.token] = end.lse; }
      return units.out * unbias * end.factor;
    }
    fn store_out(task: Task, row: Row, quad: u32, values: vec4f) {
      if (!row.exists || quad >= ${quads}u) { return; }
      let index = (row.index * params.splits + task.split) * ${quads}u + quad;
      if (params.splits > 1u) {
        ${storeQuad('out', 'f32')}
      } else {
        ${storeQuad('out', config.dtype)}
      }
    }`;
}

/** Declares `store_result(task, row, quad, values)` for each of the pass's results. */
export function storeDeclarations(config: SweepConfig): string {
  if (config.pass === 'forward') return forwardStores(config);
  return wgsl`${ROLES[config.pass].sums.map(({ result }) => {
    const quads = widthOf(config, result) / 4;
    return wgsl`
      fn store_${result}(task: Task, row: Row, quad: u32, values: vec4f) {
        if (!row.exists || quad >= ${quads}u) { return; }
        let index = row.index * ${quads}u + quad;
        ${storeQuad(result, config.results[result] as string)}
      }`;
  })}`;
}

/** The factor from an owned row's sum to its result. `total` is the row's whole sum of weights. */
export function resultFactor(result: Result, row: number, total: string, leads: string): string {
  if (result !== 'out') return `units.${result}`;
  return `finish_out(task, row${row}, units, reference${row}, ${total}, ${leads})`;
}
