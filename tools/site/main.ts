// `npm run docs`: writes the site to dist/docs. It fails on a broken link or an export without TSDoc.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { say } from '../host/process.js';
import { root } from '../workspace.js';
import { checkLinks } from './links.js';
import { buildReference, entryPointSources } from './reference.js';
import { assembleSite, writeSite } from './site.js';

const folder = join(root, 'dist/docs');
const reference = await buildReference(entryPointSources());
const files = await assembleSite(reference.pages);
writeSite(folder, files);

const problems = [...reference.problems, ...checkLinks(files)];
for (const problem of problems) say(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`Open ${pathToFileURL(join(folder, 'index.html'))}, or serve its folder from any path.`);
