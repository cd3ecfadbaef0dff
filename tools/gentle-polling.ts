// While any WebGPU promise is pending, Dawn in Node polls the device on every turn of the event loop. That takes a
// whole core from a software driver, and its garbage makes the collector pause in the middle of timings.

/** Makes each turn of a busy event loop rest for `milliseconds`. An idle loop still sleeps, and the process still exits. */
export function pollGently(milliseconds: number): void {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const rest = (): void => {
    Atomics.wait(cell, 0, 0, milliseconds);
    setImmediate(rest).unref();
  };
  rest();
}
