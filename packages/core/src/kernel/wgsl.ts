/** What a `wgsl` template takes. Arrays become lines, and `false` and `undefined` become nothing. */
export type Code = string | number | false | undefined | readonly Code[];

function render(code: Code): string {
  if (Array.isArray(code)) return code.map(render).filter(Boolean).join('\n');
  return code === false || code === undefined ? '' : String(code);
}

/** A template for shader text. Layout does not matter, since a finished shader is indented by its braces. */
export function wgsl(strings: TemplateStringsArray, ...values: Code[]): string {
  return strings
    .map((text, at) => text + render(values[at]))
    .join('')
    .trim();
}

/** `body` for each index below `count`. Unrolling in the generator keeps values in registers on every compiler. */
export function unroll(count: number, body: (index: number) => Code): string {
  return render(Array.from({ length: count }, (_, index) => body(index)));
}

/** Shader text indented by its braces, with a blank line after each top-level block and nowhere else. */
export function formatWgsl(code: Code): string {
  let depth = 0;
  const lines = render(code)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const indented = lines.map((line) => {
    const indent = '  '.repeat(Math.max(0, depth - Number(line.startsWith('}'))));
    depth += line.split('{').length - line.split('}').length;
    return `${indent}${line}${depth === 0 && line === '}' ? '\n' : ''}`;
  });
  return indented.join('\n');
}
