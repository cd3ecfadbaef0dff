import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Files } from './page.js';

/** A file of this folder. */
export function siteFile(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

async function bundle(entry: string, define: Record<string, string> = {}): Promise<string> {
  // Without tsconfig.json's paths, the packages' names lead to their built files, as they do for a user.
  const options = { bundle: true, minify: true, format: 'iife', target: 'es2022', tsconfigRaw: {} } as const;
  const { outputFiles } = await build({ ...options, entryPoints: [siteFile(entry)], define, write: false });
  return outputFiles[0].text;
}

/** The site's styles, scripts and icon. */
export async function bundleAssets(): Promise<Files> {
  // A page that is opened as a file may not load a worker from another file, so the playground carries its text.
  const WORKER_SOURCE = JSON.stringify(await bundle('playground/worker.ts'));
  return new Map([
    ['assets/icon.svg', readFileSync(siteFile('assets/icon.svg'), 'utf8')],
    ['assets/site.css', await bundle('assets/site.css')],
    ['assets/site.js', await bundle('client/main.ts')],
    ['assets/playground.js', await bundle('playground/main.ts', { WORKER_SOURCE })],
  ]);
}
