import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { workspacePackages } from '../workspace.js';

/** Each `packages/FOLDER/conformance/NAME.ts`. A bundle for a browser or Deno has this list in place of this module. */
export const CASE_FILES: readonly { folder: string; name: string }[] = workspacePackages().flatMap(
  ({ folder, path }) => {
    const cases = join(path, 'conformance');
    const files = existsSync(cases) ? readdirSync(cases).sort() : [];
    return files.filter((file) => file.endsWith('.ts')).map((file) => ({ folder, name: file.slice(0, -'.ts'.length) }));
  },
);
