// Brings a step's notes into workgroup memory. Keys' records are turned into bits on the way, a word for each key
// and 32 owned queries, so that testing an element costs one AND in place of four comparisons.
import { type Code, unroll, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { ROLES } from '../sweep/roles.js';
import { hiddenWordCount, type MatrixConfig, matrixTile, noteCount } from './arena.js';

export function sharedNoteDeclarations(config: MatrixConfig): string {
  return wgsl`
    ${noteCount(config) > 0 && `var<workgroup> notes: array<vec4u, ${noteCount(config)}>;`}
    ${
      hiddenWordCount(config) > 0 &&
      `var<workgroup> hiddenWords: array<u32, ${hiddenWordCount(config)}>;
      // A bit for each of the 32 queries from \`first\` on, set if the record hides it.
      fn hiddenBits(record: vec4u, first: u32) -> u32 {
        let count = max(record, vec4u(first)) - first;
        let below = select((vec4u(1u) << count) - 1u, vec4u(0xffffffffu), count >= vec4u(32u));
        return (below.y & ~below.x) | (below.w & ~below.z);
      }`
    }`;
}

/** Has each of `count` items fetched by some thread before the work `between`, and stored after it. */
function bring(
  config: MatrixConfig,
  name: string,
  count: number,
  condition: string,
  item: (index: string) => [string, string],
  between: Code,
): string {
  const { threads } = matrixTile(config);
  const each = (body: (register: string, parts: [string, string]) => string): string =>
    unroll(Math.ceil(count / threads), (round) => {
      const index = `(thread + ${round * threads}u)`;
      return `if (${condition}(${index} < ${count}u)) { ${body(`${name}${round}`, item(index))} }`;
    });
  return wgsl`
    ${unroll(Math.ceil(count / threads), (round) => `var ${name}${round} = vec4u();`)}
    ${each((register, [fetch]) => `${register} = ${fetch};`)}
    ${between}
    ${each((register, [, store]) => store.replace('FETCHED', register))}`;
}

/** Brings in the notes of the step at `at`, around the work `between`. */
export function bringNotes(config: MatrixConfig, between: Code): string {
  const { step } = config;
  const words = noteWords(config);
  const note = (index: string): [string, string] => [
    `fetchNote(line, at.token + ${index} / ${words}u * 4u, ${index} % ${words}u)`,
    `notes[${index}] = FETCHED;`,
  ];
  const record = (index: string): [string, string] => [
    `recordOf(line, at.token + ${index} % ${step}u)`,
    `hiddenWords[${index}] = hiddenBits(FETCHED, firstToken + ${index} / ${step}u * 32u);`,
  ];
  const withRecords = bring(config, 'record', hiddenWordCount(config), 'needsMask(at) & ', record, between);
  return bring(config, 'note', noteCount(config), '', note, withRecords);
}

/** Whether one of this lane's rows may not see a column of the step. It is `undefined` where the rows are keys. */
export function hiddenTest(config: MatrixConfig): ((row: number, column: string) => string) | undefined {
  if (ROLES[config.pass].side === 'key') return undefined;
  const words = hiddenWordCount(config) / config.step;
  return (row, column) => {
    const offset = `(owner${row}.token - firstToken)`;
    return `(hiddenWords[${offset} / 32u % ${words}u * ${config.step}u + ${column}] & (1u << (${offset} % 32u))) != 0u`;
  };
}
