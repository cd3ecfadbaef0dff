// Our sides of the cases, which `worker.ts` serves. In processes they compile in parallel, and a crash loses one row.
import { pollGently } from '../../tools/gentle-polling.js';
import { allCases } from '../catalogue.js';
import { OWN_BACKEND } from './backends.js';
import type { Accuracy, Case, DeviceSide } from './case.js';
import type { Figures } from './results.js';
import { Pacer } from './timing.js';

interface Args {
  /** Of the case. */
  readonly name: string;
  readonly quick: boolean;
}

if (OWN_BACKEND === 'webgpu') pollGently(0.05);

/** Kept, with the masks and matrices that they have built. */
let cases: Case[] | undefined;

function sideOf({ name, quick }: Args): DeviceSide {
  cases ??= allCases(quick);
  return cases.find((one) => one.name === name)?.sides.wgops as DeviceSide;
}

export async function check(args: Args): Promise<Accuracy | undefined> {
  return sideOf(args).check?.();
}

export function time(args: Args & { lastBusy: number }): Promise<Figures> {
  return sideOf(args).time(new Pacer(args.quick, args.lastBusy));
}
