// Collectives over one workgroup. Every thread must call them, and their order of operations is fixed.
import { wgsl } from './wgsl.js';

/**
 * Declares `name(thread, value)`, which gives every thread the tree-shaped reduction of all threads' values.
 * `combine` is an expression in `a` and `b`, and `threads` a power of two.
 */
export function workgroupReduce(name: string, type: string, threads: number, combine: string): string {
  return wgsl`
    var<workgroup> ${name}Values: array<${type}, ${threads}>;
    fn ${name}(thread: u32, value: ${type}) -> ${type} {
      ${name}Values[thread] = value;
      for (var span = ${threads / 2}u; span > 0u; span /= 2u) {
        workgroupBarrier();
        if (thread < span) {
          let a = ${name}Values[thread];
          let b = ${name}Values[thread + span];
          ${name}Values[thread] = ${combine};
        }
      }
      return workgroupUniformLoad(&${name}Values[0]);
    }`;
}

/** Declares `name(thread, value)`, which gives `.before`, the sum of the earlier threads' integers, and `.total`. */
export function workgroupScan(name: string, type: 'u32' | 'i32' | 'vec2u', threads: number): string {
  return wgsl`
    struct ${name}Result {
      before: ${type},
      total: ${type},
    }
    var<workgroup> ${name}Sums: array<${type}, ${threads}>;
    fn ${name}(thread: u32, value: ${type}) -> ${name}Result {
      var sum = value;
      ${name}Sums[thread] = sum;
      for (var span = 1u; span < ${threads}u; span *= 2u) {
        workgroupBarrier();
        if (thread >= span) { sum += ${name}Sums[thread - span]; }
        workgroupBarrier();
        ${name}Sums[thread] = sum;
      }
      return ${name}Result(sum - value, workgroupUniformLoad(&${name}Sums[${threads - 1}]));
    }`;
}
