import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The repository's root folder. */
export const root: string = fileURLToPath(new URL('..', import.meta.url));

/** The fields of a package.json that the tools read. */
export interface Manifest {
  name: string;
  version: string;
  private?: boolean;
  bin?: string | Record<string, string>;
  exports?: Record<string, { types?: string }>;
  dependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
}

/** A folder of packages/. */
export interface WorkspacePackage {
  folder: string;
  path: string;
  manifest: Manifest;
}

/** Reads the package.json in a folder. */
export function readManifest(path: string): Manifest {
  return JSON.parse(readFileSync(join(path, 'package.json'), 'utf8'));
}

/** The published packages of this repository, or of a copy of it. */
export function workspacePackages(repository: string = root): WorkspacePackage[] {
  return readdirSync(join(repository, 'packages'))
    .map((folder) => ({ folder, path: join(repository, 'packages', folder) }))
    .filter(({ path }) => existsSync(join(path, 'package.json')))
    .map((location) => ({ ...location, manifest: readManifest(location.path) }))
    .filter(({ manifest }) => !manifest.private);
}

/** A module that users can import. */
export interface EntryPoint {
  /** As in `@wgops/core/kernel`. */
  specifier: string;
  /** The path of its built declarations. */
  types: string;
}

/** The entry points of a package, in the order of its manifest. */
export function entryPoints({ path, manifest }: WorkspacePackage): EntryPoint[] {
  return Object.entries(manifest.exports ?? {}).flatMap(([subpath, { types }]) =>
    types ? { specifier: posix.join(manifest.name, subpath), types: join(path, types) } : [],
  );
}

/** Those that are part of the API: all but `./internal`, which only our own packages import. */
export function publicEntryPoints(each: WorkspacePackage): EntryPoint[] {
  return entryPoints(each).filter(({ specifier }) => !specifier.endsWith('/internal'));
}

/** Throws unless each of these packages has been built. */
export function checkBuilt(packages: readonly WorkspacePackage[]): void {
  const missing = packages.flatMap(entryPoints).find(({ types }) => !existsSync(types));
  if (missing) throw new Error(`${missing.specifier} is not built. Run \`npm run build\`, or use \`npm test\`.`);
}

/** The files behind a package's commands, relative to its folder. */
export function commandFiles({ bin }: Manifest): string[] {
  return typeof bin === 'string' ? [bin] : Object.values(bin ?? {});
}

/** The script behind a dependency's first command. Node can run it on any platform, unlike the shims in .bin. */
export function toolScript(dependency: string): string {
  const path = join(root, 'node_modules', dependency);
  return join(path, commandFiles(readManifest(path))[0]);
}
