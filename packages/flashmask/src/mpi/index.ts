/**
 * Ranks as the processes of an MPI job. For Node only; it needs the `koffi` package and an MPI library.
 * @module
 */
export { type MpiOptions, runWithMpi } from './run.js';
