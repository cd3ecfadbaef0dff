import { Readable } from 'node:stream';
import { run } from '../src/cli/command.js';

export const streamOf = (content: string | Buffer): Readable => Readable.from([Buffer.from(content)]);

/** Runs the command in this process, and gives its exit status and what it printed. */
export async function command(
  args: string[],
  input?: string | AsyncIterable<Buffer>,
): Promise<{ out: string; err: string; status: number }> {
  const result = { out: '', err: '' };
  const status = await run(args, {
    input: typeof input === 'string' ? streamOf(input) : input,
    print: (text) => {
      result.out += text;
    },
    warn: (text) => {
      result.err += text;
    },
  });
  return { ...result, status };
}
