// Runs one job away from the page's thread, so that the page stays live and can stop it.
import { type MaskJson, masks } from '@wgops/mask';
import { type Job, measure, type Outcome } from './measure.js';

/** What the page sends. */
export type Order = Omit<Job, 'mask'> & { readonly mask: MaskJson };

/** What it gets back: stages, and then an outcome or a failure. */
export type Reply = Outcome | { readonly kind: 'stage' | 'failed'; readonly text: string };

function reply(message: Reply): void {
  postMessage(message);
}

addEventListener('message', async ({ data }: MessageEvent<Order>) => {
  try {
    reply(await measure({ ...data, mask: masks.fromJSON(data.mask) }, (text) => reply({ kind: 'stage', text })));
  } catch (error) {
    reply({ kind: 'failed', text: (error as Error).message });
  }
});
