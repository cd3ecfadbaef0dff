import { wgsl } from '@wgops/core/kernel';

/**
 * Declares `finishRow(top, total, head)`, which ends a row's softmax. `total` is the sum of `exp(score − top)`, and
 * exactly zero only if the row saw nothing. It gives what the row's weighted sum must be multiplied by, and the lse as
 * bits, since WGSL cannot name −∞. Needs `FLOAT_FUNCTIONS`, and the binding `sink` if there is one.
 */
export function finishDeclarations(hasSink: boolean): string {
  return wgsl`
    struct RowEnd {
      factor: f32,
      lse: u32,
    }
    fn finishRow(top: f32, total: f32, head: u32) -> RowEnd {
      const MINUS_INFINITY = 0xff800000u;
      if (bitcast<u32>(total) == 0u) { return RowEnd(0.0, ${hasSink ? 'bitcast<u32>(sink[head])' : 'MINUS_INFINITY'}); }
      var most = top;
      var own = 1.0;
      var sum = total;
      ${
        hasSink &&
        `if (sink[head] > top) {
          most = sink[head];
          own = exp(top - most);
          sum = total * own + 1.0;
        } else if (bitcast<u32>(sink[head]) != MINUS_INFINITY) {
          sum += select(exp(sink[head] - top), sink[head], isNan(sink[head]));
        }`
      }
      return RowEnd(own / sum, bitcast<u32>(select(most + log(sum), sum, isNan(sum))));
    }`;
}
