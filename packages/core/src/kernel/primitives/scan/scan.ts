/** A scan along the middle axis of `[outer, length, inner]`. */
export interface Scan {
  readonly outer: number;
  readonly length: number;
  readonly inner: number;
  readonly exclusive: boolean;
  readonly reverse: boolean;
}
