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
  return `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;
}

/** The text of a form's fields, by their labels. Each method throws a {@link FieldError} for text that it cannot use. */
export class Fields {
  constructor(private readonly texts: Readonly<Record<string, string>>) {}

  /** One number, such as `4096`, `4,096` or `4K`. */
  integer(field: string, min: number = 1, max: number = MAX_TOKENS): number {
    const text = this.texts[field].trim();
    return this.parse(field, /^\d{1,3}(,\d{3})+$/.test(text) ? text.replaceAll(',', '') : text, min, max);
  }

  /** Lengths, with commas or spaces between them. */
  lengths(field: string): number[] {
    const lengths = this.items(field).map((item) => this.parse(field, item, 1, MAX_TOKENS));
    this.checkTotal(field, lengths);
    return lengths;
  }

  /** Items such as `300 + 50 + 70`, of two lengths or more, up to `most`. `form` shows one, for the message. */
  sums(field: string, form: string, most: number = Infinity): number[][] {
    const sums = this.groups(field, /\+/, form, most);
    this.checkTotal(field, sums.flat());
    return sums;
  }

  /** Items such as `100-300`, which ascend and end by `length`. */
  spans(field: string, length: number): [start: number, end: number][] {
    let previous = 0;
    return this.groups(field, /[-–]/, 'start-end', 2).map(([start, end]) => {
      const refuse = (reason: string): FieldError => new FieldError(field, `The span ${start}-${end} ${reason}.`);
      if (end < start) throw refuse('ends before it starts');
      if (start < previous) throw refuse('overlaps an earlier one, or is out of order');
      if (end > length) throw refuse(`goes past the ${count(length)} tokens`);
      previous = end;
      return [start, end];
    });
  }

  private items(field: string): string[] {
    const text = this.texts[field];
    const grouped = /(?<!\d)\d{1,3},\d{3}(?!\d)/.exec(text)?.[0];
    if (grouped) {
      const readings = `${grouped.replace(',', '')} or ${grouped.replace(',', ', ')}`;
      throw new FieldError(field, `${quote(grouped)} may be one number or two. Write ${readings}.`);
    }
    // A list may be pasted with its brackets.
    const bare = text.trim().replace(/^\[(.*)\]$/, '$1');
    const joined = bare.replace(/\s+/g, ' ').replace(/(?<=\w) ?([+–-]) ?/g, '$1');
    const items = joined.split(/[ ,;]+/).filter(Boolean);
    if (items.length === 0) throw new FieldError(field, 'Type at least one.');
    return items;
  }

  private groups(field: string, separator: RegExp, form: string, most: number): number[][] {
    return this.items(field).map((item) => {
      const parts = item.split(separator);
      if (parts.length < 2 || parts.length > most || parts.includes('')) {
        throw new FieldError(field, `${quote(item)} is not of the form ${form}.`);
      }
      return parts.map((part) => this.parse(field, part, 0, MAX_TOKENS));
    });
  }

  private parse(field: string, text: string, min: number, max: number): number {
    if (text === '') throw new FieldError(field, 'Type a number.');
    const match = /^(\d+)(k?)$/i.exec(text);
    const value = match ? Number(match[1]) * (match[2] ? 1024 : 1) : Number.NaN;
    if (value >= min && value <= max) return value;
    throw new FieldError(field, `${quote(text)} is not a whole number from ${count(min)} to ${count(max)}.`);
  }

  private checkTotal(field: string, lengths: readonly number[]): void {
    const total = lengths.reduce((sum, length) => sum + length, 0);
    if (total >= 1 && total <= MAX_TOKENS) return;
    throw new FieldError(field, `These make ${count(total)} tokens. The page draws from 1 to ${count(MAX_TOKENS)}.`);
  }
}
