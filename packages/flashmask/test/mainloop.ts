import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The instructions of a cubin's mainloop: the shortest loop that has a matrix instruction. There may be none. */
export function mainloopOf(cubin: Uint8Array, nvdisasm: string, folder: string): string[] {
  const path = join(folder, 'kernel.cubin');
  writeFileSync(path, cubin);
  const lines = execFileSync(nvdisasm, ['-c', path], { encoding: 'utf8', maxBuffer: 2 ** 26 }).split('\n');
  const labels = new Map(lines.map((line, at) => [line, at]));
  const loops = lines.flatMap((line, end) => {
    const start = labels.get(`${/BRA.*\((\.L\w+)\)/.exec(line)?.[1]}:`) ?? end;
    return start < end ? [lines.slice(start, end)] : [];
  });
  const withMatrices = loops.filter((loop) => loop.some((line) => /\bHG?MMA\b/.test(line)));
  return withMatrices.sort((a, b) => a.length - b.length)[0] ?? [];
}
