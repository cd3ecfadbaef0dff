import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../workspace.js';
import { run } from './consumer.js';

/** Makes `folder` a repository whose one commit has the working tree's files, uncommitted changes included. */
export function commitWorkingTree(folder: string): void {
  const files = run(root, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']).split('\0');
  for (const file of files.filter((each) => each && existsSync(join(root, each)))) {
    cpSync(join(root, file), join(folder, file), { recursive: true });
  }
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgSign=false'];
  run(folder, [...git, 'init', '--initial-branch=main']);
  run(folder, [...git, 'add', '--all']);
  run(folder, [...git, 'commit', '--no-verify', '--message=The working tree']);
}
