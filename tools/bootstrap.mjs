// Usage: node tools/bootstrap.mjs [SCRIPT [ARGUMENT...]]
//
// Installs and builds what is missing, then runs SCRIPT, a TypeScript file named from the repository's root, in the
// caller's folder. This file is plain JavaScript with no dependencies because it runs before any is installed.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** @typedef {Record<string, { version?: string, optional?: boolean, extraneous?: boolean }>} LockedPackages */

const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * @param {string} lockfile
 * @returns {LockedPackages}
 */
function lockedPackages(lockfile) {
  const path = join(root, lockfile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

/** @returns {boolean} Whether npm's record of what it installed covers the lockfile. */
function isInstalled() {
  const installed = lockedPackages('node_modules/.package-lock.json');
  return Object.entries(lockedPackages('package-lock.json'))
    .filter(([path, wanted]) => path.includes('node_modules/') && !wanted.optional && !wanted.extraneous)
    .every(([path, wanted]) => path in installed && installed[path].version === wanted.version);
}

/**
 * Runs npm in silence, so that standard output is the script's alone. A failure shows all of npm's output and exits.
 * @param {string[]} args
 * @returns {void}
 */
function npm(args) {
  // On Windows `npm` is a batch file, which cannot start without a shell; its JavaScript entry point can.
  const cli = process.env.npm_execpath;
  const [command, ...prefix] = cli?.endsWith('npm-cli.js') ? [process.execPath, cli] : ['npm'];
  const result = spawnSync(command, [...prefix, ...args], { cwd: root, encoding: 'utf8', maxBuffer: Infinity });
  if (result.status === 0) return;
  console.error(result.error?.message ?? result.stdout + result.stderr);
  console.error(`wgops: \`npm ${args.join(' ')}\` failed.`);
  process.exit(1);
}

// npm runs `prepare` on every install, and only an install into another project, from a git URL, needs the build.
const { npm_lifecycle_event: event, npm_config_local_prefix: project = root } = process.env;
if (event === 'prepare' && realpathSync(project) === realpathSync(root)) process.exit(0);

if (!isInstalled()) {
  console.error('wgops: installing dependencies');
  // `npm ci` empties node_modules first, which would lose whatever a developer has linked there.
  const install = existsSync(join(root, 'node_modules')) ? ['install', '--no-save'] : ['ci'];
  npm([...install, '--include=dev']);
}
if (!existsSync(join(root, 'packages/core/dist'))) console.error('wgops: building the packages');
npm(['run', 'build']);

const [script, ...args] = process.argv.slice(2);
if (script !== undefined) {
  // tsx's own command kills a script that is too busy to answer a signal at once, before it can save its work.
  const child = spawn(process.execPath, ['--import', import.meta.resolve('tsx'), join(root, script), ...args], {
    // npm moves to the root before it runs a script, but relative paths among the arguments are the caller's.
    cwd: process.env.INIT_CWD,
    env: { ...process.env, TSX_TSCONFIG_PATH: join(root, 'tsconfig.json') },
    stdio: 'inherit',
  });
  // The script decides when it ends. A terminal sends Ctrl-C to it too.
  process.on('SIGINT', () => {}).on('SIGTERM', () => child.kill());
  child.on('exit', (status, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 1);
  });
}
