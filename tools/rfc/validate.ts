import { field, type RfcDocument } from './document.js';

const STATUSES: readonly string[] = ['draft', 'review', 'accepted', 'implemented', 'rejected'];
const FILE_NAME = /^(\d{4})-[a-z0-9]+(?:-[a-z0-9]+)*\.md$/;

/** The number in an RFC's file name, or NaN if the name is malformed. */
export function rfcNumber(file: string): number {
  return Number(FILE_NAME.exec(file)?.[1]);
}

function isDate(text: string): boolean {
  // The round trip catches days such as 30 February, which Date moves into March.
  return new Date(text).toJSON()?.slice(0, 10) === text;
}

function* keyProblems(rfc: RfcDocument, template: RfcDocument): Generator<string> {
  if (rfc.header === undefined) {
    yield 'the file must open with a header between two "---" lines';
    return;
  }
  const keys = (template.header ?? []).map(({ key }) => key);
  for (const { key, value } of rfc.header) {
    if (key === undefined) yield `header line "${value}" is not "key: value"`;
    else if (!keys.includes(key)) yield `unknown header key "${key}"; the keys are ${keys.join(', ')}`;
  }
  for (const key of keys) {
    const fields = rfc.header.filter((entry) => entry.key === key);
    if (fields.length > 1) yield `the header has "${key}" more than once`;
    else if (!fields[0]?.value) yield `the header lacks "${key}"`;
  }
}

function* valueProblems(rfc: RfcDocument): Generator<string> {
  const [number, title, status, created] = ['rfc', 'title', 'status', 'created'].map((key) => field(rfc, key));
  if (Number(number) !== rfcNumber(rfc.file)) yield `rfc is ${number}, but the file's number is ${rfcNumber(rfc.file)}`;
  if (rfc.heading !== title) yield `the first heading must be the title, "# ${title}"`;
  if (!STATUSES.includes(status)) yield `status is "${status}"; expected one of ${STATUSES.join(', ')}`;
  if (!isDate(created)) yield `created is "${created}"; expected a date as YYYY-MM-DD`;
}

function* packageProblems(rfc: RfcDocument, existing: readonly string[]): Generator<string> {
  const list = field(rfc, 'packages');
  if (list === 'none') return;
  const names = list.split(',').map((name) => name.trim());
  if (names.includes('none') || !names.every((name) => /^[a-z][a-z0-9-]*$/.test(name))) {
    yield `packages is "${list}"; expected "none", or folder names with commas between them`;
  } else if (field(rfc, 'status') === 'implemented') {
    // Before that, an RFC may well propose a package that does not exist.
    for (const name of names) if (!existing.includes(name)) yield `it is implemented, but there is no packages/${name}`;
  }
}

function* sectionProblems(rfc: RfcDocument, template: RfcDocument): Generator<string> {
  const mayBeUnfinished = ['draft', 'rejected'].includes(field(rfc, 'status'));
  let previous = -1;
  for (const { heading, body: prompt } of template.sections) {
    const index = rfc.sections.findIndex((section) => section.heading === heading);
    if (index < 0) {
      yield `section "## ${heading}" is missing`;
      continue;
    }
    if (index < previous) yield `section "${heading}" must come after "${rfc.sections[previous].heading}"`;
    previous = index;
    const { body } = rfc.sections[index];
    if (!mayBeUnfinished && (body === '' || body === prompt)) yield `section "${heading}" has not been written`;
  }
}

/** What is wrong with one RFC. The template says which keys and sections there are. */
export function validateRfc(rfc: RfcDocument, template: RfcDocument, packages: readonly string[]): string[] {
  if (Number.isNaN(rfcNumber(rfc.file))) return ['the name must be like 0001-lower-case-words.md'];
  const keys = [...keyProblems(rfc, template)];
  const header = keys.length > 0 ? keys : [...valueProblems(rfc), ...packageProblems(rfc, packages)];
  return [...header, ...sectionProblems(rfc, template)];
}
