import { readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { pathToFileURL } from 'node:url';
import { temporaryFolder } from '@wgops/testing/vitest';
import { beforeAll, describe, expect, test } from 'vitest';
import { entryPoints, readManifest, root, workspacePackages } from '../workspace.js';
import { commitWorkingTree } from './checkout.js';
import { createProject, run } from './consumer.js';
import { testFirstProgram } from './first-program.js';

// From a git URL npm installs the root alone. It links the `file:` folders, but never reads their manifests.
test("the root's dependencies are the packages and what they depend on", () => {
  const needed = workspacePackages().flatMap(({ folder, manifest }) => [
    [manifest.name, `file:packages/${folder}`],
    ...Object.entries(manifest.dependencies ?? {}).filter(([name]) => !name.startsWith('@wgops/')),
  ]);
  expect(readManifest(root).dependencies).toEqual(Object.fromEntries(needed));
});

test("the root's commands are the packages'", () => {
  const commands = workspacePackages().flatMap(({ folder, manifest }) =>
    Object.entries(manifest.bin ?? {}).map(([name, file]) => [name, posix.join('packages', folder, file)]),
  );
  expect(readManifest(root).bin).toEqual(Object.fromEntries(commands));
});

describe('after `npm install git+file://…`', () => {
  const [repository, project] = [temporaryFolder(), temporaryFolder()];

  // npm clones the repository, installs its tools and builds it. The tools are in npm's cache, since they are ours too.
  beforeAll(() => {
    commitWorkingTree(repository);
    createProject(project);
    run(project, ['npm', 'install', '--prefer-offline', '--no-audit', `git+${pathToFileURL(repository)}`]);
  }, 900_000);

  test('every entry point imports under its own name', () => {
    const specifiers = workspacePackages()
      .flatMap(entryPoints)
      .map(({ specifier }) => specifier);
    const code = `for (const each of ${JSON.stringify(specifiers)}) await import(each).then(() => console.log(each));`;
    expect(run(project, [process.execPath, '--input-type=module', '--eval', code]).trim().split('\n')).toEqual(
      specifiers,
    );
  });

  test("the project gets the packages, and none of the repository's tests or tools", () => {
    const files = readdirSync(join(project, 'node_modules/wgops'), { recursive: true });
    const needed =
      /^(packages(\/[^/]+)?|(packages\/[^/]+\/)?(LICENSE|README\.md|package\.json)|packages\/[^/]+\/(dist|src)\b.*)$/;
    expect(files.filter((file) => !needed.test(file) || file.includes('testing'))).toEqual([]);
  });

  testFirstProgram(project);
});
