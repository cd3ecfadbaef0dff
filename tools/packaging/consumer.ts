// A user's project, in a folder outside the repository.
import { cpSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { writeFiles } from '@wgops/testing/vitest';
import { capture } from '../host/process.js';
import { checkBuilt, readManifest, root, toolScript, type WorkspacePackage } from '../workspace.js';

/** What `npm pack --json` says of a tarball. */
export interface Tarball {
  name: string;
  filename: string;
  files: { path: string }[];
}

/** What `npm test` tells its children about this repository, and a user's shell would not have. */
const INHERITED = /^(npm_(package_|lifecycle_|config_local_prefix$)|INIT_CWD$|TSX_|NODE_(ENV|PATH)$)/;

/** This process's environment, as a user's shell would have it. */
export function shellVariables(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name)));
}

/** Runs a program as from a user's shell, and returns its standard output. Throws with all its output if it fails. */
export function run(cwd: string, [program, ...args]: readonly string[]): string {
  const { ok, stdout, output } = capture(program, args, { cwd, env: shellVariables() });
  if (!ok) throw new Error(`${[program, ...args].join(' ')} failed:\n${output}`);
  return stdout;
}

/** Packs the built packages into a folder. */
export function pack(packages: readonly WorkspacePackage[], folder: string): Tarball[] {
  checkBuilt(packages);
  const workspaces = packages.map(({ path }) => `--workspace=${path}`);
  return JSON.parse(run(root, ['npm', 'pack', ...workspaces, '--json', '--pack-destination', folder]));
}

/** Starts an empty project. */
export function createProject(project: string): void {
  writeFiles(project, { 'package.json': JSON.stringify({ private: true, type: 'module' }) });
}

/** Stands in for the registry. npm keeps those of these copies that a tarball declares, and removes the rest. */
function copyDependencies(project: string): void {
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  for (const [path, locked] of Object.entries<Record<string, unknown>>(packages)) {
    const start = path.indexOf('node_modules/');
    if (start < 0 || ['link', 'dev', 'devOptional', 'optional'].some((flag) => locked[flag])) continue;
    cpSync(join(root, path), join(project, path.slice(start)), { recursive: true });
  }
}

/** Installs tarballs in a new project, offline and without their optional peers. */
export function installTarballs(paths: readonly string[], project: string): void {
  createProject(project);
  copyDependencies(project);
  run(project, ['npm', 'install', '--offline', '--no-audit', ...paths]);
}

/** Stands in for `npm install webgpu`, which would unpack Dawn for every platform. */
export function linkDawn(project: string): void {
  symlinkSync(join(root, 'node_modules/webgpu'), join(project, 'node_modules/webgpu'), 'junction');
}

/** Where a project has a copy of core, through any links and under any name. */
export function copiesOfCore(project: string): string[] {
  const found = new Set<string>();
  const visit = (folder: string): void => {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) visit(join(folder, entry.name));
      else if (entry.name === 'package.json' && readManifest(folder).name === '@wgops/core') found.add(folder);
    }
  };
  visit(realpathSync(join(project, 'node_modules')));
  return [...found];
}

/** Compiles files of a project, with every check on and no library skipped. Returns `file(line,column): error` lines. */
export function compile(project: string, files: readonly string[], options: object = {}): string[] {
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    noUncheckedIndexedAccess: true,
    verbatimModuleSyntax: true,
    module: 'nodenext',
    target: 'es2022',
    // TypeScript's own files, which take the longest.
    skipDefaultLibCheck: true,
    ...options,
  };
  writeFiles(project, { 'tsconfig.json': JSON.stringify({ compilerOptions, files }) });
  const { ok, output } = capture(process.execPath, [toolScript('typescript')], { cwd: project });
  const errors = output.split('\n').filter((line) => /^\S/.test(line));
  if (!ok && errors.length === 0) throw new Error('tsc failed in silence');
  return errors;
}
