// Cases with key lengths, with pages, and with a window over a mask.
import type { FloatDType } from '@wgops/core';
import { type AttentionCase, casesOf, type Edit, type Scenario } from './case.js';
import { FAMILIES, LENGTH } from './families.js';
import { band, causal, FORMATS, masked, randomRecords, windowed, withBlocks } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const FORWARD = { only: ['out', 'lse'] } as const;
const ragged = { batch: 4, keyLength: 512, keyLengths: [512, 0, 257, 100] };
const step = { batch: 3, queryLength: 1, keyLength: 1536, keyLengths: [1300, 1, 640], queryHeads: 4, keyHeads: 2 };

function staleFrom(length: number): Edit {
  return (value, { token }) => (token < length ? value : [Number.NaN, Number.POSITIVE_INFINITY, 6e4][token % 3]);
}

const stale = { keyLength: 768, keyLengths: [201], hide: causal, operands: { k: staleFrom(201), v: staleFrom(201) } };

/** Without a mask, a forward alone has a plan of its own kind. So these run that way too. */
const unmasked: Scenario[] = [
  { name: 'alone', ...ragged },
  { name: 'causal', ...ragged, hide: causal },
  { name: 'in a causal window', ...ragged, queryLength: 300, hide: band({ causal: true, windowSize: 270 }) },
  { name: 'in a window on both sides', ...ragged, hide: band({ windowSize: [20, 9] }) },
  { name: 'a decoding step', ...step, hide: causal },
  { name: 'a few rows in a window', ...step, queryLength: 5, hide: band({ causal: true, windowSize: 500 }) },
  { name: 'with stale bytes past the end', ...stale },
  { name: 'a decoding step with stale bytes', ...stale, queryLength: 1 },
];

const withMasks: Scenario[] = [
  { name: 'under causal records', ...ragged, hide: masked(randomRecords(FORMATS[1]), 'tensor') },
  { name: 'under records for each item', ...ragged, hide: masked(randomRecords(FORMATS[3], [4, 1])) },
  { name: 'under a block mask', ...ragged, hide: withBlocks(causal, [1, 1], (row, key) => row + key !== 1) },
];

const pages: Scenario[] = [
  ...[16, 64, 256].flatMap((pageSize): Scenario[] => [
    { name: `of ${pageSize}, for many rows`, ...ragged, hide: causal, pageSize },
    { name: `of ${pageSize}, for a decoding step`, ...step, hide: causal, pageSize },
  ]),
  { name: 'by the hundred', ...step, batch: 2, keyLength: 4800, keyLengths: [4500, 4800], hide: causal, pageSize: 16 },
  { name: 'that do not fill a tile', batch: 2, keyLength: 176, keyLengths: [176, 170], pageSize: 16 },
  { name: 'with stale bytes past the end', ...stale, pageSize: 32 },
  { ...withMasks[0], pageSize: 128 },
];

const pagedModels: Scenario[] = [
  { name: 'with a soft cap and ALiBi', ...step, headSize: 128, softcap: 3, slopes: [0.1, 0.01, 0, 0.5], pageSize: 16 },
  { name: 'of latent attention', ...step, keyHeads: 1, headSize: 576, valueSize: 512, pageSize: 64 },
];

const windows: Scenario[] = [
  { name: 'causal documents', hide: windowed(masked(FAMILIES.causalDocument), 70) },
  { name: 'documents', hide: windowed(masked(FAMILIES.document, 'tensor'), [150, 20]) },
  { name: 'shared questions', hide: windowed(masked(FAMILIES.sharedQuestion), 160) },
];

const forward = (scenario: Scenario): Scenario => ({ ...scenario, ...FORWARD });

export const CACHE_CASES: readonly AttentionCase[] = [
  ...casesOf('key lengths', ALL, [...unmasked, ...withMasks]),
  ...casesOf('key lengths, forward', ALL, unmasked.map(forward)),
  ...casesOf('pages', ALL, pages.map(forward)),
  ...casesOf('pages', ['bf16'], pagedModels.map(forward)),
  ...casesOf(
    'windows',
    ['f32', 'f16'],
    windows.map((scenario) => ({ ...scenario, queryLength: LENGTH })),
  ),
];
