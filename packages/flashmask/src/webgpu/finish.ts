/**
 * Declares `finishRow(top, total, sink)`, which ends a row's softmax. `total` is the sum of `exp(score − top)`, and
 * exactly zero only if the row saw nothing. The sink and the lse are bits, since WGSL cannot name −∞: `NO_SINK` is that.
 * Needs `FLOAT_FUNCTIONS`.
 */
export const FINISH_DECLARATIONS: string = `
  const NO_SINK = 0xff800000u;
  struct RowEnd {
    // What the row's weighted sum must be multiplied by.
    factor: f32,
    lse: u32,
    sinkWeight: f32,
  }
  // exp(a − b) for a ≤ b. Where that is 0 in f32 it selects the 0, since the difference may be infinite.
  fn expBelow(a: f32, b: f32) -> f32 {
    return select(exp(a - b), 0.0, a < b - 128.0);
  }
  fn finishRow(top: f32, total: f32, sink: u32) -> RowEnd {
    if (bitcast<u32>(total) == 0u) { return RowEnd(0.0, sink, 1.0); }
    var most = top;
    var own = 1.0;
    var other = 0.0;
    if (sink != NO_SINK) {
      let logit = bitcast<f32>(sink);
      if (logit > top) {
        most = logit;
        own = expBelow(top, logit);
        other = 1.0;
      } else {
        other = select(expBelow(logit, top), logit, isNan(logit));
      }
    }
    let sum = total * own + other;
    return RowEnd(own / sum, bitcast<u32>(select(most + log(sum), sum, isNan(sum))), other / sum);
  }`;

/** The last argument of `finishRow`, from the binding `sink` if there is one. */
export function sinkOf(hasSink: boolean, head: string): string {
  return hasSink ? `bitcast<u32>(sink[${head}])` : 'NO_SINK';
}

/** Declares `packLow(values)`: what rounding them to bf16 leaves out, cut to bf16. Needs `quadFunctions('bf16')`. */
export const PACK_LOW: string = `
  fn packLow(values: vec4f) -> vec2u {
    let bits = bitcast<vec4u>(values - unpackQuad(packQuad(values)));
    return (bits.xz >> vec2u(16u)) | (bits.yw & vec2u(0xffff0000u));
  }`;
