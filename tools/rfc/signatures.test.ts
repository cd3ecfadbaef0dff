import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { beforeEach, describe, expect, test } from 'vitest';
import { parseRfc } from './document.js';
import { signatureProblems } from './signatures.js';

const repository = temporaryFolder();

const DECLARATIONS = `
function scale<T extends Vector>(x: T, options?: ScaleOptions): T;
function pick(x: Vector): Vector;
function pick(x: Vector, at: number): number;
const negate: (x: Vector) => Vector;
class Vector {
  constructor(length: number);
  readonly length: number;
  static zeros(length: number): Vector;
  read(): Promise<number[]>;
}
interface Common {
  readonly out?: Vector;
}
interface ScaleOptions extends Common {
  readonly by?: number;
  readonly mode?: Mode;
}
type Mode = 'up' | 'down';
namespace shapes {
  function square(side: number): Vector;
}`;
const OPERATORS = 'const scaleOperator: Operator;';
const KIT = 'class Operator {}\nfunction helper(): void;';

const built = (text) => text.replace(/^(?=\w)/gm, 'export declare ');

function build(declarations = DECLARATIONS, operators = OPERATORS) {
  const exports = { '.': { types: './dist/index.d.ts' }, './kernel': { types: './dist/kernel.d.ts' } };
  writeFiles(repository, {
    'packages/demo/package.json': JSON.stringify({ name: '@wgops/demo', type: 'module', exports }),
    'packages/demo/dist/index.d.ts': built(declarations),
    'packages/demo/dist/kernel.d.ts': built(`${KIT}\n${operators}`),
  });
}

const block = (specifier, code) => `\`\`\`ts signatures ${specifier}\n${code.trim()}\n\`\`\`\n`;
const BLOCKS = block('@wgops/demo', DECLARATIONS) + block('@wgops/demo/kernel', OPERATORS);
const rfc = (status, body = BLOCKS) => parseRfc('0001-demo.md', `---\nstatus: ${status}\n---\n${body}`);
const problems = (...rfcs) => signatureProblems(repository, rfcs);

beforeEach(() => build());

test('an RFC agrees with the code whatever its layout, comments, order of members and use of extends', () => {
  const respelt = BLOCKS.replace('(x: T, options', '(\n  x: T, // the input\n  options')
    .replace(/extends Common \{(\n.*)(\n.*)/, '{$2$1 readonly out?: Vector')
    .replace("'up' | 'down'", '"down" | "up"')
    .replace('number[]', 'Array<number>')
    .replaceAll('\n', '\r\n');
  build(DECLARATIONS.replace('  read()', '  private secret;\n  read()'));
  expect(problems(rfc('implemented', respelt))).toEqual([]);
});

describe('an export without an accepted RFC', () => {
  test.each([
    ['function', 'function shift(x: Vector): Vector;'],
    ['constant', 'const shift: typeof negate;'],
    ['class', 'class shift {}'],
    ['interface', 'interface shift {}'],
  ])('is reported: %s', (_, added) => {
    build(`${DECLARATIONS}\n${added}`);
    expect(problems(rfc('implemented'))).toEqual(['@wgops/demo: shift is exported, but no accepted RFC declares it']);
  });

  test('is reported at ./kernel if it is an operator', () => {
    build(DECLARATIONS, `${OPERATORS}\nconst shiftOperator: Operator;\nconst LIMIT: number;`);
    expect(problems(rfc('implemented'))).toEqual([expect.stringMatching(/^@wgops\/demo\/kernel: shiftOperator is/)]);
  });

  test.each(['draft', 'review', 'rejected'])('is not excused by an RFC in %s', (status) => {
    expect(problems(rfc(status))).toContain('@wgops/demo: scale is exported, but no accepted RFC declares it');
  });

  test('is not excused by an example, or by a block for another entry point', () => {
    const elsewhere = block('@wgops/demo', `${DECLARATIONS}\n${OPERATORS}`);
    expect(problems(rfc('accepted', `${elsewhere}\`\`\`ts\n${OPERATORS}\n\`\`\``))).toEqual([
      expect.stringContaining('kernel: scaleOperator is exported'),
    ]);
  });
});

test('an accepted RFC may be ahead of the code', () => {
  const ahead = BLOCKS.replace('by?: number', 'by: Future') + block('@wgops/future', 'function later(): void;');
  expect(problems(rfc('accepted', ahead))).toEqual([]);
});

describe('an implemented RFC', () => {
  test.each([
    ["a parameter's type", 'pick', 'at: number', 'at: string'],
    ["a parameter's name", 'pick', 'at: number', 'index: number'],
    ['an optional parameter', 'scale', 'options?: ScaleOptions', 'options?: ScaleOptions, more?: number'],
    ['a result', 'scale', '): T;', '): any;'],
    ['a constraint', 'scale', 'T extends Vector', 'T'],
    ['the order of overloads', 'pick', /(function pick.*\n)(function pick.*\n)/, '$2$1'],
    ['an option', 'ScaleOptions', 'by?: number;', 'by?: number; eps?: number;'],
    ['whether an option is required', 'ScaleOptions', 'by?', 'by'],
    ['whether a member is read-only', 'Vector', 'readonly length', 'length'],
    ['a method', 'Vector', 'Promise<number[]>', 'number[]'],
    ['a static method', 'Vector', 'static zeros', 'zeros'],
    ['a constructor', 'Vector', 'constructor(length: number)', 'constructor()'],
    ["a constant's type", 'negate', '=> Vector', '=> void'],
    ['a member of a union', 'Mode', "'down'", "'down' | 'nearest'"],
    ['a member of a namespace', 'shapes', 'function square', 'function cube(): void; function square'],
  ])('is reported if either side changes %s', (_, name, from, to) => {
    const reported = [expect.stringMatching(`^rfcs/0001-demo.md:\\d+: ${name} differs`)];
    expect(problems(rfc('implemented', BLOCKS.replace(from, to)))).toEqual(reported);
    build(DECLARATIONS.replace(from, to));
    expect(problems(rfc('implemented'))).toEqual(reported);
  });

  test('is reported with the line, and with both sides', () => {
    build(DECLARATIONS.replace('by?: number', 'by: bigint'));
    expect(problems(rfc('implemented'))).toEqual([
      `rfcs/0001-demo.md:18: ScaleOptions differs from the code's
  RFC:  readonly by?: number | undefined
  code: readonly by: bigint`,
    ]);
  });

  test.each([
    ['@wgops/demo', 'function gone(): void;', ':5: @wgops/demo does not export gone'],
    ['@wgops/demo', '\n// Misspelt:\ntype Mode = Mood;', ":6: Cannot find name 'Mood'."],
    ['@wgops/demo', 'function scale(x, {;', ':5: '],
    ['@wgops/other', '', ':4: "@wgops/other" is not an entry point'],
    ['', '', ':4: "" is not an entry point'],
  ])('is reported if a block for %j holds %j', (specifier, code, problem) => {
    const [first] = problems(rfc('implemented', block(specifier, code) + BLOCKS));
    expect(first).toContain(`rfcs/0001-demo.md${problem}`);
  });
});
