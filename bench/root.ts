import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The repository. A bundle of the benchmark finds it too, if it lies one folder down as this file does. */
export const ROOT: string = fileURLToPath(new URL('..', import.meta.url));

/** `worker.ts`, or its bundle. */
export const WORKER_SCRIPT: string = fileURLToPath(new URL(`worker${extname(import.meta.url)}`, import.meta.url));
