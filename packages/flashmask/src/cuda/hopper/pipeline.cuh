// Warp specialization. A block of threads is persistent, and has three warpgroups. The producer claims work tiles, walks
// their block lists, starts TMA's copies and turns records into mask bits. Two consumers take 64 resident rows each.
// They meet only at the mbarriers here: a `full` one passes a stage to the consumers, and an `empty` one passes it back.
#include "common/block-info.cuh"
#include "hopper/gemm.cuh"

constexpr int PRODUCER_WARPS = 4, CONSUMER_WARPS = 8;
constexpr int PRODUCER_REGISTERS = HOLDS_QUERIES ? 56 : 40, CONSUMER_REGISTERS = HOLDS_QUERIES ? 224 : 232;

// Named barriers. The consumers' turns take two.
constexpr u32 PRODUCER_BARRIER = 1, TURN_BARRIER = 2;

// A ring of stages. Its uses are counted from 0 over all work tiles, and use `n` has stage `n % COUNT`.
template <int COUNT> struct Pipeline {
  Barrier full[COUNT], empty[COUNT];

  INLINE void init(u32 arrivals) {
#pragma unroll
    for (int stage = 0; stage < COUNT; stage++) {
      full[stage].init(arrivals);
      empty[stage].init(CONSUMER_WARPS);
    }
  }

  // For the producer.
  INLINE Barrier &acquire(u32 n) {
    empty[n % COUNT].wait(n / COUNT - 1);
    return full[n % COUNT];
  }

  // For every warp of the consumers.
  INLINE void wait(u32 n) { full[n % COUNT].wait(n / COUNT); }

  INLINE void release(u32 n) {
    __syncwarp();
    if (laneId() == 0) empty[n % COUNT].arrive();
  }
};

struct Shared : Tiles {
  // A block's info goes with its first tile.
  BlockInfo info[STAGES];
  Pipeline<STAGES> firstPipeline, secondPipeline;
  // A work tile goes with its resident rows. There are two, since the consumers' epilogue still reads the last one.
  WorkTile work[2];
  Pipeline<1> residentPipeline;
  WorkTile producerWork[PRODUCER_WARPS];
  u32 claimed[2];
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

struct TensorMaps { TensorMap firstResident, secondResident, first, second; };

template <int ROWS, int WIDTH>
INLINE void loadTile(Tile<ROWS, WIDTH> &tile, const TensorMap &map, Barrier &full, u32 token, u32 head, u32 batch) {
  full.arriveExpecting(sizeof(tile));
#pragma unroll
  for (int slab = 0; slab < tile.SLABS; slab++) tmaLoad(tile.slabs[slab], map, full, 64 * slab, token, head, batch);
}

struct Producer {
  Shared &shared;
  const Params &params;
  const TensorMaps &maps;
  // Uses so far of the streamed tiles' pipelines, and of the resident one.
  u32 blocks = 0, workTiles = 0;

  INLINE void run() {
    for (u32 index = blockIdx.x, claims = 0; index < params.workTiles; claims++) {
      const WorkTile &work = keepInShared(shared.producerWork[threadIdx.x / 32], workTileAt(params, index));
      if (work.exists(params)) produce(work);
      if (threadIdx.x == 0) shared.claimed[claims % 2] = gridDim.x + atomicAdd(params.tileCounter, 1);
      syncNamed(PRODUCER_BARRIER, 32 * PRODUCER_WARPS);
      index = shared.claimed[claims % 2];
    }
    if (threadIdx.x >= 32) return;
    // A work tile that does not exist ends the consumers.
    Barrier &full = shared.residentPipeline.acquire(workTiles);
    if (threadIdx.x != 0) return;
    shared.work[workTiles % 2] = {0, 0, 0, 0, tilesIn(residentLength(params)), 0, 0};
    for (int tile = 0; tile < 1 + HAS_DP; tile++) full.arrive();
  }

private:
  // Tiles are loaded in the order in which their stages come free. The forward needs a block's V an iteration after its K.
  INLINE void produce(const WorkTile &work) {
    const float dsScale = dsScaleOfKeys(params, work);
    BlockIterator block(params, work);
    u32 previousStart;
    for (bool isFirst = true, isLast = false; !isLast; isFirst = false, blocks++) {
      const BlockInfoLoad info(params, work, block);
      const u32 head = HOLDS_QUERIES ? work.keyHead : block.head;
      block.advance(params, work);
      isLast = !block.exists(params);
      if (!IS_FORWARD) loadSecond(blocks, info.start, head, work.batch);

      Barrier &full = shared.firstPipeline.acquire(blocks);
      if (threadIdx.x == 0) loadTile(shared.first[blocks % STAGES], maps.first, full, info.start, head, work.batch);
      info.store(shared.info[blocks % STAGES], params, work, dsScale, isLast);
      __syncwarp();
      if (laneId() == 0) full.arrive();

      if (isFirst) loadResident(work);
      else if (IS_FORWARD) loadSecond(blocks - 1, previousStart, head, work.batch);
      previousStart = info.start;
    }
    if (IS_FORWARD) loadSecond(blocks - 1, previousStart, work.keyHead, work.batch);
    workTiles++;
  }

  INLINE void loadSecond(u32 n, u32 start, u32 head, u32 batch) {
    if (threadIdx.x >= 32) return;
    Barrier &full = shared.secondPipeline.acquire(n);
    if (threadIdx.x == 0) loadTile(shared.second[n % STAGES], maps.second, full, start, head, batch);
    __syncwarp();
  }

  INLINE void loadResident(const WorkTile &work) {
    if (threadIdx.x >= 32) return;
    Barrier &full = shared.residentPipeline.acquire(workTiles);
    if (threadIdx.x == 0) {
      shared.work[workTiles % 2] = work;
      const u32 token = work.tokenAt(params, 0), head = HOLDS_QUERIES ? work.head : work.keyHead;
      loadTile(shared.firstResident, maps.firstResident, full, token, head, work.batch);
      if constexpr (HAS_DP) loadTile(shared.secondResident, maps.secondResident, full, token, head, work.batch);
    }
    __syncwarp();
  }
};

struct Consumer {
  Shared &shared;
  const Params &params;
  // 0 or 1, and the first of this warp's 16 rows.
  u32 warpgroup, firstRow;
  // Uses so far of the streamed tiles' pipelines, and of the resident one.
  u32 blocks = 0, workTiles = 0;

  // Waits for the next work tile and its resident rows, and returns whether there is one.
  INLINE bool waitForWork() {
    shared.residentPipeline.wait(workTiles);
    return __any_sync(WHOLE_WARP, work().exists(params));
  }

  INLINE const WorkTile &work() const { return shared.work[workTiles % 2]; }
  INLINE const BlockInfo &info() const { return shared.info[blocks % STAGES]; }

  // The vote tells the compiler that a loop on this is uniform, which wgmma needs.
  INLINE bool isLastBlock() const { return __any_sync(WHOLE_WARP, info().isLast); }

  // Waits for the current block's first or second tile.
  INLINE const Tile<BLOCK_N, HEAD_SIZE> &first() {
    shared.firstPipeline.wait(blocks);
    return shared.first[blocks % STAGES];
  }

  INLINE const Tile<BLOCK_N, VALUE_SIZE> &second(u32 blocksAgo = 0) {
    shared.secondPipeline.wait(blocks - blocksAgo);
    return shared.second[(blocks - blocksAgo) % STAGES];
  }

  INLINE void releaseFirst() { shared.firstPipeline.release(blocks); }
  INLINE void releaseSecond(u32 blocksAgo = 0) { shared.secondPipeline.release(blocks - blocksAgo); }
  INLINE void releaseResident() { shared.residentPipeline.release(workTiles); }
};

// Each kernel defines its consumers' loop.
INLINE void consume(Consumer &consumer);

extern "C" __global__ void __launch_bounds__(32 * (PRODUCER_WARPS + CONSUMER_WARPS), 1)
attention(const __grid_constant__ Params params, const __grid_constant__ TensorMaps maps) {
  Shared &shared = *reinterpret_cast<Shared *>(sharedMemory);
  if (threadIdx.x == 0) {
    shared.firstPipeline.init(1 + PRODUCER_WARPS);
    shared.secondPipeline.init(1);
    shared.residentPipeline.init(1 + HAS_DP);
    fenceAsyncProxy();
  }
  __syncthreads();
  // The shuffle tells the compiler that this is uniform.
  const u32 warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0);
  if (warp < PRODUCER_WARPS) {
    giveUpRegisters<PRODUCER_REGISTERS>();
    Producer{shared, params, maps}.run();
  } else {
    takeRegisters<CONSUMER_REGISTERS>();
    Consumer consumer{shared, params, warp / 4 - 1, 16 * (warp - PRODUCER_WARPS)};
    consume(consumer);
  }
}
