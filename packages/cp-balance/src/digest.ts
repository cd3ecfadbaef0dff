/** Scrambles a word so that each input bit reaches every output bit. One to one. */
export function mix(word: number): number {
  let x = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
  return x ^ (x >>> 16);
}

/** A 64-bit hash of lists of 32-bit integers, in hexadecimal. Web Crypto would make every caller asynchronous. */
export function digestOf(lists: readonly ArrayLike<number>[]): string {
  let low = 1;
  let high = 2;
  for (const list of lists) {
    // The length goes first, so that moving a value from one list to the next changes the hash.
    for (let index = -1; index < list.length; index++) {
      const next = high ^ mix(low + (index < 0 ? list.length : list[index]));
      high = low;
      low = next;
    }
  }
  return [high ^ mix(low), low].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
}
