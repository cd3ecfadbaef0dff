import type { Context } from '@wgops/core';
import { isSoftware } from '@wgops/testing';
import { type Layer, runStep } from './step.js';
import { countTokens, MAX_TOKENS, pack } from './text.js';

const FIRST_TOKENS = 1024;
/** The sequence stops doubling once a step takes this long. A doubling can make it four times as slow. */
const LONG_ENOUGH_MS = 250;

/** A layer like a real model's on a GPU, and a toy on a processor. */
export function layerFor(context: Context): Layer {
  const isGpu = context.backend !== 'cpu' && !isSoftware(context);
  return isGpu ? { queryHeads: 8, keyHeads: 2, headSize: 128 } : { queryHeads: 2, keyHeads: 1, headSize: 16 };
}

/** How many tokens this machine runs in a second or less, found by trying. That also compiles the shaders. */
export async function tokensFor(context: Context, documents: readonly Uint8Array[], layer: Layer): Promise<number> {
  const time = async (tokens: number): Promise<number> => {
    const step = await runStep(context, pack(documents, tokens), layer);
    step.dispose();
    return step.forwardMs + step.backwardMs;
  };
  const most = Math.min(countTokens(documents), MAX_TOKENS);
  let tokens = FIRST_TOKENS;
  await time(tokens);
  while (tokens < most && (await time(tokens)) < LONG_ENOUGH_MS) tokens *= 2;
  return tokens;
}
