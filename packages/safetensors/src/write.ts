import type { Tensor } from '@wgops/core';
import { checkOptions } from '@wgops/core/internal';
import { contentsOf } from './contents.js';
import { checkUnchanged, encodeFile } from './encode.js';

// This merges with the DOM's type or Node's, and lets a program that has neither compile.
declare global {
  // biome-ignore lint/suspicious/noExplicitAny: declarations that merge must have the same default
  interface ReadableStream<R = any> {
    readonly locked: boolean;
  }
}

/** The options of `writeSafetensors`. */
export interface WriteOptions {
  /** Text to save beside the tensors. */
  readonly metadata?: Readonly<Record<string, string>>;
}

const OPERATOR = 'writeSafetensors';

/**
 * A safetensors file as a stream, which reads one tensor from its device at a time. `pipeTo` writes it somewhere, and
 * `new Response(stream).blob()` gathers it. The stream fails if a tensor is overwritten or disposed before its end.
 */
export function writeSafetensors(
  tensors: Readonly<Record<string, Tensor>>,
  options: WriteOptions = {},
): ReadableStream<Uint8Array> {
  checkOptions(OPERATOR, options, ['metadata']);
  const contents = contentsOf(OPERATOR, tensors, options.metadata);
  const chunks = encodeFile(OPERATOR, contents);
  return new ReadableStream<Uint8Array>({
    async pull(controller): Promise<void> {
      const { done, value } = await chunks.next();
      if (!done) return controller.enqueue(value);
      checkUnchanged(contents);
      controller.close();
    },
  });
}
