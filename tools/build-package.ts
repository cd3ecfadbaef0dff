// Builds the package in the current folder.
import { chmodSync, rmSync } from 'node:fs';
import { runNode } from './host/process.js';
import { commandFiles, readManifest, toolScript } from './workspace.js';

// tsc never deletes the output of a source that is gone, and whatever is in dist gets published.
rmSync('dist', { recursive: true, force: true });
const status = runNode(toolScript('typescript'), ['-p', 'tsconfig.build.json']);
if (status !== 0) process.exit(status);

for (const file of commandFiles(readManifest('.'))) chmodSync(file, 0o755);
