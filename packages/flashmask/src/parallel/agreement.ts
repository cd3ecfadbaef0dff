import { type Tensor, WgopsError } from '@wgops/core';
import { trade } from './borrowed-network.js';
import { type Communicator, messageOf } from './communicator.js';

/** What ranks must have in common for a call to go ahead, keyed by how an error should name each. */
export type Terms = Readonly<Record<string, string | number | boolean | undefined>>;

/** What a rank tells the others before a call. */
export interface Statement<Offer = unknown> {
  readonly terms: Terms;
  /** More terms, which are many: only their digest travels, unless the digests differ. */
  readonly details?: Terms;
  /** A GPU that no other rank may name. */
  readonly gpu?: string;
  /** Anything else for the others to know. */
  readonly offer?: Offer;
}

/** In place of a statement, the message of the error that stopped a rank. */
interface Refusal {
  readonly refusal: string;
}

const DETAILS = 'the details';

/** A tensor's dtype and shape as a term: without its number of tokens, which ranks need not share. */
export function formOf({ dtype, shape }: Tensor, tokenAxis: number): string {
  return `${dtype}[${shape.map((length, axis) => (axis === tokenAxis ? 'tokens' : length)).join(', ')}]`;
}

const RANKS_NAMED = 8;

function nameRanks(ranks: readonly number[]): string {
  const more = ranks.length > RANKS_NAMED ? ` and ${ranks.length - RANKS_NAMED} more` : '';
  return `${ranks.length === 1 ? 'rank' : 'ranks'} ${ranks.slice(0, RANKS_NAMED).join(', ')}${more}`;
}

function parse(message: Uint8Array): Statement | Refusal {
  try {
    const statement = JSON.parse(new TextDecoder().decode(message));
    if (statement.terms || statement.refusal !== undefined) return statement;
  } catch {
    // Someone's own message, which the answer below covers.
  }
  return { terms: { 'the call': 'allToAll' } };
}

/** Two FNV-1a hashes, with different primes. */
function digestOf(terms: Terms): string {
  const bytes = new TextEncoder().encode(JSON.stringify(terms));
  return [0x01000193, 0x9e3779b1]
    .map((prime) => bytes.reduce((hash, byte) => Math.imul(hash ^ byte, prime), 0x811c9dc5))
    .join();
}

/** The first term that the ranks differ on, and who holds what. */
function disagreementIn(statements: readonly Statement[]): { name: string; objection: string } | undefined {
  const all = statements.map(({ terms }) => terms);
  for (const name of new Set(all.flatMap(Object.keys))) {
    if (all.every((terms) => terms[name] === all[0][name])) continue;
    const values = [...new Set(all.map((terms) => terms[name]))];
    const holders = (value: unknown): number[] => all.flatMap((terms, rank) => (terms[name] === value ? rank : []));
    const camps = values.slice(0, RANKS_NAMED).map((value) => `${value ?? 'none'} on ${nameRanks(holders(value))}`);
    return { name, objection: `the ranks disagree on ${name}: ${camps.join('; ')}` };
  }
  return undefined;
}

function sharedGpuIn(statements: readonly Statement[]): string | undefined {
  const seen = new Set<string | undefined>();
  const gpu = statements.find(({ gpu }) => gpu && seen.size === seen.add(gpu).size)?.gpu;
  if (!gpu) return undefined;
  const ranks = nameRanks(statements.flatMap((statement, rank) => (statement.gpu === gpu ? rank : [])));
  const remedy = 'Start no more ranks on a host than it has GPUs, or pass shareGpus: true to runWithMpi.';
  return `${ranks} are on the same GPU, ${gpu}. ${remedy}`;
}

async function tell(communicator: Communicator, statement: Statement | Refusal): Promise<(Statement | Refusal)[]> {
  const message = new TextEncoder().encode(JSON.stringify(statement));
  return (await trade(communicator, new Array(communicator.size).fill(message))).map(parse);
}

/** Tells the other ranks that this one met `error` where it would have stated its terms, then throws it. */
export async function refuse(communicator: Communicator, error: unknown): Promise<never> {
  // If the trade fails too, this rank's own error says more.
  await tell(communicator, { refusal: messageOf(error) }).catch(() => {});
  throw error;
}

/**
 * Tells every rank `statement`, and gives the offer of each. Unless all have stated the same terms it rejects, and on all
 * of them, since each has the same statements to judge.
 */
export async function agree<Offer>(
  communicator: Communicator,
  operator: string,
  { terms, details, gpu, offer }: Statement<Offer>,
): Promise<Offer[]> {
  const failure = (detail: string): Error => new WgopsError('COMMUNICATION', operator, detail);
  const heard = await tell(communicator, { terms: { ...terms, [DETAILS]: details && digestOf(details) }, gpu, offer });
  const statements = heard.map((statement, rank) => {
    if ('refusal' in statement) throw failure(`rank ${rank} could not take part (${statement.refusal})`);
    return statement as Statement<Offer>;
  });
  const disagreement = disagreementIn(statements);
  if (details && disagreement?.name === DETAILS) await agree(communicator, operator, { terms: details });
  const objection = disagreement?.objection ?? sharedGpuIn(statements);
  if (objection) throw failure(objection);
  return statements.map(({ offer }) => offer as Offer);
}
