/** One `key: value` line of an RFC's header. A line of any other shape has no key. */
export interface HeaderField {
  key: string | undefined;
  value: string;
}

/** A second-level heading and the text under it. */
export interface Section {
  heading: string;
  body: string;
}

/** An RFC as written, valid or not. */
export interface RfcDocument {
  file: string;
  /** Undefined if the file does not open with a header between two `---` lines. */
  header: HeaderField[] | undefined;
  heading: string | undefined;
  sections: Section[];
}

/** Writes a header value so that YAML, which is how forges show the header, reads it back as the same text. */
export function quoteValue(value: string): string {
  return /^[A-Za-z][\w ,.()/-]*$/.test(value) ? value : JSON.stringify(value);
}

function unquoteValue(value: string): string {
  if (/^'.*'$/.test(value)) return value.slice(1, -1).replaceAll("''", "'");
  return /^"(?:[^"\\]|\\["\\])*"$/.test(value) ? JSON.parse(value) : value;
}

function parseField(line: string): HeaderField {
  const match = /^(\w+):(.*)$/.exec(line);
  return match ? { key: match[1], value: unquoteValue(match[2].trim()) } : { key: undefined, value: line };
}

function parseBody(lines: readonly string[]): Pick<RfcDocument, 'heading' | 'sections'> {
  let heading: string | undefined;
  let fence: string | undefined;
  const sections: Section[] = [];
  for (const line of lines) {
    // Inside a code block, `#` starts a comment and not a heading.
    const marker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence === undefined) fence = marker;
    else if (marker?.startsWith(fence)) fence = undefined;

    if (!fence && line.startsWith('# ')) heading ??= line.slice(2).trim();
    else if (!fence && line.startsWith('## ')) sections.push({ heading: line.slice(3).trim(), body: '' });
    else if (sections.length > 0) sections[sections.length - 1].body += `${line}\n`;
  }
  return { heading, sections: sections.map((section) => ({ ...section, body: section.body.trim() })) };
}

/** Splits an RFC into its header and sections. */
export function parseRfc(file: string, text: string): RfcDocument {
  const lines = text.replace(/^\uFEFF/, '').split(/\r?\n/);
  const end = lines[0] === '---' ? lines.indexOf('---', 1) : -1;
  const fields = lines.slice(1, end).filter((line) => line.trim() !== '');
  return { file, header: end < 0 ? undefined : fields.map(parseField), ...parseBody(lines.slice(end + 1)) };
}

/** The value of a header's key, or an empty string. */
export function field(rfc: RfcDocument, key: string): string {
  return rfc.header?.find((entry) => entry.key === key)?.value ?? '';
}
