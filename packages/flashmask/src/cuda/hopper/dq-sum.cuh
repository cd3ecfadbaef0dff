// dQ's running sum in global memory, which the fused backward adds to and `dq-finish.cu` reads.
#include "common/scheduler.cuh"

// 64 rows by 64 columns, in the order of a warpgroup's accumulators. A plane is one batch item and query head, and has
// its pieces row after row.
struct DqPiece {
  float4 values[8][128];
#if IS_BF16
  // `DqCorrection`'s sum and squares for each row, over this piece's share of the keys.
  float2 moments[64];
#endif
};

constexpr int PIECES_PER_ROW = HEAD_SIZE / 64;
// The rows of the two pieces that a work tile adds in one turn.
constexpr int TURN_ROWS = 128 / PIECES_PER_ROW;

// A query's index among the rows of all planes, each of which is padded to whole tiles.
INLINE u32 sumRowOf(const Params &params, u32 batch, u32 head, u32 token) {
  return (batch * params.queryHeads + head) * tilesIn(params.queryLength) * TILE + token;
}

// This thread's two words of `DqCorrection::largest`, 128 words apart, for the 64 rows from `row` on.
INLINE u32 *largestAt(const Params &params, u32 row) { return params.largest + 4 * row + threadIdx.x % 128; }
