// The losses, each summed over a batch.
import type { Tensor } from '@wgops/core';
import { mul, softplus, sub } from '@wgops/elementwise';
import { gather, indexAdd } from '@wgops/indexing';
import { sum } from '@wgops/linalg';
import { linearCrossEntropy } from '@wgops/norm';
import type { Decoder } from '../llm/decoder.js';
import type { Shard, Team } from './team.js';

type Loss = Tensor<'f32'>;

/** `−log p` of the shard's targets. Only their rows reach the output layer. */
export function targetLosses(
  decoder: Decoder,
  shard: Shard,
  reduction: 'sum' | 'none',
  recompute: boolean,
): Promise<Loss> {
  const { context } = decoder.head;
  const upload = (ids: Int32Array): Tensor<'i32'> => context.tensor(ids, [ids.length], 'i32');
  return context.scopeAsync(async () => {
    const pass = { tokens: upload(shard.tokens), positions: upload(shard.positions), attend: shard.attend };
    const hidden = gather(await decoder.hiddenAsync(pass, recompute), upload(shard.rows));
    const options = { reduction, softcap: decoder.model.logitCap };
    return linearCrossEntropy(hidden, decoder.head, upload(shard.labels), options);
  });
}

/** Direct preference optimization (Rafailov et al., 2023). Every rank of a replica gets the whole batch's loss. */
export async function preferenceLoss(
  decoder: Decoder,
  shard: Shard,
  { reference, beta, recompute, team }: { reference: Decoder; beta: number; recompute: boolean; team: Team },
): Promise<Loss> {
  const { context } = decoder.head;
  const before = await targetLosses(reference, shard, 'none', false);
  const worsening = sub(await targetLosses(decoder, shard, 'none', recompute), before);
  const [owners, signs] = [
    context.tensor(shard.owners, before.shape, 'i32'),
    context.tensor(shard.signs, before.shape),
  ];
  // For each pair, how much more the rejected answer has gained on the reference than the chosen one has.
  const regret = await team.sumInReplica(indexAdd(context.zeros([shard.samples]), owners, mul(worsening, signs)));
  return sum(softplus(mul(regret, beta)));
}
