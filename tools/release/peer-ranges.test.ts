import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { capture } from '../host/process.js';
import { temporaryFolder, writeFiles } from '../temporary-folder.js';
import { root, toolScript, workspacePackages } from '../workspace.js';

const repository = temporaryFolder();

function run(tool, ...args) {
  const { ok, output } = capture(process.execPath, [toolScript(tool), ...args], { cwd: repository });
  expect(ok, output).toBe(true);
}

test('minor releases move every package one minor version on, with a peer range that starts there', () => {
  const manifests = workspacePackages().map(({ folder }) => `packages/${folder}/package.json`);
  for (const file of ['package.json', '.changeset/config.json', ...manifests]) {
    cpSync(join(root, file), join(repository, file));
  }
  symlinkSync(join(root, 'node_modules'), join(repository, 'node_modules'), 'junction');
  const [major, minor] = workspacePackages()[0].manifest.version.split('.').map(Number);

  for (const release of [1, 2]) {
    writeFiles(repository, { '.changeset/feature.md': "---\n'@wgops/core': minor\n---\n\nA feature.\n" });
    run('@changesets/cli', 'version');
    run('tsx', join(root, 'tools/release/peer-ranges.ts'));

    const version = `${major}.${minor + release}.0`;
    for (const { folder, manifest } of workspacePackages(repository)) {
      expect(manifest.version, folder).toBe(version);
      if (folder !== 'core') expect(manifest.peerDependencies['@wgops/core']).toBe(`>=${version} <${major + 1}`);
      for (const [name, range] of Object.entries(manifest.dependencies ?? {})) {
        if (name.startsWith('@wgops/')) expect(range, `${folder} on ${name}`).toBe(version);
      }
    }
  }
});
