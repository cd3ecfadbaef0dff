// `npm run docs`: writes the site to dist/docs. It fails on a broken link, or an export that is not documented.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { say } from '../host/process.js';
import { readExamples } from '../snippets/examples.js';
import { manualSnippets } from '../snippets/extract.js';
import { root } from '../workspace.js';
import { manualFiles } from './contents.js';
import { checkLinks } from './links.js';
import { readManual } from './manual.js';
import { buildReference, entryPointSources } from './reference.js';
import { assembleSite, writeSite } from './site.js';

const folder = join(root, 'dist/docs');
const { pages, copies } = readManual(root, manualFiles(root));
const snippets = [...(await readExamples()), ...manualSnippets()].filter(({ language }) => language === 'ts');
const reference = await buildReference(entryPointSources(), { pages, snippets });
const files = await assembleSite([...pages, ...reference.pages], copies);
writeSite(folder, files);

const problems = [...reference.problems, ...checkLinks(files)];
for (const problem of problems) say(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`Open ${pathToFileURL(join(folder, 'index.html'))}, or serve its folder from any path.`);
