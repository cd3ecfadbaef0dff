// Reads the numbers that a visitor types.

/** The longest sequence that the page draws. */
const MAX_TOKENS = 131_072;

/** A mistake in one field. The message may quote the visitor's text, so it must be shown as text. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** A count, with commas between its thousands. */
export function count(value: number): string {
  return Math.round(value).toLocaleString('en-US');
}

function quote(text: string): string {
  return `“${text.length > 120 ? `${text.slice(0, 120)}…` : text}”`;
}

/** Thousands that can be nothing else, as in `1 024`, `1,000`, `4.096` and `4_096`: no number starts with a zero. */
const SURE_THOUSANDS = /(?<![\d.])([1-9]\d{0,2})(?:[._'’]|[, ](?=0))(\d{3})(?![\dk])/gi;

/** One number or two, as in `2,100` or `2 100`. In a longer run, such as `64,128,256`, the mark only separates. */
const MAYBE_THOUSANDS = /(?<![\d.])\d{1,3}([, ])(?<!\d\1\d+\1)\d{3}(?![\d.k]|\1\d)/gi;

/** A list may be pasted with its brackets, and with spaces anywhere. */
function tidy(text: string): string {
  const bare = text.trim().replace(/^\[(.*)\]$/, '$1');
  const spaced = bare.replace(/\s+/g, ' ').replace(/(?<=\d) (?=k)/gi, '');
  return spaced.replace(/(?<=\w) ?([+–-]) ?/g, '$1').replace(SURE_THOUSANDS, '$1$2');
}

function joinThousands(text: string): string {
  return text.replace(MAYBE_THOUSANDS, (both, mark) => {
    const joined = both.replace(mark, '');
    return Number(joined) <= MAX_TOKENS ? joined : both;
  });
}

function parse(text: string, min: number, max: number = MAX_TOKENS): number {
  if (text === '') throw new Error('Type a number.');
  const match = /^(\d+|\d*\.\d+)(k?)$/i.exec(text);
  const value = match ? Number(match[1]) * (match[2] ? 1024 : 1) : Number.NaN;
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new Error(`${quote(text)} is not a whole number from ${count(min)} to ${count(max)}.`);
}

function items(text: string): string[] {
  const all = text.split(/[ ,;]+/).filter(Boolean);
  if (all.length === 0) throw new Error('Type at least one.');
  return all;
}

function groups(text: string, separator: RegExp, form: string, most: number): number[][] {
  return items(text).map((item) => {
    const parts = item.split(separator);
    if (parts.length < 2 || parts.length > most || parts.includes('')) {
      throw new Error(`${quote(item)} is not of the form ${form}.`);
    }
    return parts.map((part) => parse(part, 0));
  });
}

function drawable<T extends number[] | number[][]>(lengths: T): T {
  const total = lengths.flat().reduce((sum, length) => sum + length, 0);
  if (total >= 1 && total <= MAX_TOKENS) return lengths;
  throw new Error(`These make ${count(total)} tokens. The page draws from 1 to ${count(MAX_TOKENS)}.`);
}

/** The text of a form's fields, by their labels. Each method throws a {@link FieldError} for text that it cannot use. */
export class Fields {
  /** How each field was read, if it was not typed in just that way. */
  readonly readings: string[] = [];

  constructor(private readonly texts: Readonly<Record<string, string>>) {}

  /** One number, such as `4096`, `4,096` or `4K`. */
  integer(field: string, min: number = 1, max: number = MAX_TOKENS): number {
    return this.read(field, '', (text) => [parse(joinThousands(text), min, max)])[0];
  }

  /** Lengths, with commas or spaces between them. */
  lengths(field: string): number[] {
    return this.read(field, '', (text) => drawable(items(text).map((item) => parse(item, 1))));
  }

  /** Items such as `300 + 50 + 70`, of two lengths or more, up to `most`. `form` shows one, for the message. */
  sums(field: string, form: string, most: number = Infinity): number[][] {
    return this.read(field, ' + ', (text) => drawable(groups(text, /\+/, form, most)));
  }

  /** Items such as `100-300`, which ascend and end by `length`. */
  spans(field: string, length: number): [start: number, end: number][] {
    return this.read(field, '-', (text) =>
      groups(text, /[-–]/, 'start-end', 2).map(([start, end], at, spans): [number, number] => {
        const refuse = (reason: string): Error => new Error(`The span ${start}-${end} ${reason}.`);
        if (end < start) throw refuse('ends before it starts');
        if (start < spans[at - 1]?.[1]) throw refuse('overlaps an earlier one, or is out of order');
        if (end > length) throw refuse(`goes past the ${count(length)} tokens`);
        return [start, end];
      }),
    );
  }

  /** Reads a field with its doubtful thousands apart, and then joined. It asks only if both make sense. */
  private read<T extends number | number[]>(field: string, within: string, parser: (text: string) => T[]): T[] {
    const text = tidy(this.texts[field]);
    const meanings = new Map<string, T[]>();
    const mistakes: string[] = [];
    for (const candidate of [text, joinThousands(text)]) {
      try {
        const values = parser(candidate);
        meanings.set(values.map((value) => [value].flat().join(within)).join(', '), values);
      } catch (error) {
        mistakes.push((error as Error).message);
      }
    }
    const [one, other] = meanings.keys();
    if (one === undefined) throw new FieldError(field, mistakes[0]);
    if (other) throw new FieldError(field, `This has two meanings. Write ${quote(one)} or ${quote(other)}.`);
    if (one !== this.texts[field].trim()) this.readings.push(`${field}: read as ${quote(one)}.`);
    return meanings.get(one) as T[];
  }
}
