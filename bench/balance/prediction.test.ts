import { planBalance } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { expect, test } from 'vitest';
import { demandsOf, predict } from './prediction.js';

test("a rank's keys cross the link that its peer is behind", () => {
  const plan = planBalance(masks.causal(16), { ranks: 16, ranksPerMachine: 8, chunkSize: 1, solver: 'contiguous' });
  const demands = demandsOf(plan, [16]);
  // The first rank only sends, and the tenth receives more from the other host than it sends inside its own.
  expect(demands[0]).toMatchObject({ ownShare: 1, inside: 7, between: 8 });
  expect(demands[9]).toMatchObject({ ownShare: 0.1, inside: 6, between: 8 });
});

test('overlap hides a transfer behind the own keys, and no more of it', () => {
  const times = {
    wholeForward: 4,
    wholeBackward: 12,
    splitForward: 5,
    splitBackward: 13,
    routingForward: 0.5,
    routingBackward: 0.5,
  };
  // At 50 GB/s the transfers take 2 ms and 4 ms, and the own keys take 1 ms and 3 ms.
  const demand = { load: 10, ownShare: 0.25, inside: 0, between: 1e5 };
  expect(predict([demand, { ...demand, load: 5, between: 0 }], times, 10, 1000)).toMatchObject({
    infinibandOverlapped: 12 / (18 + 1 + 2),
    infinibandSerial: 12 / (16 + 1 + 6),
  });
});
