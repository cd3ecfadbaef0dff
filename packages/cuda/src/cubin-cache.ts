// Compiled kernels on disk, so that only the first process to need one compiles it.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, unlink, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** A file is the SHA-256 of its key and cubin, and then the cubin. Another layout takes another number. */
const FOLDER = 'cubins-1';
const DIGEST_BYTES = 32;

export function defaultCacheDirectory(): string {
  const { WGOPS_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return WGOPS_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'wgops');
}

const digestOf = (key: string, cubin: Uint8Array): Buffer => createHash('sha256').update(key).update(cubin).digest();

/** Nothing that is wrong with the folder is an error: the kernel is then compiled again. */
export class CubinCache {
  private readonly folder: string;
  private hasWarned = false;

  constructor(directory: string) {
    this.folder = join(directory, FOLDER);
  }

  /** The driver trusts a cubin, and may crash on a damaged one. */
  read(key: string): Uint8Array | undefined {
    try {
      const file = readFileSync(join(this.folder, key));
      // A copy, since the driver wants an ELF image to be aligned.
      const cubin = new Uint8Array(file.subarray(DIGEST_BYTES));
      return digestOf(key, cubin).equals(file.subarray(0, DIGEST_BYTES)) ? cubin : undefined;
    } catch {
      return undefined;
    }
  }

  /** The file appears in one step, so other processes find all of it or none. */
  write(key: string, cubin: Uint8Array): void {
    const draft = join(this.folder, `${key}.${randomUUID()}`);
    try {
      mkdirSync(this.folder, { recursive: true });
      writeFileSync(draft, Buffer.concat([digestOf(key, cubin), cubin]));
      renameSync(draft, join(this.folder, key));
    } catch (error) {
      unlink(draft, () => {});
      const remedy = 'Set WGOPS_CACHE_DIR to a folder that can be written';
      if (!this.hasWarned)
        console.warn(`wgops: compiled kernels are not kept (${(error as Error).message}). ${remedy}.`);
      this.hasWarned = true;
    }
  }
}
