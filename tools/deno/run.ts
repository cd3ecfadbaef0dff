import type { SpawnSyncOptions } from 'node:child_process';
import { bundleCases } from '../browser/bundle.js';
import { DENO_REMEDY, ensureDeno } from '../host/deno.js';
import { capture } from '../host/process.js';
import { SetupError } from '../host/setup-error.js';
import type { DenoSelection } from './script.js';

/** Runs conformance cases in Deno, on the built packages. The script comes on standard input, and needs no permission. */
export async function runInDeno(
  selection: DenoSelection,
  options: SpawnSyncOptions = {},
): Promise<ReturnType<typeof capture>> {
  const deno = ensureDeno();
  if (deno === undefined) throw new SetupError(`there is no Deno. ${DENO_REMEDY}`);
  return capture(deno, ['run', '--no-config', '--ext=js', '-', JSON.stringify(selection)], {
    input: await bundleCases(new URL('script.ts', import.meta.url)),
    env: { ...process.env, DENO_NO_UPDATE_CHECK: '1' },
    ...options,
  });
}
