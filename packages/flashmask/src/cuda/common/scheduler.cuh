// Which rows a work tile has, and which blocks it visits. Both follow the plan exactly as the WGSL kernels do, in
// `webgpu/common/scheduler.ts` and `block-list.ts`, where the order of the work tiles is explained.
#include "common/ptx.cuh"
#include "params.cuh"

INLINE u32 residentLength(const Params &params) { return HOLDS_QUERIES ? params.queryLength : params.keyLength; }
INLINE u32 streamedLength(const Params &params) { return HOLDS_QUERIES ? params.keyLength : params.queryLength; }
INLINE u32 tilesIn(u32 length) { return (length + TILE - 1) / TILE; }
INLINE u32 planWord(const Params &params, u32 at) { return __ldg(params.plan + at); }

INLINE u32 sliceOf(const Params &params, u32 batch, u32 head) {
  return batch * params.sliceStride + head / params.sliceHeads;
}

// Where dropout and ALiBi take a row to be.
INLINE u32 positionOf(const Params &params, u32 section, u32 token, u32 length) {
  return section != 0 && token < length ? planWord(params, section + token) : token;
}

INLINE u32 queryPosition(const Params &params, u32 token) { return positionOf(params, params.queryPositions, token, params.queryLength); }
INLINE u32 keyPosition(const Params &params, u32 token) { return positionOf(params, params.keyPositions, token, params.keyLength); }

INLINE float slopeOf(const Params &params, u32 batch, u32 head) {
  return __uint_as_float(planWord(params, params.slopes + batch * params.slopeStride + head));
}

// The page of the pool that holds an item's key.
INLINE u32 pageOf(const Params &params, u32 batch, u32 token) {
  return planWord(params, params.pages + ((batch * params.keyLength + token) >> params.pageShift));
}

// A resident row. One past the end repeats the last token, and is not stored.
struct Row {
  u32 token, head;
  // Its index among the rows of the resident side's tensors.
  u32 index;
  bool exists;
};

struct WorkTile {
  u32 batch;
  // The first of its query heads, their end, and their key head.
  u32 head, endHead, keyHead;
  u32 tile, firstRow, split;

  // With packed GQA, query rows interleave the heads.
  INLINE u32 tokenAt(const Params &params, u32 row) const {
    const u32 inTile = firstRow + row;
    return tile * TILE + (PACKS_HEADS ? (u32)((inTile + 0.5f) * params.perPackedHeads) : inTile);
  }

  INLINE Row rowAt(const Params &params, u32 row) const {
    const u32 wanted = tokenAt(params, row), token = min(wanted, residentLength(params) - 1);
    const u32 packed = PACKS_HEADS ? firstRow + row - (wanted - tile * TILE) * params.packedHeads : 0;
    const u32 ownHead = HOLDS_QUERIES ? head + packed : keyHead;
    const u32 heads = HOLDS_QUERIES ? params.queryHeads : params.keyHeads;
    return {token, ownHead, (batch * residentLength(params) + token) * heads + ownHead, token == wanted};
  }

  INLINE bool exists(const Params &params) const { return tokenAt(params, 0) < residentLength(params); }
};

INLINE WorkTile workTileAt(const Params &params, u32 index) {
  const u32 section = index / params.swizzle;
  const u32 inPack = section / params.packs * params.swizzle + index % params.swizzle;
  const u32 split = inPack % params.splits, block = inPack / params.splits, rank = block / params.blocksPerTile;
  const u32 tiles = tilesIn(residentLength(params)), firstHead = section % params.packs * params.packedHeads;
  const u32 batch = firstHead / params.queryHeads, head = firstHead % params.queryHeads;
  // The splits of queries divide their keys. Those of keys divide their query heads.
  const u32 from = HOLDS_QUERIES ? 0 : split * params.packedHeads / params.splits;
  const u32 to = HOLDS_QUERIES ? params.packedHeads : (split + 1) * params.packedHeads / params.splits;
  const u32 tile = rank < tiles ? planWord(params, params.order + sliceOf(params, batch, head) * tiles + rank) : tiles;
  const u32 keyHead = head / (params.queryHeads / params.keyHeads);
  return {batch, head + from, head + to, keyHead, tile, block % params.blocksPerTile * BLOCK_M, split};
}

// The first and the end of what rows `first` to `last` of one tile see, by that tile's block list.
INLINE uint2 visibleRange(const Params &params, u32 list, u32 first, u32 last) {
  uint2 range = make_uint2(0xffffffffu, 0);
#pragma unroll
  for (u32 subtile = 0; subtile < TILE / SUBTILE; subtile++) {
    if (subtile < first % TILE / SUBTILE || subtile > last % TILE / SUBTILE) continue;
    range.x = min(range.x, planWord(params, list + LIST_RANGES + 2 * subtile));
    range.y = max(range.y, planWord(params, list + LIST_RANGES + 2 * subtile + 1));
  }
  return range;
}

// The kind of one tile of a list that overflowed, from its keys' bounds. This is `tileKind` of @wgops/mask.
INLINE u32 classify(const Params &params, u32 list, u32 queryTile, u32 keyTile) {
  const u32 at = params.bounds + 8 * (planWord(params, list + 1) * tilesIn(params.keyLength) + keyTile);
  const u32 first = queryTile * TILE, end = min(first + TILE, params.queryLength);
  u32 kind = UNMASKED;
#pragma unroll
  for (int interval = 0; interval < 2; interval++) {
    // The least and greatest start, and the least and greatest end, of the hidden interval.
    const uint4 bounds = __ldg(reinterpret_cast<const uint4 *>(params.plan + at) + interval);
    if (bounds.y <= first && end <= bounds.z) return SKIPPED;
    if (bounds.x < end && first < bounds.w) kind = MASKED;
  }
  return kind;
}

// Iterates over a work tile's blocks of BLOCK_N streamed rows, and for keys over each query head in turn. Past the end
// it stays on a masked block of rows that do not exist, which a work tile with no block can compute like any other.
struct BlockIterator {
  u32 start, head;

  INLINE BlockIterator(const Params &params, const WorkTile &work) : head(work.head) {
    const u32 skipped = openList(params, work);
    seekRun(params, work, skipped);
  }

  INLINE bool exists(const Params &params) const { return start < streamedLength(params); }

  // A query past the end needs no mask, since its lse makes P zero. A key does, where it would count towards a query.
  INLINE bool needsMask(const Params &params, const WorkTile &work) const {
    const u32 keysEnd = HOLDS_QUERIES ? start + BLOCK_N : work.tokenAt(params, BLOCK_M);
    return isMaskedRun || ((HOLDS_QUERIES || IS_FUSED) && keysEnd > params.keyLength);
  }

  // The mask's records for this work tile's batch item and head.
  INLINE const uint4 *records(const Params &params, bool isNeeded = true) const {
    return reinterpret_cast<const uint4 *>(params.plan) + (isNeeded ? planWord(params, list + 1) : 0) * params.keyLength;
  }

  INLINE void advance(const Params &params, const WorkTile &work) {
    start += BLOCK_N;
    if (start >= runEnd) seekRun(params, work, 0);
  }

private:
  u32 runEnd;
  bool isMaskedRun;
  // The list's place in the plan, where the search for the next run goes on, and the tiles left to this split.
  u32 list, slot, tile, tilesLeft;
  u32 visibleStart, visibleEnd;

  // Returns the number of visited tiles that belong to earlier splits.
  INLINE u32 openList(const Params &params, const WorkTile &work) {
    const u32 index = sliceOf(params, work.batch, head) * tilesIn(residentLength(params)) + work.tile;
    list = params.lists + index * (LIST_HEADER + params.slots);
    slot = tile = 0;
    const uint2 visible = IS_FUSED ? make_uint2(0, params.queryLength)
                                   : visibleRange(params, list, work.tokenAt(params, 0), work.tokenAt(params, BLOCK_M - 1));
    visibleStart = visible.x - visible.x % BLOCK_N;
    visibleEnd = visible.y;
    if (!HOLDS_QUERIES) return 0;
    tilesLeft = (tilesIn(planWord(params, list)) + params.splits - 1) / params.splits;
    return work.split * tilesLeft;
  }

  INLINE void seekRun(const Params &params, const WorkTile &work, u32 toSkip) {
    const u32 tiles = tilesIn(streamedLength(params));
    while (true) {
      if (tile * TILE >= visibleEnd || (HOLDS_QUERIES && tilesLeft == 0)) {
        if (HOLDS_QUERIES || head + 1 >= work.endHead) break;
        head++;
        openList(params, work);
        continue;
      }
      const u32 run = list + LIST_HEADER + slot;
      const u32 nextRun = slot + 1 < params.slots ? planWord(params, run + 1) >> 2 : tiles;
      u32 kind = planWord(params, run) & 3, first = tile, end = nextRun;
      if (HOLDS_QUERIES && kind == MIXED) {
        kind = classify(params, list, work.tile, tile);
        end = tile + 1;
      }
      slot += end == nextRun;
      tile = end;
      if (kind == SKIPPED) continue;
      if (HOLDS_QUERIES) {
        const u32 skipped = min(toSkip, end - first);
        first += skipped;
        toSkip -= skipped;
        end = min(end, first + tilesLeft);
        tilesLeft -= end - first;
      }
      start = max(first * TILE, visibleStart);
      runEnd = min(end * TILE, visibleEnd);
      isMaskedRun = kind == MASKED;
      if (start < runEnd) return;
    }
    start = tiles * TILE;
    runEnd = visibleEnd = 0;
    isMaskedRun = true;
  }
};
