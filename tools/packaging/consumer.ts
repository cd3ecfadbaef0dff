import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { capture } from '../host/process.js';
import { writeFiles } from '../temporary-folder.js';
import { root, type WorkspacePackage } from '../workspace.js';

/** What `npm pack --json` says of a tarball. */
export interface Tarball {
  name: string;
  filename: string;
  files: { path: string }[];
}

/** The specifiers by which a package's entry points are imported. */
export function entryPoints({ manifest }: WorkspacePackage): string[] {
  return Object.keys(manifest.exports ?? {})
    .filter((subpath) => !subpath.endsWith('.json'))
    .map((subpath) => posix.join(manifest.name, subpath));
}

function npm(cwd: string, args: readonly string[]): string {
  const { ok, stdout, output } = capture('npm', args, { cwd });
  if (!ok) throw new Error(`npm ${args.join(' ')} failed:\n${output}`);
  return stdout;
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

/** Packs the built packages and installs the tarballs in an empty folder, offline and without their optional peers. */
export function installTarballs(packages: readonly WorkspacePackage[], project: string): Tarball[] {
  const unbuilt = packages.find(({ path }) => !existsSync(join(path, 'dist')));
  if (unbuilt) throw new Error(`${unbuilt.manifest.name} is not built. Run \`npm run build\`, or use \`npm test\`.`);

  const tarballs: Tarball[] = JSON.parse(npm(root, ['pack', '--workspaces', '--json', '--pack-destination', project]));
  writeFiles(project, { 'package.json': JSON.stringify({ private: true, type: 'module' }) });
  copyDependencies(project);
  npm(project, ['install', '--offline', '--no-audit', ...tarballs.map(({ filename }) => `./${filename}`)]);
  return tarballs;
}
