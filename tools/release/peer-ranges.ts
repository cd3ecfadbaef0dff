// Runs after `changeset version`, in the repository's root. changesets leaves a peer range alone while the new version
// is inside it, but a package is only tested with the core of its own release, so the range must start there.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspacePackages } from '../workspace.js';

const packages = workspacePackages('.');
for (const { path, manifest } of packages) {
  const peers = manifest.peerDependencies ?? {};
  for (const { name, version } of packages.map((other) => other.manifest)) {
    if (name in peers) peers[name] = `>=${version} <${Number.parseInt(version, 10) + 1}`;
  }
  writeFileSync(join(path, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
}
