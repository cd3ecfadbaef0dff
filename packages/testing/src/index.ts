// This entry point also runs in browsers and in Deno. What needs Node is in `./targets` and `./vitest`.
export * from './arrays.js';
export * from './compare.js';
export * from './inspect.js';
export * from './random.js';
export * from './report.js';
export * from './run.js';
export * from './split-launches.js';
export * from './suite.js';
