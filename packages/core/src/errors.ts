/** What went wrong, in a form that programs may match on. Codes are stable; messages are not. */
export type ErrorCode =
  /** An argument has the wrong type or an unusable value, or contradicts another. */
  | 'INVALID_ARGUMENT'
  /** A tensor has the wrong rank or lengths. */
  | 'INVALID_SHAPE'
  /** A tensor has the wrong dtype. */
  | 'INVALID_DTYPE'
  /** An index lies outside the axis that it is for. */
  | 'INDEX_OUT_OF_RANGE'
  /** A mask has an unknown record format or a negative value, or cannot be written as two intervals a key. */
  | 'INVALID_MASK'
  /** Stored or typed-in data cannot be read: malformed, ambiguous, or of an unknown version. */
  | 'INVALID_FORMAT'
  /** A tensor, pullback, scope or context was used after it was disposed. */
  | 'DISPOSED'
  /** The tensors of one call belong to different contexts. */
  | 'CONTEXT_MISMATCH'
  /** A tensor or an input is past a stated limit. */
  | 'TOO_LARGE'
  /** The back end or library that was asked for cannot be started here. */
  | 'BACKEND_UNAVAILABLE'
  /** The operator has no kernel for this back end, dtype, layout or variant. */
  | 'NO_KERNEL'
  /** A derivative was asked of an operator that lacks it, such as attention's second order. */
  | 'NO_GRADIENT'
  /** A tensor that a pullback saved has been overwritten since. */
  | 'OVERWRITTEN'
  /** The device could not allocate a tensor. */
  | 'OUT_OF_MEMORY'
  /** The device rejected a kernel or a submission. */
  | 'DEVICE_ERROR'
  /** The device is gone, and with it every tensor of its context. */
  | 'DEVICE_LOST'
  /** Ranks disagree about a collective call, or one of them has failed. */
  | 'COMMUNICATION';

/** An error that has yet to be given the name of its operator. */
export interface ErrorInfo {
  /** The kind of error. */
  readonly code: ErrorCode;
  /** What went wrong. */
  readonly detail: string;
}

/** The error that every wgops package throws. */
export class WgopsError extends Error {
  override readonly name = 'WgopsError';
  /** The kind of error. */
  readonly code: ErrorCode;
  /** The public function that failed. The message starts with it. */
  readonly operator: string;

  constructor(code: ErrorCode, operator: string, detail: string, options?: ErrorOptions) {
    super(`${operator}: ${detail}`, options);
    this.code = code;
    this.operator = operator;
  }
}

/** A short rendering of any value, for the "got ..." part of an error message. */
export function describeValue(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) {
    const items = value.slice(0, 8).map((item) => (Array.isArray(item) ? '[…]' : describeValue(item)));
    return `[${items.join(', ')}${value.length > 8 ? ', …' : ''}]`;
  }
  const { wgopsCopy = WgopsError } = Object((value as { context?: unknown }).context ?? value);
  if (wgopsCopy !== WgopsError) return 'one from another copy of @wgops/core';
  const kind = value.constructor?.name ?? 'Object';
  if (kind === 'Object') return 'a plain object';
  return ArrayBuffer.isView(value) || value.toString === Object.prototype.toString ? kind : String(value);
}

/** The error for a bad argument: "operator: argument must be expected, got actual". */
export function argumentError(
  code: ErrorCode,
  operator: string,
  argument: string,
  expected: string,
  actual: unknown,
): WgopsError {
  return new WgopsError(code, operator, `${argument} must be ${expected}, got ${describeValue(actual)}`);
}

/** Throws unless `value` is an integer from `min` to `max`, both included. */
export function checkInteger(
  operator: string,
  argument: string,
  value: unknown,
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): asserts value is number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return;
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  throw argumentError('INVALID_ARGUMENT', operator, argument, `an integer ${range}`, value);
}

/** Throws unless `value` is true or false. */
export function checkBoolean(operator: string, argument: string, value: unknown): asserts value is boolean {
  if (typeof value !== 'boolean') throw argumentError('INVALID_ARGUMENT', operator, argument, 'true or false', value);
}

/** Throws unless `axis` is one of `rank` axes, counted from either end. Gives it counted from the front. */
export function checkAxis(operator: string, axis: unknown, rank: number, argument: string = 'axis'): number {
  if (rank === 0) throw argumentError('INVALID_SHAPE', operator, 'the rank of the tensor', 'at least 1', rank);
  checkInteger(operator, argument, axis, -rank, rank - 1);
  return axis < 0 ? axis + rank : axis;
}

/** Throws unless `value` is an array, or a typed array whose buffer has not been transferred away. */
export function checkList(operator: string, argument: string, value: unknown): asserts value is ArrayLike<unknown> {
  const expected = 'an array or a typed array';
  if (Array.isArray(value)) return;
  if (!(ArrayBuffer.isView(value) && 'length' in value)) {
    throw argumentError('INVALID_ARGUMENT', operator, argument, expected, value);
  }
  try {
    // A detached array passes for an empty one until one of its methods is called.
    (value as Uint8Array).at(0);
  } catch {
    throw new WgopsError('INVALID_ARGUMENT', operator, `${argument} must be ${expected}, got one that is detached`);
  }
}

/** Throws unless `value` can be called. */
export function checkFunction(operator: string, argument: string, value: unknown): void {
  if (typeof value !== 'function') throw argumentError('INVALID_ARGUMENT', operator, argument, 'a function', value);
}

/** Throws unless `options` is an object with only `known` keys, so that a misspelt option is never ignored. */
export function checkOptions(operator: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw argumentError('INVALID_ARGUMENT', operator, 'options', 'an object', options);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw argumentError('INVALID_ARGUMENT', operator, 'each option', `one of ${known.join(', ')}`, unknown);
  }
}
