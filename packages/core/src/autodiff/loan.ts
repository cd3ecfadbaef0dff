import { WgopsError } from '../errors.js';
import type { Resource } from '../scope.js';
import type { Storage } from '../storage.js';
import type { Tensor } from '../tensor.js';

/**
 * Tensors that are lent to a function that waits. It may read them at any time, so it must be the only one to write to
 * them until it ends. Its own writes are those through the handles that it was given, and through views of those.
 */
export class Loan implements Resource {
  /** The version that each storage has if no one else has written to it. */
  private readonly versions = new Map<Storage, number>();

  /** `handles` must be new, and the borrower's alone. The running scope ends the loan. */
  constructor(private handles: readonly Tensor[]) {
    for (const handle of handles) {
      const { storage, loans = [] } = handle;
      this.versions.set(storage, storage.version);
      handle.loans = [...loans.filter(({ versions }) => versions.has(storage)), this];
    }
    handles[0]?.context.scopes.track(this);
  }

  /** Notes that the borrower has written to `storage`. */
  allowWrite(storage: Storage): void {
    const version = this.versions.get(storage);
    if (version !== undefined) this.versions.set(storage, version + 1);
  }

  /** Throws if someone else has written to one of the tensors. */
  check(operator: string, role: string): void {
    const stale = this.handles.find(({ storage }) => storage.version !== this.versions.get(storage));
    if (!stale) return;
    const detail = `${role}, ${stale}, was overwritten through \`out\` while the call was pending: await it first`;
    throw new WgopsError('OVERWRITTEN', operator, detail);
  }

  dispose(): void {
    this.handles = [];
    this.versions.clear();
  }
}
