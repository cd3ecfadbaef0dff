import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { toolScript } from '../workspace.js';

/** Variables to lay over this process's environment. */
export type Variables = Record<string, string>;

/** Whether this is a CI run, where nothing may be left untested. */
export const inCi: boolean = !['', '0', 'false'].includes(process.env.CI ?? '');

/** Tells the user something, leaving standard output to the command that they ran. */
export function say(message: string): void {
  console.error(`wgops: ${message}`);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The paths of those programs that exist, in the order given. Each is a name to look up on PATH, or a path. */
export function findPrograms(programs: readonly string[]): string[] {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return programs.flatMap((program) => folders.map((folder) => resolve(folder, program)).find(isProgram) ?? []);
}

/** Runs a program in silence. */
export function capture(
  program: string,
  args: readonly string[],
  options: SpawnSyncOptions = {},
): { ok: boolean; stdout: string; output: string } {
  const result = spawnSync(program, args, { maxBuffer: Infinity, ...options, encoding: 'utf8' });
  const stdout = result.stdout ?? '';
  return { ok: result.status === 0, stdout, output: stdout + (result.stderr ?? '') + (result.error?.message ?? '') };
}

/** Runs a JavaScript file on this terminal and returns its exit code. */
export function runNode(script: string, args: readonly string[], options: SpawnSyncOptions = {}): number {
  const { status, signal, error } = spawnSync(process.execPath, [script, ...args], { stdio: 'inherit', ...options });
  if (error) throw error;
  if (signal) say(`${script} was ended by ${signal}.`);
  return status ?? 1;
}

/** Runs a TypeScript file on this terminal and returns its exit code. */
export function runTypeScript(script: string, args: readonly string[], options: SpawnSyncOptions = {}): number {
  return runNode(toolScript('tsx'), [script, ...args], options);
}
