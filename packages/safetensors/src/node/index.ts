/**
 * Opens and saves safetensors files, and checkpoints of several shards. Their types are in `@wgops/safetensors`.
 * @module
 */
export { openSafetensors } from './open.js';
export { type SaveOptions, saveSafetensors } from './save.js';
