import { type Tensor, WgopsError } from '@wgops/core';
import type { Communicator } from './communicator.js';

/** What ranks must have in common for a call to go ahead, keyed by how an error should name each. */
export type Terms = Readonly<Record<string, string | number | boolean | undefined>>;

/** What a rank tells the others before a call: its terms, or the message of the error that stopped it. */
export type Statement = { readonly terms: Terms } | { readonly refusal: string };

/** A tensor's dtype and shape as a term: without its number of tokens, which ranks need not share. */
export function formOf({ dtype, shape }: Tensor, tokenAxis: number): string {
  return `${dtype}[${shape.map((length, axis) => (axis === tokenAxis ? 'tokens' : length)).join(', ')}]`;
}

const RANKS_NAMED = 8;

function nameRanks(ranks: readonly number[]): string {
  const more = ranks.length > RANKS_NAMED ? ` and ${ranks.length - RANKS_NAMED} more` : '';
  return `${ranks.length === 1 ? 'rank' : 'ranks'} ${ranks.slice(0, RANKS_NAMED).join(', ')}${more}`;
}

function parse(message: Uint8Array): Statement {
  try {
    const statement = JSON.parse(new TextDecoder().decode(message));
    if (statement.terms || statement.refusal !== undefined) return statement;
  } catch {
    // Someone's own message, which the answer below covers.
  }
  return { terms: { 'the call': 'allToAll' } };
}

/** Why the call cannot go ahead, if it cannot. Every rank has the same statements, and so finds the same. */
function objectionTo(statements: readonly Statement[]): string | undefined {
  const all: Terms[] = [];
  for (const [rank, statement] of statements.entries()) {
    if ('refusal' in statement) return `rank ${rank} could not take part (${statement.refusal})`;
    all.push(statement.terms);
  }
  for (const name of new Set(all.flatMap(Object.keys))) {
    if (all.every((terms) => terms[name] === all[0][name])) continue;
    const values = [...new Set(all.map((terms) => terms[name]))];
    const holders = (value: unknown): number[] => all.flatMap((terms, rank) => (terms[name] === value ? rank : []));
    const camps = values.slice(0, RANKS_NAMED).map((value) => `${value ?? 'none'} on ${nameRanks(holders(value))}`);
    return `the ranks disagree on ${name}: ${camps.join('; ')}`;
  }
  return undefined;
}

/** Tells every rank `statement`, and rejects on all of them unless all have stated the same terms. */
export async function agree(communicator: Communicator, operator: string, statement: Statement): Promise<void> {
  const message = new TextEncoder().encode(JSON.stringify(statement));
  const messages = await communicator.allToAll(new Array(communicator.size).fill(message));
  const objection = objectionTo(messages.map(parse));
  if (objection) throw new WgopsError('COMMUNICATION', operator, objection);
}
