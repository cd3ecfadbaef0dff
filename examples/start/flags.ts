// The values of command-line flags. A bad one is an error that names the flag.

export function refuse(flag: string, expected: string, text: string): never {
  throw new Error(`--${flag} must be ${expected}, got ${JSON.stringify(text)}`);
}

export function oneOf<Name extends string>(flag: string, text: string, names: readonly Name[]): Name {
  return names.find((name) => name === text) ?? refuse(flag, `one of ${names.join(', ')}`, text);
}

export function wholeNumber(flag: string, text: string, min: number, max: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  return refuse(flag, `a whole number from ${min} to ${max}`, text);
}

export function numberFrom(flag: string, text: string, min: number, max: number): number {
  const value = text.trim() === '' ? Number.NaN : Number(text);
  return value >= min && value <= max ? value : refuse(flag, `a number from ${min} to ${max}`, text);
}

export function rate(flag: string, text: string): number {
  return Number(text) > 0 && Number(text) <= 1 ? Number(text) : refuse(flag, 'above 0 and at most 1, as in 3e-4', text);
}
