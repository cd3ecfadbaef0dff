// Goes through a release on a copy of the repository. Its registry is a server of the test's own, which must hear nothing.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { commitWorkingTree } from '../packaging/checkout.js';
import { run, shellVariables } from '../packaging/consumer.js';
import { root, toolScript, workspacePackages } from '../workspace.js';

const repository = temporaryFolder();
const read = (path) => readFileSync(join(repository, path), 'utf8');
const changesets = () => readdirSync(join(repository, '.changeset')).filter((file) => file.endsWith('.md'));

const requests = [];
const registry = createServer(({ method, url }, response) => {
  requests.push(`${method} ${url}`);
  response.writeHead(404).end();
});

beforeAll(async () => {
  commitWorkingTree(repository);
  await once(registry.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => registry.close());

/** Runs a script of the copy, with this repository's tools. */
async function npmRun(...args) {
  const address = `http://127.0.0.1:${registry.address().port}/`;
  const env = {
    ...shellVariables(),
    PATH: join(root, 'node_modules/.bin') + delimiter + process.env.PATH,
    npm_config_registry: address,
    'npm_config_@wgops:registry': address,
    npm_config_update_notifier: 'false',
  };
  const { stdout } = await promisify(execFile)('npm', ['run', '--silent', ...args], { cwd: repository, env });
  expect(requests).toEqual([]);
  return stdout;
}

const [major, minor] = workspacePackages()[0].manifest.version.split('.').map(Number);

// The first takes in the changesets that are waiting. Left to itself, changesets would take the second to 1.0.0.
test.each([1, 2])('minor release %i moves every package on, with a peer range that starts there', async (release) => {
  writeFiles(repository, { '.changeset/feature.md': `---\n'@wgops/core': minor\n---\n\nFeature ${release}.\n` });
  const notes = changesets().map((file) =>
    /^---\r?\n\s*['"]@wgops\/([\w-]+)[\s\S]*?---\s*(.*)/.exec(read(`.changeset/${file}`)),
  );
  await npmRun('release:version');

  const version = `${major}.${minor + release}.0`;
  const locked = JSON.parse(read('package-lock.json')).packages;
  for (const { folder, manifest } of workspacePackages(repository)) {
    expect([manifest.version, locked[`packages/${folder}`].version], folder).toEqual([version, version]);
    if (folder !== 'core') expect(manifest.peerDependencies['@wgops/core']).toBe(`>=${version} <${major + 1}`);
    for (const [name, range] of Object.entries(manifest.dependencies ?? {})) {
      if (name.startsWith('@wgops/')) expect(range, `${folder} on ${name}`).toBe(version);
    }
  }
  for (const [, folder, note] of notes) expect(read(`packages/${folder}/CHANGELOG.md`)).toContain(note);
  expect(changesets()).toEqual([]);
  const changed = run(repository, ['git', 'diff', '--name-only', '*/package.json']).trim().split('\n');
  run(repository, [process.execPath, toolScript('@biomejs/biome'), 'format', ...changed]);
});

test('a dry run would publish every package at the new version', async () => {
  for (const { folder, path } of workspacePackages()) {
    cpSync(join(path, 'dist'), join(repository, 'packages', folder, 'dist'), { recursive: true });
  }
  const published = JSON.parse(await npmRun('release:dry-run', '--', '--json'));
  for (const { manifest } of workspacePackages(repository)) {
    const { version, files } = published[manifest.name];
    expect(version).toBe(`${major}.${minor + 2}.0`);
    expect(files.map(({ path }) => path)).toContain('dist/index.js');
  }
  expect(Object.keys(published)).toHaveLength(workspacePackages().length);
});
