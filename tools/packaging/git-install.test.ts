import { expect, test } from 'vitest';
import { readManifest, root, workspacePackages } from '../workspace.js';

// From a git URL npm installs the root alone. It links the `file:` folders, but never reads their own dependencies.
test("the root's dependencies are the packages and what they depend on", () => {
  const needed = workspacePackages().flatMap(({ folder, manifest }) => [
    [manifest.name, `file:packages/${folder}`],
    ...Object.entries(manifest.dependencies ?? {}).filter(([name]) => !name.startsWith('@wgops/')),
  ]);
  expect(readManifest(root).dependencies).toEqual(Object.fromEntries(needed));
});
