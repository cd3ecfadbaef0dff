// The JSON files of a model's folder. A missing or wrong field is an error that names the file and the field.
import { existsSync, readFileSync } from 'node:fs';

/** A text file, without its byte-order mark. */
export function readText(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Error(`cannot read ${path}: ${code === 'ENOENT' ? 'there is no such file' : message}`);
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export class Settings {
  /** `source` is what errors call the fields' place. */
  constructor(
    readonly source: string,
    readonly fields: Readonly<Record<string, unknown>>,
  ) {}

  static read(path: string, { isOptional = false } = {}): Settings {
    if (isOptional && !existsSync(path)) return new Settings(path, {});
    const text = readText(path);
    try {
      const fields: unknown = JSON.parse(text);
      if (!isRecord(fields)) throw new Error('it holds no object');
      return new Settings(path, fields);
    } catch (error) {
      const isPointer = text.startsWith('version https://git-lfs');
      const why = isPointer ? 'it is a Git LFS pointer; run `git lfs pull`' : (error as Error).message;
      throw new Error(`cannot read ${path} as JSON: ${why}`);
    }
  }

  refuse(name: string, expected: string): never {
    throw new Error(
      `${this.source}: ${name} must be ${expected}, got ${JSON.stringify(this.fields[name]) ?? 'nothing'}`,
    );
  }

  /** Whether the field is there, and is not null. */
  has(name: string): boolean {
    return (this.fields[name] ?? undefined) !== undefined;
  }

  positive(name: string, fallback?: number): number {
    const value = this.fields[name] ?? fallback;
    return typeof value === 'number' && value > 0 ? value : this.refuse(name, 'a positive number');
  }

  count(name: string, fallback?: number): number {
    const value = this.positive(name, fallback);
    return Number.isInteger(value) ? value : this.refuse(name, 'a whole number');
  }

  /** For a feature that null turns off. */
  positiveOrOff(name: string, fallback?: number): number | undefined {
    const value = name in this.fields ? this.fields[name] : fallback;
    return value === null || value === undefined ? undefined : this.positive(name, fallback);
  }

  flag(name: string, fallback: boolean): boolean {
    const value = this.fields[name] ?? fallback;
    return typeof value === 'boolean' ? value : this.refuse(name, 'true or false');
  }

  oneOf<Choice extends string>(name: string, choices: readonly Choice[], fallback?: Choice): Choice {
    const value = this.fields[name] ?? fallback;
    return choices.find((choice) => choice === value) ?? this.refuse(name, `one of ${choices.join(', ')}`);
  }

  section(name: string): Settings {
    const value = this.fields[name] ?? {};
    return isRecord(value) ? new Settings(`${this.source}, in ${name}`, value) : this.refuse(name, 'an object');
  }
}
