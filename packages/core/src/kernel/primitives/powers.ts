// Tiles have sides that are powers of two, given to shaders as shifts, since dividing by a uniform is slow.

/** The least `shift` with 2^shift ≥ `value`, and at least 0. */
export function ceilLog2(value: number): number {
  return value <= 1 ? 0 : 32 - Math.clz32(Math.ceil(value) - 1);
}

/** The greatest `shift` with 2^shift ≤ `value`, and at least 0. */
export function floorLog2(value: number): number {
  return value < 2 ? 0 : 31 - Math.clz32(value);
}
