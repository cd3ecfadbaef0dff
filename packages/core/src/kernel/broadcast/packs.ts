export const PACKS: string = `
  fn roundsToEven() -> bool {
    let zero = params.groups >> 31u;
    let ties = pack2x16float(bitcast<vec2f>(vec2u(0x3f801000u, 0xbf803000u) | vec2u(zero)));
    let subnormals = pack2x16float(bitcast<vec2f>(vec2u(0x33c00000u, 0x34200000u) | vec2u(zero)));
    let ends = pack2x16float(bitcast<vec2f>(vec2u(0x477ff000u, 0xc9742400u) | vec2u(zero)));
    return ties == 0xbc023c00u && subnormals == 0x00020002u && ends == 0xfc007c00u;
  }
  fn pack_fine(pair: vec2f) -> u32 {
    if (roundsToEven()) { return pack2x16float(pair); }
    return pack_f16(pair);
  }
  fn pack_lean(pair: vec2f) -> u32 {
    let bits = bitcast<vec2u>(pair);
    let magnitude = bits & vec2u(0x7fffffffu);
    let capped = min(magnitude, vec2u(0x47800000u));
    let scale = max(capped & vec2u(0x7f800000u), vec2u(0x38800000u));
    let rounded = bitcast<vec2u>(fma(bitcast<vec2f>(scale), vec2f(8192.0), bitcast<vec2f>(capped))) + (scale >> vec2u(13u));
    let halves = select(rounded, vec2u(0x4200u), magnitude > vec2u(0x7f800000u)) + 0x3c00u;
    return (halves.x & 0xffffu) | (halves.y << 16u) | (((bits.x >> 16u) | (bits.y & 0xffff0000u)) & 0x80008000u);
  }`;
