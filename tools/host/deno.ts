import { join } from 'node:path';
import { condaPrefix } from './conda.js';
import { findPrograms } from './process.js';
import { SetupError } from './setup-error.js';

/** What to tell a user who has no Deno. */
export const DENO_REMEDY: string = 'Install micromamba, or set WGOPS_DENO to the path of Deno 2.8 or later.';

/** The path of Deno: WGOPS_DENO, else conda-forge's, installed on first use. */
export function ensureDeno(): string | undefined {
  const chosen = process.env.WGOPS_DENO;
  if (!chosen) {
    const prefix = condaPrefix('deno', ['deno>=2.8']);
    return prefix && findPrograms([join(prefix, 'bin/deno')])[0];
  }
  const [program] = findPrograms([chosen]);
  if (program === undefined) throw new SetupError(`WGOPS_DENO is ${chosen}, which is not a program.`);
  return program;
}
