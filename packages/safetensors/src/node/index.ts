/**
 * Opens and saves safetensors files, and checkpoints of several shards.
 * @module
 */
export type { LoadAllOptions, LoadOptions, Safetensors, TensorEntry } from '../safetensors.js';
export { openSafetensors } from './open.js';
export { type SaveOptions, saveSafetensors } from './save.js';
