// The loop that the three kernels share. A block of four warps has one work tile. While it computes on one stage, cp.async
// fills the other, so an iteration needs one barrier.
#include "common/block-info.cuh"
#include "mma/gemm.cuh"

struct Shared : Tiles {
  BlockInfo info[STAGES];
  WorkTile work[WARPS];
  BlockIterator blocks[WARPS];
};
static_assert(STAGES == 2 && sizeof(Shared) <= SHARED_BYTES);

// Puts what a warp's lanes all know in its own place in shared memory, where it takes none of the mainloop's registers.
template <class T> INLINE const T &keepInShared(T &place, const T &value) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) place = value;
  __syncwarp();
  return place;
}

// Eight neighbouring threads copy 128 bytes of a row. `rowAt` gives the index of a row in the tensor, and whether it exists.
template <int ROWS, int WIDTH, class RowAt>
INLINE void loadTile(Tile<ROWS, WIDTH> &tile, const void *tensor, u32 width, RowAt rowAt) {
  const u32 chunk = threadIdx.x % 8, start = chunkAt(tile, threadIdx.x / 8, chunk);
#pragma unroll
  for (int first = 0; first < ROWS; first += 4 * WARPS) {
    const Row row = rowAt(first + threadIdx.x / 8);
    const uint4 *from = static_cast<const uint4 *>(tensor) + (u64)row.index * (width / 8) + chunk;
#pragma unroll
    for (int slab = 0; slab < tile.SLABS; slab++) {
      copyAsync(start + slab * tile.SLAB_BYTES + first * 128, from + 8 * slab, row.exists && 8 * (8 * slab + chunk) < width);
    }
  }
}

INLINE void loadResident(Shared &shared, const Params &params, const WorkTile &work) {
  const auto rowAt = [&](u32 row) { return work.rowAt(params, row); };
  loadTile(shared.firstResident, HOLDS_QUERIES ? params.q : params.k, params.headSize, rowAt);
  if constexpr (HAS_DP) loadTile(shared.secondResident, HOLDS_QUERIES ? params.dOut : params.v, params.valueSize, rowAt);
}

INLINE void loadBlock(Shared &shared, u32 stage, const Params &params, const WorkTile &work, const BlockIterator &block) {
  const u32 heads = HOLDS_QUERIES ? params.keyHeads : params.queryHeads, head = HOLDS_QUERIES ? work.keyHead : block.head;
  const auto rowAt = [&](u32 row) {
    const u32 token = block.start + row;
    const bool exists = token < streamedLength(params);
    const u32 stored = IS_PAGED ? pageOf(params, work.batch, exists ? token : block.start) << params.pageShift | token % (1 << params.pageShift)
                                : work.batch * streamedLength(params) + token;
    return Row{token, head, stored * heads + head, exists};
  };
  loadTile(shared.first[stage], HOLDS_QUERIES ? params.k : params.q, params.headSize, rowAt);
  loadTile(shared.second[stage], HOLDS_QUERIES ? params.v : params.dOut, params.valueSize, rowAt);
}

// A thread's part of a block's info, on its way.
struct InfoLoad {
  u32 start, head;
  bool isMasked;
  RecordLoad record;
  StatsLoad stats;

  INLINE InfoLoad(const Params &params, const WorkTile &work, const BlockIterator &block)
      : start(block.start), head(block.head), isMasked(block.needsMask(params, work)),
        record(params, work, start, block.records(params, isMasked), threadIdx.x, isMasked),
        stats(params, work.batch, block.head, start, threadIdx.x) {}

  INLINE void store(BlockInfo &info, const Params &params, const WorkTile &work, float dsScale) const {
    if (isMasked) record.store(info, params, work, start);
    stats.store(info, params, dsScale);
    if (threadIdx.x == 0) info.start = start, info.isMasked = isMasked;
    if (threadIdx.x == 0 && BIAS_BYTES > 0) info.head = head;
  }
};

// For each block, in the warps that have rows, calls `weigh(first, second, info)` with its streamed tiles for the score
// GEMMs and the softmax step, and then `add(first, second)` for the output GEMMs. The next block's info is on its way
// during those, which have registers to spare.
template <class Weigh, class Add>
INLINE void forEachBlock(Shared &shared, const Params &params, const WorkTile &work, Weigh weigh, Add add) {
  BlockIterator block(params, work);
  if (!block.exists(params)) return;
  const float dsScale = dsScaleOfKeys(params, work);
  const bool hasRows = work.rowAt(params, firstRowOf(0)).exists;
  loadResident(shared, params, work);
  loadBlock(shared, 0, params, work, block);
  InfoLoad(params, work, block).store(shared.info[0], params, work, dsScale);
  BlockIterator &kept = shared.blocks[threadIdx.x / 32];
  keepInShared(kept, block);
  for (u32 stage = 0, hasNext = true; hasNext; stage ^= 1) {
    block = kept;
    block.advance(params, work);
    keepInShared(kept, block);
    hasNext = block.exists(params);
    waitForCopies();
    __syncthreads();
    if (hasNext) loadBlock(shared, stage ^ 1, params, work, block);
    if (hasRows) weigh(shared.first[stage], shared.second[stage], shared.info[stage]);
    __syncwarp();
    const InfoLoad next(params, work, kept);
    if (hasRows) add(shared.first[stage], shared.second[stage]);
    if (hasNext) next.store(shared.info[stage ^ 1], params, work, dsScale);
  }
}

// An object for each of the warp's fragments, made from the fragment's first row.
template <class Rows, int COUNT = FRAGMENTS> struct PerFragment {
  Rows of[1];
  INLINE PerFragment(const Params &params, const WorkTile &work) : of{{params, work, firstRowOf(0)}} {}
};

template <class Rows> struct PerFragment<Rows, 2> {
  Rows of[2];
  INLINE PerFragment(const Params &params, const WorkTile &work) : of{{params, work, firstRowOf(0)}, {params, work, firstRowOf(1)}} {}
};

// Each kernel defines what it computes for a work tile.
INLINE void computeTile(Shared &shared, const Params &params, const WorkTile &work);

extern "C" __global__ void __launch_bounds__(32 * WARPS, 2) attention(const __grid_constant__ Params params) {
  Shared &shared = *reinterpret_cast<Shared *>(sharedMemory);
  const WorkTile &work = keepInShared(shared.work[threadIdx.x / 32], workTileAt(params, blockIdx.x));
  if (work.exists(params)) computeTile(shared, params, work);
}
