export * from './draw.js';
export * from './perform.js';
export * from './plan.js';
