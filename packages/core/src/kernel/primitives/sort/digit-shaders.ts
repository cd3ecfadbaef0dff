// One pass of the radix sort. A workgroup takes a tile of one row, and has a thread for each value of a digit.
// Counts are laid out as [row, tile, digit].
import { defineShader, reads, writes } from '../../shader.js';
import { unroll, wgsl } from '../../wgsl.js';
import { workgroupScan } from '../../workgroup.js';

export const DIGIT_BITS = 8;
export const DIGITS: number = 2 ** DIGIT_BITS;
const THREADS = DIGITS;
/** The words that hold one bit for each thread. */
const WORDS = THREADS / 32;
/** As many as there are words in a mask, so that the masks' memory can hold the tile afterwards. */
const KEYS_PER_THREAD = WORDS;
export const TILE: number = KEYS_PER_THREAD * THREADS;

const UNIFORMS = { length: 'u32', tiles: 'u32', shift: 'u32', digitBits: 'u32', countsNext: 'u32' } as const;

const TILE_FUNCTIONS = /* @__PURE__ */ wgsl`
  struct Tile {
    // Its number among its row's tiles.
    number: u32,
    // The indices of its row's first key and of its own.
    row: u32,
    first: u32,
    size: u32,
  }
  fn tileOf(group: u32) -> Tile {
    let number = group % params.tiles;
    let row = group / params.tiles * params.length;
    return Tile(number, row, row + number * ${TILE}u, min(${TILE}u, params.length - number * ${TILE}u));
  }
  // A slot past the end of a tile loads the last key again, so that no load waits behind a branch.
  fn indexOf(tile: Tile, slot: u32) -> u32 {
    return tile.first + min(slot, tile.size - 1u);
  }
  fn digitOf(key: u32) -> u32 {
    return (key >> params.shift) & ((1u << params.digitBits) - 1u);
  }`;

/** `body` for each of a thread's keys, with the expression for that key's slot in the tile. */
function eachKey(body: (key: number, slot: string) => string): string {
  return unroll(KEYS_PER_THREAD, (key) => body(key, `thread + ${key * THREADS}u`));
}

export const countShader = /* @__PURE__ */ defineShader('countDigits', () => ({
  bindings: { keys: reads('u32'), counts: writes('u32'), nextCounts: writes('u32') },
  uniforms: UNIFORMS,
  threads: THREADS,
  declarations: [`var<workgroup> histogram: array<atomic<u32>, ${DIGITS}>;`, TILE_FUNCTIONS],
  main: wgsl`
    let tile = tileOf(group);
    ${eachKey((key, slot) => `let key${key} = keys[indexOf(tile, ${slot})];`)}
    ${eachKey((key, slot) => `if (${slot} < tile.size) { atomicAdd(&histogram[digitOf(key${key})], 1u); }`)}
    workgroupBarrier();
    counts[group * ${DIGITS}u + thread] = atomicLoad(&histogram[thread]);
    if (params.countsNext != 0u) { nextCounts[group * ${DIGITS}u + thread] = 0u; }`,
}));

const COUNT_DIGIT = /* @__PURE__ */ wgsl`
  // How many keys have a digit: in the row's earlier tiles, in this tile, and in the whole row.
  struct DigitCount {
    earlier: u32,
    here: u32,
    total: u32,
  }
  fn countIn(first: u32, tile: u32) -> u32 {
    return select(0u, counts[first + min(tile, params.tiles - 1u) * ${DIGITS}u], tile < params.tiles);
  }
  fn countDigit(group: u32, tile: u32, digit: u32) -> DigitCount {
    let first = (group - tile) * ${DIGITS}u + digit;
    var counted = DigitCount(0u, countIn(first, tile), 0u);
    if (params.countsAreRunning != 0u) {
      if (tile > 0u) { counted.earlier = countIn(first, tile - 1u); }
      return DigitCount(counted.earlier, counted.here - counted.earlier, countIn(first, params.tiles - 1u));
    }
    for (var other = 0u; other < params.tiles; other += 8u) {
      ${unroll(8, (at) => `let count${at} = countIn(first, other + ${at}u);`)}
      ${unroll(8, (at) => `counted.earlier += select(0u, count${at}, other + ${at}u < tile);\ncounted.total += count${at};`)}
    }
    return counted;
  }`;

/**
 * Gives each thread's key the next free slot of its digit, in the order of the threads. Threads with the same digit
 * find each other by setting their bits in that digit's match mask, which stands in for a subgroup's ballot.
 */
const CLAIM_SLOT = /* @__PURE__ */ wgsl`
  // For each digit: its first free slot, and a byte for each word of its mask with the bits set in the words before.
  var<workgroup> freeSlots: array<u32, ${DIGITS}>;
  var<workgroup> bitsBefore: array<u32, ${(WORDS / 4) * DIGITS}>;
  // The first free slot of the digit whose counters this thread updates.
  var<private> nextFree: u32;
  fn claimSlot(thread: u32, digit: u32, isInside: bool) -> u32 {
    let word = thread / 32u;
    let bit = 1u << (thread % 32u);
    if (isInside) { atomicOr(&matchMasks[word * ${DIGITS}u + digit], bit); }
    workgroupBarrier();
    let peers = atomicLoad(&matchMasks[word * ${DIGITS}u + digit]);
    let bits0 = 0u;
    ${unroll(WORDS, (word) => `let bits${word + 1} = bits${word} + countOneBits(atomicLoad(&matchMasks[${word * DIGITS}u + thread]));`)}
    ${unroll(WORDS / 4, (packed) => {
      const bytes = [0, 1, 2, 3].map((byte) => `(bits${4 * packed + byte} << ${8 * byte}u)`);
      return `bitsBefore[${packed * DIGITS}u + thread] = ${bytes.join(' | ')};`;
    })}
    freeSlots[thread] = nextFree;
    nextFree += bits${WORDS};
    workgroupBarrier();
    // Each thread clears its own bit, so the next round's may be set before all have done so.
    if (isInside) { atomicAnd(&matchMasks[word * ${DIGITS}u + digit], ~bit); }
    let before = (bitsBefore[word / 4u * ${DIGITS}u + digit] >> (word % 4u * 8u)) & 0xffu;
    return freeSlots[digit] + before + countOneBits(peers & (bit - 1u));
  }`;

/** Puts the tile in order in workgroup memory first, so that neighbouring threads store to neighbouring places. */
function storeInOrder(): string {
  const shuffle = (name: string): string => wgsl`
    workgroupBarrier();
    ${eachKey((key, slot) => `if (${slot} < tile.size) { atomicStore(&matchMasks[slot${key}], ${name}${key}); }`)}
    workgroupBarrier();
    ${eachKey((key, slot) => `let ${name}InOrder${key} = atomicLoad(&matchMasks[${slot}]);`)}`;
  return wgsl`
    ${shuffle('key')}
    ${shuffle('position')}
    ${eachKey((key, slot) => `if (${slot} < tile.size) { store(group, tile, ${slot}, keyInOrder${key}, positionInOrder${key}); }`)}`;
}

export const scatterShader = /* @__PURE__ */ defineShader('scatterDigits', () => ({
  bindings: {
    keys: reads('u32'),
    positions: reads('u32'),
    counts: reads('u32'),
    nextCounts: writes('atomic<u32>'),
    sorted: writes('u32'),
    order: writes('u32'),
  },
  uniforms: { ...UNIFORMS, countsAreRunning: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    // The digits' match masks, as [word, digit]. Afterwards the same memory holds the sorted tile.
    var<workgroup> matchMasks: array<atomic<u32>, ${TILE}>;
    // What to add to the slot of a key with each digit, for its index in the result.
    var<workgroup> destinations: array<u32, ${DIGITS}>;
    ${TILE_FUNCTIONS}
    ${workgroupScan('scanDigits', 'vec2u', THREADS)}
    ${COUNT_DIGIT}
    ${CLAIM_SLOT}
    fn positionOf(tile: Tile, slot: u32) -> u32 {
      if (params.shift == 0u) { return tile.first - tile.row + slot; }
      return positions[indexOf(tile, slot)];
    }
    fn store(group: u32, tile: Tile, slot: u32, key: u32, position: u32) {
      let index = destinations[digitOf(key)] + slot;
      sorted[index] = key;
      order[index] = position;
      if (params.countsNext != 0u) {
        let newTile = group - tile.number + (index - tile.row) / ${TILE}u;
        atomicAdd(&nextCounts[newTile * ${DIGITS}u + digitOf(key >> params.digitBits)], 1u);
      }
    }`,
  main: wgsl`
    let tile = tileOf(group);
    ${eachKey((key, slot) => `let key${key} = keys[indexOf(tile, ${slot})];`)}
    ${eachKey((key, slot) => `let position${key} = positionOf(tile, ${slot});`)}
    let counted = countDigit(group, tile.number, thread);
    let smaller = scanDigits(thread, vec2u(counted.here, counted.total)).before;
    nextFree = smaller.x;
    destinations[thread] = tile.row + smaller.y + counted.earlier - smaller.x;
    ${eachKey((key, slot) => `let slot${key} = claimSlot(thread, digitOf(key${key}), ${slot} < tile.size);`)}
    ${storeInOrder()}`,
}));
