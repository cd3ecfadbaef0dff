import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { capture, findPrograms, say } from './process.js';

function cacheFolder(): string {
  const { WGOPS_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(WGOPS_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'wgops'));
}

function findConda(): string | undefined {
  // An activated shell has these tools as functions, and only the variables say where the programs are.
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  return findPrograms(['micromamba', 'mamba', 'conda', MAMBA_EXE ?? '', CONDA_EXE ?? ''])[0];
}

/**
 * A prefix in the cache folder that holds conda-forge's packages, installed on first use.
 * Returns undefined, having said why, if they cannot be had.
 */
export function condaPrefix(name: string, packages: readonly string[]): string | undefined {
  // The packages are part of the stamp's name, so a changed list installs afresh, as does an interrupted install.
  const prefix = join(cacheFolder(), `conda-${name}`);
  const stamp = join(prefix, `.installed-${Buffer.from(packages.join()).toString('base64url')}`);
  if (existsSync(stamp)) return prefix;

  const conda = findConda();
  if (conda === undefined) {
    say(`cannot get ${name} from conda-forge: none of micromamba, mamba and conda is on PATH.`);
    return undefined;
  }
  say(`installing ${name} from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(cacheFolder(), { recursive: true });
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const { ok, output } = capture(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...packages]);
  if (!ok) {
    say(`${conda} could not install ${name}:\n${output}`);
    return undefined;
  }
  writeFileSync(stamp, '');
  return prefix;
}
