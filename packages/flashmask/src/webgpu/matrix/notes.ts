// Brings a step's notes into workgroup memory, a step ahead like the streams. Every thread writes one value, so that
// none of this needs a branch. Where there are more threads than values, the copies go unread.
import { wgsl } from '@wgops/core/kernel';
import { STAT_WORDS, STATS } from '../stats.js';
import { noteWords } from '../sweep/notes.js';
import { ownsQueries } from '../sweep/roles.js';
import { type MatrixConfig, matrixTile } from './arena.js';
import { bufferOf, type Feed, type Turn } from './streams.js';

/** Only the serial schedule has a barrier between weighing a step and staging the next. */
const buffersOf = ({ schedule }: MatrixConfig): number => (schedule === 'serial' ? 1 : 2);

/** Elements of each array, in one buffer. */
function countsOf(config: MatrixConfig): { stats: number; salts: number } {
  return {
    stats: ownsQueries(config) ? 0 : matrixTile(config).threads,
    salts: config.hasDropout ? config.step / 4 : 0,
  };
}

export function noteBytes(config: MatrixConfig): number {
  const { stats, salts } = countsOf(config);
  return buffersOf(config) * (4 * stats + 16 * salts);
}

export function sharedNoteDeclarations(config: MatrixConfig): string {
  const { stats, salts } = countsOf(config);
  return wgsl`
    ${stats > 0 && `var<workgroup> statNotes: array<f32, ${buffersOf(config) * stats}>;`}
    ${salts > 0 && `var<workgroup> saltNotes: array<vec4u, ${buffersOf(config) * salts}>;`}`;
}

function statAt(config: MatrixConfig, turn: Turn, index: string): string {
  return `statNotes[${bufferOf(buffersOf(config), turn)} * ${countsOf(config).stats}u + ${index}]`;
}

function saltsAt(config: MatrixConfig, turn: Turn, quad: string): string {
  return `saltNotes[${bufferOf(buffersOf(config), turn)} * ${countsOf(config).salts}u + ${quad}]`;
}

/** The lse and delta of streamed queries, ready for use. */
function statFeed(config: MatrixConfig): Feed {
  const isDelta = `thread / 4u % 2u == ${STATS.delta}u`;
  return {
    open: ['var statFirst: u32;', 'var stat: f32;'],
    aim: `statFirst = statsAt(task.batch, line.head, 4u * (thread % ${2 * config.step}u / 8u)) + thread / 4u % 2u;`,
    fetch: (token) =>
      `if (${token} < params.queryLength) { stat = bitcast<f32>(stats[statFirst + ${token} / 4u * ${STAT_WORDS}u][thread % 4u]); }`,
    stage: (turn) => `${statAt(config, turn, 'thread')} = select(stat - WEIGHT_BIAS, stat * units.delta, ${isDelta});`,
  };
}

function saltFeed(config: MatrixConfig): Feed {
  const stage = (turn: Turn, token: string): string => wgsl`
    if (thread < ${countsOf(config).salts}u) {
      ${saltsAt(config, turn, 'thread')} = fetchNote(line, ${token} + 4u * thread, ${noteWords(config) - 1}u);
    }`;
  return { open: '', aim: '', fetch: () => '', stage };
}

export function noteFeeds(config: MatrixConfig): Feed[] {
  return [...(ownsQueries(config) ? [] : [statFeed(config)]), ...(config.hasDropout ? [saltFeed(config)] : [])];
}

/** One of the notes of the quad at a column of the step. */
export function noteAt(config: MatrixConfig, column: string, word: number): string {
  if (config.hasDropout && word === noteWords(config) - 1) return saltsAt(config, 0, `${column} / 4u`);
  return `vec4f(${[0, 1, 2, 3].map((at) => statAt(config, 0, `2u * ${column} + ${4 * word + at}u`)).join(', ')})`;
}
