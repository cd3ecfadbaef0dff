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

/** A code block marked `ts signatures`, which declares exports of one entry point. */
export interface SignatureBlock {
  /** The entry point, which follows those two words. */
  specifier: string;
  /** The line of the opening fence, counted from 1. */
  line: number;
  code: string;
}

/** An RFC as written, valid or not. */
export interface RfcDocument {
  file: string;
  /** Undefined if the file does not open with a header between two `---` lines. */
  header: HeaderField[] | undefined;
  heading: string | undefined;
  sections: Section[];
  signatures: SignatureBlock[];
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

function parseBody(lines: readonly string[], start: number): Omit<RfcDocument, 'file' | 'header'> {
  let heading: string | undefined;
  let fence: string | undefined;
  let block: SignatureBlock | undefined;
  const sections: Section[] = [];
  const signatures: SignatureBlock[] = [];
  for (const [index, line] of [...lines.entries()].slice(start)) {
    // Inside a code block, `#` starts a comment and not a heading.
    const marker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence === undefined) {
      fence = marker;
      const specifier = marker && /^\W+ts\s+signatures\b(.*)/.exec(line)?.[1].trim();
      block = specifier === undefined ? undefined : { specifier, line: index + 1, code: '' };
      if (block) signatures.push(block);
    } else if (marker?.startsWith(fence)) fence = undefined;
    else if (block) block.code += `${line}\n`;

    if (!fence && line.startsWith('# ')) heading ??= line.slice(2).trim();
    else if (!fence && line.startsWith('## ')) sections.push({ heading: line.slice(3).trim(), body: '' });
    else if (sections.length > 0) sections[sections.length - 1].body += `${line}\n`;
  }
  return { heading, signatures, sections: sections.map((section) => ({ ...section, body: section.body.trim() })) };
}

/** Splits an RFC into its header and sections. */
export function parseRfc(file: string, text: string): RfcDocument {
  const lines = text.replace(/^\uFEFF/, '').split(/\r?\n/);
  const end = lines[0] === '---' ? lines.indexOf('---', 1) : -1;
  const fields = lines.slice(1, end).filter((line) => line.trim() !== '');
  return { file, header: end < 0 ? undefined : fields.map(parseField), ...parseBody(lines, end + 1) };
}

/** The value of a header's key, or an empty string. */
export function field(rfc: RfcDocument, key: string): string {
  return rfc.header?.find((entry) => entry.key === key)?.value ?? '';
}
