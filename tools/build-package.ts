// Builds the package in the current folder.
import { appendFileSync, chmodSync, rmSync } from 'node:fs';
import { runNode } from './host/process.js';
import { commandFiles, readManifest, toolScript } from './workspace.js';

// tsc never deletes the output of a source that is gone, and whatever is in dist gets published.
rmSync('dist', { recursive: true, force: true });
const status = runNode(toolScript('typescript'), ['-p', 'tsconfig.build.json']);
if (status !== 0) process.exit(status);

const manifest = readManifest('.');
for (const file of commandFiles(manifest)) chmodSync(file, 0o755);

// The sources get GPUDevice and its kin from tsconfig's `types`, of which the declarations keep no trace.
if (manifest.dependencies?.['@webgpu/types']) {
  for (const { types } of Object.values(manifest.exports ?? {})) {
    if (types) appendFileSync(types, "\nimport '@webgpu/types';\n");
  }
}
