/**
 * Reads and writes the safetensors format, from a `Blob` or bytes and to a stream. `@wgops/safetensors/node` adds files.
 * @module
 */
export { type BlobLike, readSafetensors } from './read.js';
export type { LoadAllOptions, LoadOptions, Safetensors, TensorEntry } from './safetensors.js';
export { type WriteOptions, writeSafetensors } from './write.js';
