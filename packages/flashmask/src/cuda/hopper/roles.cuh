// Warp specialization. A block of threads is persistent, and its warps have these roles:
//
//   loader     one warp, which fetches each block's row statistics, and starts TMA's copies as stages come free
//   planners   claim work tiles, walk their block lists and write each block's mask, a few blocks ahead of the loader
//   consumers  two warpgroups, with 64 resident rows each
//   writers    only in the fused backward, in place of two planners. See `ordered-dq.cuh`.
#include "common/block-info.cuh"
#include "hopper/gemm.cuh"
#include "hopper/pipeline.cuh"
#if IS_FUSED
#include "hopper/ordered-dq.cuh"
using Blocks = OrderedBlocks;
#else
constexpr int WRITER_WARPS = 0;
using Blocks = BlockIterator;
#endif

constexpr int PLANNER_WARPS = 3 - WRITER_WARPS, CONSUMER_WARPS = 8;
// A block of threads starts with 168 registers each. Transposing a mask takes the planners more of them.
constexpr int PRODUCER_REGISTERS = HOLDS_QUERIES ? 56 : 40, CONSUMER_REGISTERS = (3 * 168 - PRODUCER_REGISTERS) / 2;

// The planners take blocks in turns, and each must see every phase of the barriers that it waits on.
static_assert(INFO_STAGES % PLANNER_WARPS == 0 && INFO_STAGES > STAGES);
// A work tile may be one block. The first planner may be a round past its last info, and a consumer in its epilogue.
constexpr int WORK_STAGES = 16;
static_assert(WORK_STAGES > INFO_STAGES + PLANNER_WARPS + 1);

// Named barriers. The consumers' turns take two.
constexpr u32 PLANNER_BARRIER = 1, TURN_BARRIER = 2;

struct Shared : Tiles {
#if IS_FUSED
  OrderedDq dq;
#endif
  // The consumers have a block's info for as long as its first tile.
  BlockInfo info[INFO_STAGES];
  Pipeline<INFO_STAGES> infoPipeline;
  Pipeline<STAGES> firstPipeline;
  Pipeline<SECOND_STAGES> secondPipeline;
  // A work tile comes with its first block's info. One that does not exist is the end.
  WorkTile work[WORK_STAGES];
  Pipeline<1> firstResidentPipeline, secondResidentPipeline;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

struct TensorMaps { TensorMap firstResident, secondResident, first, second; };

// What every role keeps.
struct Role {
  Shared &shared;
  const Params &params;
  // The blocks and the work tiles that it is past, which count the uses of the pipelines.
  u32 blocks = 0, workTiles = 0;

  INLINE const WorkTile &work() const { return shared.work[workTiles % WORK_STAGES]; }
  INLINE BlockInfo &info() const { return shared.info[blocks % INFO_STAGES]; }

  INLINE Place residentPlace() const {
    return {work().tokenAt(params, 0), HOLDS_QUERIES ? work().head : work().keyHead, work().batch};
  }
};

struct Planner : Role {
  INLINE void run(u32 planner) {
    for (;; workTiles++) {
      if (planner == 0 && laneId() == 0) claim();
      syncNamed(PLANNER_BARRIER, 32 * PLANNER_WARPS);
      if (!work().exists(params)) break;
      Blocks block(params, work());
      for (bool isLast = false; !isLast; blocks++) {
        const bool isOwn = blocks % PLANNER_WARPS == planner;
        if (isOwn) describe(block);
        block.advance(params, work());
        isLast = !block.exists(params);
        if (isOwn && laneId() == 0) info().isLast = isLast;
        if (isOwn) shared.infoPipeline.commit(blocks);
      }
    }
    if (blocks % PLANNER_WARPS != planner) return;
    shared.infoPipeline.acquire(blocks);
    shared.infoPipeline.commit(blocks);
#if IS_FUSED
    shared.dq.announce(blocks, {0, 0, 0, true});
#endif
  }

private:
  INLINE void claim() {
    WorkTile &next = shared.work[workTiles % WORK_STAGES];
    do {
      const u32 index = atomicAdd(params.tileCounter, 1);
      if (index >= params.workTiles) return void(next = {0, 0, 0, 0, tilesIn(residentLength(params)), 0, 0});
#if IS_FUSED
      next = shared.dq.chains.at(params, index);
#else
      next = workTileAt(params, index);
#endif
    } while (!next.exists(params));
  }

  INLINE void describe(const Blocks &block) {
#if IS_FUSED
    shared.dq.announce(blocks, block.turn(params, work()));
#endif
    shared.infoPipeline.acquire(blocks);
    const bool isMasked = block.needsMask(params, work());
    if (laneId() == 0) info().start = block.start, info().head = HOLDS_QUERIES ? work().keyHead : block.head, info().isMasked = isMasked;
    if (!isMasked) return;
    const uint4 *all = block.records(params);
    const auto recordAt = [&](u32 first) { return RecordLoad(params, work(), block.start, all, first + laneId()); };
    const RecordLoad records[] = {recordAt(0), recordAt(32), recordAt(64), recordAt(96)};
#pragma unroll
    for (const RecordLoad &record : records) record.store(info(), params, work(), block.start);
  }
};

// Loads tiles in the order in which their stages come free.
struct Loader : Role {
  INLINE void run(const TensorMaps &maps) {
    const auto loadSecond = [&](u32 n, const Place &place) {
      loadStreamed(shared.second[n % SECOND_STAGES], maps.second, shared.secondPipeline.acquire(n), place);
    };
    // The forward needs a block's V an iteration after its K. The backward is done with its second tile first.
    constexpr bool SECOND_IS_AHEAD = !IS_FORWARD && STAGES == SECOND_STAGES;
    Place place = {};
    for (bool isFirst = true;; blocks++) {
      shared.infoPipeline.wait(blocks);
      if (!work().exists(params)) break;
      const Place previous = place;
      place = {info().start, info().head, work().batch};
      const bool isLast = info().isLast;

      if (isFirst && laneId() == 0) prefetchResident(maps);
      addStats(place);
      if (SECOND_IS_AHEAD) loadSecond(blocks, place);
      loadStreamed(shared.first[blocks % STAGES], maps.first, shared.firstPipeline.acquire(blocks), place);
      if (blocks >= STAGES) shared.infoPipeline.release(blocks - STAGES);
      if (IS_FORWARD && blocks > 0) loadSecond(blocks - 1, previous);
      if (!IS_FORWARD && !SECOND_IS_AHEAD) loadSecond(blocks, place);
      if (isFirst) loadResident(maps);
      workTiles += isLast;
      isFirst = isLast;
    }
    if (IS_FORWARD && blocks > 0) loadSecond(blocks - 1, place);
    shared.firstResidentPipeline.acquire(workTiles);
    shared.firstResidentPipeline.commit(workTiles);
  }

private:
  // The block's first tile passes these on to the consumers.
  INLINE void addStats(const Place &place) const {
    const auto at = [&](u32 first) { return StatsLoad(params, place.batch, place.head, place.token, first + laneId()); };
    const StatsLoad rows[] = {at(0), at(32), at(64), at(96)};
    const float keyScale = dsScaleOfKeys(params, work());
#pragma unroll
    for (const StatsLoad &row : rows) row.store(info(), params, keyScale);
    __syncwarp();
  }

  // The resident tiles have one stage, so the consumers wait while the next ones come. From L2 that is sooner.
  INLINE void prefetchResident(const TensorMaps &maps) const {
    for (int column = 0; column < HEAD_SIZE; column += 64) tmaPrefetch(maps.firstResident, column, residentPlace());
    for (int column = 0; column < HAS_DP * VALUE_SIZE; column += 64) tmaPrefetch(maps.secondResident, column, residentPlace());
  }

  INLINE void loadResident(const TensorMaps &maps) {
    const Place place = residentPlace();
    if constexpr (HAS_DP) load(shared.secondResident, maps.secondResident, shared.secondResidentPipeline.acquire(workTiles), place);
    load(shared.firstResident, maps.firstResident, shared.firstResidentPipeline.acquire(workTiles), place);
  }

  // In a paged cache a box is one page at most, and a lane loads each. One past the last page comes as zeros.
  template <int WIDTH> INLINE void loadStreamed(Tile<BLOCK_N, WIDTH> &tile, const TensorMap &map, Barrier &full, const Place &place) const {
    if (!IS_PAGED) return load(tile, map, full, place);
    const u32 pageSize = 1 << params.pageShift, row = laneId() * min(pageSize, (u32)BLOCK_N), token = place.token + row;
    const u32 page = row < BLOCK_N && token < params.keyLength ? pageOf(params, place.batch, token) : 0x7fffffffu;
    if (laneId() == 0) full.arriveExpecting(sizeof(tile));
    __syncwarp();
#pragma unroll
    for (int slab = 0; slab < tile.SLABS; slab++) {
      if (row < BLOCK_N) tmaLoad(tile.slabs[slab] + 128 * row, map, full, 64 * slab, {token % pageSize, place.head, page});
    }
    __syncwarp();
  }

  template <int ROWS, int WIDTH>
  static INLINE void load(Tile<ROWS, WIDTH> &tile, const TensorMap &map, Barrier &full, const Place &place) {
    if (laneId() == 0) {
      full.arriveExpecting(sizeof(tile));
#pragma unroll
      for (int slab = 0; slab < tile.SLABS; slab++) tmaLoad(tile.slabs[slab], map, full, 64 * slab, place);
    }
    __syncwarp();
  }
};

struct Consumer : Role {
  // 0 or 1, and the first of this warp's 16 rows.
  u32 warpgroup, firstRow;

  // Waits for the next work tile and its resident rows, and returns whether there is one.
  INLINE bool waitForWork() {
    shared.firstResidentPipeline.wait(workTiles);
    if (!__any_sync(WHOLE_WARP, work().exists(params))) return false;
    if (HAS_DP) shared.secondResidentPipeline.wait(workTiles);
    return true;
  }

  // The vote tells the compiler that a loop on this is uniform, which wgmma needs.
  INLINE bool isLastBlock() const { return __any_sync(WHOLE_WARP, info().isLast); }

  // Waits for the current block's first or second tile.
  INLINE const Tile<BLOCK_N, HEAD_SIZE> &first() {
    shared.firstPipeline.wait(blocks);
    return shared.first[blocks % STAGES];
  }

  INLINE const Tile<BLOCK_N, VALUE_SIZE> &second(u32 blocksAgo = 0) {
    shared.secondPipeline.wait(blocks - blocksAgo);
    return shared.second[(blocks - blocksAgo) % SECOND_STAGES];
  }

  // The two warpgroups can take turns to start their GEMMs, so that one's softmax step runs under the other's.
  INLINE void waitForTurn() const { syncNamed(TURN_BARRIER + warpgroup, 32 * CONSUMER_WARPS); }
  INLINE void passTurn() const { arriveNamed(TURN_BARRIER + 1 - warpgroup, 32 * CONSUMER_WARPS); }

  INLINE void releaseFirst() { shared.firstPipeline.release(blocks); }
  INLINE void releaseSecond(u32 blocksAgo = 0) { shared.secondPipeline.release(blocks - blocksAgo); }
  INLINE void releaseFirstResident() { shared.firstResidentPipeline.release(workTiles); }
  INLINE void releaseSecondResident() { shared.secondResidentPipeline.release(workTiles); }
};

// Each kernel defines its consumers' loop.
INLINE void consume(Consumer &consumer);

extern "C" __global__ void __launch_bounds__(32 * (4 + CONSUMER_WARPS), 1)
attention(const __grid_constant__ Params params, const __grid_constant__ TensorMaps maps) {
  Shared &shared = *reinterpret_cast<Shared *>(sharedMemory);
  if (threadIdx.x == 0) {
    shared.infoPipeline.init(1, 1);
    shared.firstPipeline.init(1, CONSUMER_WARPS);
    shared.secondPipeline.init(1, CONSUMER_WARPS);
    shared.firstResidentPipeline.init(1, CONSUMER_WARPS);
    shared.secondResidentPipeline.init(1, CONSUMER_WARPS);
#if IS_FUSED
    shared.dq.init(params, CONSUMER_WARPS);
#endif
    fenceAsyncProxy();
  }
  __syncthreads();
  // The shuffle tells the compiler that this is uniform.
  const u32 warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
  if (warp < 4) {
    giveUpRegisters<PRODUCER_REGISTERS>();
    if (warp == 0) Loader{{shared, params}}.run(maps);
    else if (warp <= PLANNER_WARPS) Planner{{shared, params}}.run(warp - 1);
#if IS_FUSED
    else shared.dq.write(params, warp - 1 - PLANNER_WARPS);
#endif
  } else {
    takeRegisters<CONSUMER_REGISTERS>();
    Consumer consumer{{shared, params}, warp / 4 - 1, 16 * (warp - 4)};
    consume(consumer);
  }
}
