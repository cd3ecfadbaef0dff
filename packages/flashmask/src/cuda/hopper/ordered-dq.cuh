// The fifth GEMM of the fused backward, dQ += dS K, summed over the work tiles of keys in a fixed order.
//
// The two consumers put dS together in shared memory. Each multiplies it by K for one piece of dQ, and leaves that in
// shared memory too. Its writer warp waits for the work tile's turn, and has TMA add the piece to the sum in global memory.
//
// A block of queries takes its terms from the last key tile to the first. A piece's word in `turns` names the tile
// that added last, and each tile finds the one before it in the queries' block list. The first to come stores its term.
//
// No wait can last. Work tiles are claimed in that same order, and only by blocks that are running. So the earliest one
// that is unfinished is at the head of some block's queue, and has nobody to wait for.
#include "common/dq-correction.cuh"
#include "hopper/dq-sum.cuh"
#include "hopper/gemm.cuh"
#include "hopper/pipeline.cuh"

static_assert(BLOCK_M == TILE && BLOCK_N == TURN_ROWS);

constexpr int WRITER_WARPS = 2, DS_STAGES = 2;
// More than the blocks that can be between the planner and a writer.
constexpr int TURN_STAGES = 16;

// The order of the work tiles. Those of one key head form a chain, in which each follows the one before it through the
// queries. Several chains advance together, so that a tile starts about two blocks behind the one that it follows: with
// less it waits for its turn, and with more the queries have left L2. The mask's median key tile stands for all.
struct Chains {
  u32 together;

  INLINE Chains(const Params &params) {
    const u32 median = planWord(params, params.order + tilesIn(params.keyLength) / 2);
    const u32 blocks = planWord(params, params.lists + median * (LIST_HEADER + params.slots)) / BLOCK_N * params.packedHeads;
    together = min(2 * gridDim.x / max(blocks, 1u) + 1, params.packs);
  }

  INLINE WorkTile at(const Params &params, u32 index) const {
    const u32 tiles = tilesIn(params.keyLength), first = index / (together * tiles) * together;
    const u32 inGroup = index - first * tiles, chains = min(together, params.packs - first);
    const u32 head = (first + inGroup % chains) * params.packedHeads, own = head % params.queryHeads;
    return {head / params.queryHeads, own, own + params.packedHeads, own / params.packedHeads, tiles - 1 - inGroup / chains, 0, 0};
  }
};

// What a work tile adds for one block of queries. Key tiles count from 1 here, and 0 is none.
struct Turn {
  u32 row, keyTile, keyTileBefore;
  bool isEnd;
};

// A work tile's blocks of queries, each with the key tile whose turn is before its own. All tiles must agree on who
// visits a block, so it is the queries' visible ranges that leave blocks out here, and not the keys'.
struct OrderedBlocks : BlockIterator {
  u32 keyTileBefore;

  INLINE OrderedBlocks(const Params &params, const WorkTile &work) : BlockIterator(params, work) { settle(params, work); }

  INLINE void advance(const Params &params, const WorkTile &work) {
    BlockIterator::advance(params, work);
    settle(params, work);
  }

  INLINE Turn turn(const Params &params, const WorkTile &work) const {
    return {sumRowOf(params, work.batch, head, start), exists(params) ? work.tile + 1 : 0, exists(params) ? keyTileBefore : 0};
  }

private:
  static constexpr u32 UNVISITED = 0xffffffffu;

  // The lanes look up 32 blocks in a row at once.
  u32 windowStart = 0, windowHead = 0xffffffffu, ofLane;

  INLINE void settle(const Params &params, const WorkTile &work) {
    for (; exists(params); BlockIterator::advance(params, work)) {
      if (head != windowHead || start - windowStart >= 32 * BLOCK_N) {
        windowStart = start, windowHead = head;
        ofLane = lookUp(params, work, start + laneId() * BLOCK_N);
      }
      keyTileBefore = __shfl_sync(WHOLE_WARP, ofLane, (start - windowStart) / BLOCK_N);
      if (keyTileBefore != UNVISITED) return;
    }
  }

  // The next key tile in the list of the block of queries that begins at `first`.
  INLINE u32 lookUp(const Params &params, const WorkTile &work, u32 first) const {
    if (first >= params.queryLength) return UNVISITED;
    const u32 index = sliceOf(params, work.batch, head) * tilesIn(params.queryLength) + first / TILE;
    const u32 list = params.queryLists + index * (LIST_HEADER + params.querySlots);
    const uint2 visible = visibleRange(params, list, first, first + BLOCK_N - 1);
    const u32 end = tilesIn(visible.y);
    if (work.tile < visible.x / TILE || work.tile >= end) return UNVISITED;
    for (u32 slot = 0, tile = work.tile + 1; tile < end; slot++) {
      const u32 run = list + LIST_HEADER + slot, kind = planWord(params, run) & 3;
      const u32 runEnd = slot + 1 < params.querySlots ? min(planWord(params, run + 1) >> 2, end) : end;
      if (kind == SKIPPED) tile = max(tile, runEnd);
      while (kind == MIXED && tile < runEnd && classify(params, list, first / TILE, tile) == SKIPPED) tile++;
      if (tile < runEnd) return tile + 1;
    }
    return 0;
  }
};

struct OrderedDq {
  // dS is transposed: a row is a key.
  Tile<BLOCK_M, BLOCK_N> ds[DS_STAGES];
  DqPiece pieces[2];
  Turn turns[TURN_STAGES];
  Chains chains;
  Pipeline<DS_STAGES> dsPipeline;
  Pipeline<1> piecePipelines[2];
  Pipeline<TURN_STAGES> turnPipeline;

  INLINE void init(const Params &params, u32 consumerWarps) {
    chains = Chains(params);
    dsPipeline.init(consumerWarps, consumerWarps);
    for (auto &pipeline : piecePipelines) pipeline.init(consumerWarps / 2, 1);
    turnPipeline.init(1, WRITER_WARPS);
  }

  // For the planner.
  INLINE void announce(u32 n, const Turn &turn) {
    turnPipeline.acquire(n);
    if (laneId() == 0) turns[n % TURN_STAGES] = turn;
    turnPipeline.commit(n);
  }

  // For a consumer's warp, with its 16 keys of block `n`.
  INLINE void storeDs(u32 n, u32 firstRow, const Operand<BLOCK_N> &own) {
    const u32 start = chunkAt(ds[n % DS_STAGES], firstRow + laneId() % 16, laneId() / 16);
    dsPipeline.acquire(n);
#pragma unroll
    for (int chunk = 0; chunk < BLOCK_N / 8; chunk += 2) storeMatrices(moved<BLOCK_M>(start, 0, chunk), own + 2 * chunk);
  }

  // For a consumer, whose piece is `half` of the two.
  INLINE void startPiece(Accumulators<64> &dq, u32 n, u32 half, const Tile<BLOCK_M, HEAD_SIZE> &k) {
    dsPipeline.wait(n);
    startTransposed(dq, ds[n % DS_STAGES], half / PIECES_PER_ROW, k, half % PIECES_PER_ROW);
  }

  // What bf16's correction needs of a piece's rows. The pieces of one row divide its keys.
  INLINE DqCorrection measure(const Params &params, u32 n, u32 half) const {
    if (!IS_BF16) return {};
    constexpr int KEYS = BLOCK_M / PIECES_PER_ROW;
    const Turn &turn = turns[n % TURN_STAGES];
    const u32 firstKey = half % PIECES_PER_ROW * KEYS, firstRow = half / PIECES_PER_ROW * 64;
    const u32 chunk = firstRow / 8 + threadIdx.x % 128 / 32 * 2 + laneId() / 8 % 2;
    const u32 start = chunkAt(ds[n % DS_STAGES], firstKey + laneId() / 16 * 8 + laneId() % 8, chunk);
    DqCorrection correction;
    correction.add<KEYS>((turn.keyTile - 1) * TILE + firstKey, [&](int key, u32(&pairs)[4]) {
      loadMatricesTransposed(pairs, moved<BLOCK_M>(start, key, 0));
    });
#pragma unroll
    for (int r = 0; r < 2; r++) {
      if (turn.keyTile != 0) atomicMax(largestAt(params, turn.row + firstRow) + 128 * r, correction.largest[r]);
      correction.sums[r] = sumOverQuad(correction.sums[r]);
      correction.squares[r] = sumOverQuad(correction.squares[r]);
    }
    return correction;
  }

  INLINE void storePiece(const Accumulators<64> &dq, const DqCorrection &correction, u32 n, u32 half) {
    const u32 thread = threadIdx.x % 128;
    DqPiece &piece = pieces[half];
    dsPipeline.release(n);
    piecePipelines[half].acquire(n);
#pragma unroll
    for (int i = 0; i < 32; i += 4) piece.values[i / 4][thread] = make_float4(dq[i], dq[i + 1], dq[i + 2], dq[i + 3]);
#if IS_BF16
#pragma unroll
    for (int r = 0; r < 2; r++) {
      if (quadLane() == 0) piece.moments[thread / 32 * 16 + laneId() / 4 + 8 * r] = make_float2(correction.sums[r], correction.squares[r]);
    }
#endif
  }

  // A writer's whole life. It serves one consumer, and looks at the next turn while its last piece lands.
  INLINE void write(const Params &params, u32 half) {
    const auto pieceOf = [&](const Turn &turn) { return turn.row / TURN_ROWS * 2 + half; };
    Turn last = {};
    for (u32 n = 0;; n++) {
      turnPipeline.wait(n);
      const Turn turn = turns[n % TURN_STAGES];
      const bool isLeader = laneId() == 0, adds = turn.keyTileBefore != 0;
      const u32 *word = params.turns + pieceOf(turn), seen = isLeader && adds ? peek(word) : 0;
      if (isLeader && last.keyTile != 0) publishAfterStores(params.turns + pieceOf(last), last.keyTile);
      if (turn.isEnd) return;
      if (isLeader && adds) waitForWord(word, turn.keyTileBefore, seen);
      __syncwarp();
      piecePipelines[half].wait(n);
      if (isLeader && turn.keyTile != 0) tmaStore(static_cast<DqPiece *>(params.dqSum)[pieceOf(turn)], pieces[half], adds);
      piecePipelines[half].release(n);
      turnPipeline.release(n);
      last = turn;
    }
  }
};
