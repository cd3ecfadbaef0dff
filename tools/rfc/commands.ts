import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspacePackages } from '../workspace.js';
import { field, parseRfc, quoteValue, type RfcDocument } from './document.js';
import { signatureProblems } from './signatures.js';
import { rfcNumber, validateRfc } from './validate.js';

const TEMPLATE = '0000-template.md';
const README = 'README.md';
const INDEX = /(?<=<!-- index -->\n)[\s\S]*?(?=<!-- \/index -->)/;

/** A mistake of the user's, shown without a stack trace. */
export class RfcError extends Error {}

function read(repository: string, file: string): string {
  return readFileSync(join(repository, 'rfcs', file), 'utf8').replaceAll('\r\n', '\n');
}

function readRfcs(repository: string): RfcDocument[] {
  return readdirSync(join(repository, 'rfcs'))
    .filter((file) => file.endsWith('.md') && file !== TEMPLATE && file !== README)
    .sort()
    .map((file) => parseRfc(file, read(repository, file)));
}

function indexRow(rfc: RfcDocument): string {
  const cells = ['title', 'status', 'packages'].map((key) => field(rfc, key).replace(/[\\|<]/g, '\\$&'));
  return `| [${rfc.file.slice(0, 4)}](${rfc.file}) | ${cells.join(' | ')} |\n`;
}

/** The text of rfcs/README.md with an index of the RFCs as they are now. */
function indexedReadme(repository: string): string {
  const readme = read(repository, README);
  if (!INDEX.test(readme)) throw new RfcError('rfcs/README.md lacks the lines <!-- index --> and <!-- /index -->.');
  const rows = readRfcs(repository).map(indexRow).join('');
  return readme.replace(INDEX, () => `| RFC | title | status | packages |\n|---|---|---|---|\n${rows}`);
}

/** Rewrites the index in rfcs/README.md. */
export function writeIndex(repository: string): void {
  writeFileSync(join(repository, 'rfcs', README), indexedReadme(repository));
}

/** Everything that is wrong with the RFCs and their index, one line each. */
export function checkRfcs(repository: string): string[] {
  const template = parseRfc(TEMPLATE, read(repository, TEMPLATE));
  const packages = workspacePackages(repository).map(({ folder }) => folder);
  const rfcs = readRfcs(repository);
  const problems = rfcs.flatMap((rfc) => {
    const first = [template, ...rfcs].find((other) => rfcNumber(other.file) === rfcNumber(rfc.file));
    const taken = first && first !== rfc ? [`its number is taken by ${first.file}`] : [];
    return [...taken, ...validateRfc(rfc, template, packages)].map((problem) => `rfcs/${rfc.file}: ${problem}`);
  });
  if (indexedReadme(repository) !== read(repository, README)) {
    problems.push('rfcs/README.md: the index is out of date; run `npm run rfc -- index`');
  }
  return problems;
}

/** Everything in which the RFCs and the built packages disagree. */
export function checkSignatures(repository: string): string[] {
  return signatureProblems(repository, readRfcs(repository));
}

function slug(title: string): string {
  const unaccented = title.normalize('NFKD').replace(/\p{M}/gu, '');
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? ['rfc'];
  return words.join('-').slice(0, 60).replace(/-$/, '');
}

/** Starts a draft under the next number, adds it to the index, and returns its path from the repository's root. */
export function createRfc(repository: string, givenTitle: string, now: Date): string {
  const title = givenTitle.trim();
  if (title === '' || /[\p{Cc}\u2028\u2029]/u.test(title)) throw new RfcError('the title must be one line of text.');
  // A README with no place for the index is reported before anything is written.
  indexedReadme(repository);

  const number = Math.max(0, ...readRfcs(repository).map(({ file }) => rfcNumber(file) || 0)) + 1;
  const file = `${String(number).padStart(4, '0')}-${slug(title)}.md`;
  // The title goes in through functions, since a replacement string would give `$&` in it a meaning.
  const text = read(repository, TEMPLATE)
    .replace(/^rfc: .*/m, `rfc: ${number}`)
    .replace(/^created: .*/m, `created: ${now.toISOString().slice(0, 10)}`)
    .replace(/^title: .*/m, () => `title: ${quoteValue(title)}`)
    .replace(/^# .*/m, () => `# ${title}`);
  writeFileSync(join(repository, 'rfcs', file), text, { flag: 'wx' });
  writeIndex(repository);
  return `rfcs/${file}`;
}
