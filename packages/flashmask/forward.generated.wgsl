// Attention's forward on tensor cores, as src/webgpu/matrix/forward.ts generates it for f16 and a head size of 128.
// It is here to be read: start at `main`. This is the form with loops along a row; a GPU gets them unrolled.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
diagnostic(off, subgroup_uniformity);
struct Params {
  queryLength: u32,
  keyLength: u32,
  queryHeads: u32,
  keyHeads: u32,
  workTiles: u32,
  packedHeads: u32,
  perPackedHeads: f32,
  packs: u32,
  swizzle: u32,
  blocksPerTile: u32,
  splits: u32,
  sliceStride: u32,
  sliceHeads: u32,
  bounds: u32,
  lists: u32,
  slots: u32,
  order: u32,
  queryPositions: u32,
  keyPositions: u32,
  slopes: u32,
  slopeStride: u32,
  sinks: u32,
  lengths: u32,
  pages: u32,
  pageShift: u32,
  biasItemStride: u32,
  biasHeadStride: u32,
  biasRowStride: u32,
  scale: f32,
  softcap: f32,
  perSoftcap: f32,
  keepScale: f32,
  threshold: u32,
  querySeed: u32,
  keySeed: u32,
  groups: u32,
  baseGroup: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> q: array<vec4u>;
@group(0) @binding(2) var<storage, read> k: array<vec4u>;
@group(0) @binding(3) var<storage, read> v: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> out: array<vec4u>;
@group(0) @binding(5) var<storage, read> plan: array<vec4u>;
@group(0) @binding(6) var<storage, read_write> redo: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read_write> lse: array<u32>;
fn isNan(x: f32) -> bool {
  return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn unpack_f16(word: u32) -> vec2f {
  return unpack2x16float(word);
}

fn unpack_bf16(word: u32) -> vec2f {
  return bitcast<vec2f>(vec2u(word << 16u, word & 0xffff0000u));
}

fn pack_f16(pair: vec2f) -> u32 {
  let bits = bitcast<vec2u>(pair);
  let magnitude = bits & vec2u(0x7fffffffu);
  let normal = min((magnitude - 0x37fff001u + ((magnitude >> vec2u(13u)) & vec2u(1u))) >> vec2u(13u), vec2u(0x7c00u));
  let subnormal = bitcast<vec2u>(abs(pair) + 0.5) - 0x3f000000u;
  let finite = select(normal, subnormal, magnitude < vec2u(0x38800000u));
  let halves = select(finite, vec2u(0x7e00u), magnitude > vec2u(0x7f800000u)) | ((bits >> vec2u(16u)) & vec2u(0x8000u));
  return halves.x | (halves.y << 16u);
}

fn pack_bf16(pair: vec2f) -> u32 {
  let bits = bitcast<vec2u>(pair);
  let rounded = (bits + 0x7fffu + ((bits >> vec2u(16u)) & vec2u(1u))) >> vec2u(16u);
  let halves = select(rounded, vec2u(0x7fc0u), (bits & vec2u(0x7fffffffu)) > vec2u(0x7f800000u));
  return halves.x | (halves.y << 16u);
}

fn packTest(a: u32, b: u32) -> u32 {
  return pack2x16float(bitcast<vec2f>(vec2u(a, b) | vec2u(params.groups >> 31u)));
}

fn packsToEven() -> bool {
  let ties = packTest(0x3f801000u, 0xbf803000u);
  let subnormals = packTest(0x33c00000u, 0x34200000u);
  let ends = packTest(0x477ff000u, 0xc9742400u);
  let nan = packTest(0x7fc00000u, 0u) & 0x7fffu;
  return ties == 0xbc023c00u && subnormals == 0x00020002u && ends == 0xfc007c00u && nan > 0x7c00u;
}

fn stored_f16(pair: vec2f) -> u32 {
  if (packsToEven()) { return pack2x16float(pair); }
  return pack_f16(pair);
}

fn stored_bf16(pair: vec2f) -> u32 {
  return pack_bf16(pair);
}

fn unpackQuad(words: vec2u) -> vec4f {
  return vec4f(unpack_f16(words.x), unpack_f16(words.y));
}

fn packQuad(values: vec4f) -> vec2u {
  return vec2u(pack_f16(values.xy), pack_f16(values.zw));
}

struct WorkTile {
  batch: u32,
  // The first of its query heads, their end, and their key head.
  head: u32,
  endHead: u32,
  keyHead: u32,
  tile: u32,
  firstRow: u32,
  split: u32,
}

fn planWord(word: u32) -> u32 {
  return plan[word / 4u][word % 4u];
}

fn tilesIn(count: u32) -> u32 {
  return (count + 127u) / 128u;
}

fn sliceOf(batch: u32, head: u32) -> u32 {
  return batch * params.sliceStride + head / params.sliceHeads;
}

// The plan ranks tiles longest first, so that the last workgroups to start are the shortest. They start in
// sections of params.swizzle, which share their streamed rows in L2: every pack's first section, then every second.
fn workTileOf(group: u32) -> WorkTile {
  let tiles = tilesIn(params.queryLength);
  let section = group / params.swizzle;
  let inPack = section / params.packs * params.swizzle + group % params.swizzle;
  let block = inPack / params.splits;
  let rank = block / params.blocksPerTile;
  let firstHead = section % params.packs * params.packedHeads;
  let batch = firstHead / params.queryHeads;
  let head = firstHead % params.queryHeads;
  // Workgroups that only pad the last section get a tile that does not exist.
  let tile = select(planWord(params.order + sliceOf(batch, head) * tiles + rank), tiles, rank >= tiles);
  let keyHead = head / (params.queryHeads / params.keyHeads);
  let split = inPack % params.splits;
  let heads = head + vec2u(0u, params.packedHeads);
  return WorkTile(batch, heads.x, heads.y, keyHead, tile, block % params.blocksPerTile * 128u, split);
}

struct Row {
  token: u32,
  head: u32,
  // Its index among the rows of the resident side's tensors.
  index: u32,
  exists: bool,
}

// A row's token within its tile. On numbers this small the product is exact, and cheaper than a division.
fn tokenInTile(row: u32) -> u32 {
  return u32((f32(row) + 0.5) * params.perPackedHeads);
}

fn rowOf(work: WorkTile, index: u32) -> Row {
  let row = work.firstRow + index;
  let offset = tokenInTile(row);
  let wanted = work.tile * 128u + offset;
  let token = min(wanted, params.queryLength - 1u);
  let head = work.head + row - offset * params.packedHeads;
  return Row(token, head, (work.batch * params.queryLength + token) * params.queryHeads + head, token == wanted && offset < 128u);
}

fn tileKind(first: vec4i, second: vec4i, rowStart: i32, rowEnd: i32) -> u32 {
  let covered = (first.y <= rowStart && rowEnd <= first.z) || (second.y <= rowStart && rowEnd <= second.z);
  let touched = (first.x < rowEnd && rowStart < first.w) || (second.x < rowEnd && rowStart < second.w);
  return select(select(2u, 1u, touched), 0u, covered);
}

struct BlockList {
  work: WorkTile,
  head: u32,
  runs: u32,
  plane: u32,
  // The streamed rows outside this range are hidden from every resident row.
  visible: vec2u,
  tilesPerSplit: u32,
}

fn blockListOf(work: WorkTile, head: u32) -> BlockList {
  let index = sliceOf(work.batch, head) * tilesIn(params.queryLength) + work.tile;
  let start = params.lists + index * (10u + params.slots);
  let subtiles = vec2u(tokenInTile(work.firstRow), tokenInTile(work.firstRow + 127u)) / 32u;
  var visible = vec2u(0xffffffffu, 0u);
  let range0 = vec2u(planWord(start + 2u), planWord(start + 3u));
  visible = select(visible, vec2u(min(visible.x, range0.x), max(visible.y, range0.y)), (subtiles.x <= 0u) & (0u <= subtiles.y));
  let range1 = vec2u(planWord(start + 4u), planWord(start + 5u));
  visible = select(visible, vec2u(min(visible.x, range1.x), max(visible.y, range1.y)), (subtiles.x <= 1u) & (1u <= subtiles.y));
  let range2 = vec2u(planWord(start + 6u), planWord(start + 7u));
  visible = select(visible, vec2u(min(visible.x, range2.x), max(visible.y, range2.y)), (subtiles.x <= 2u) & (2u <= subtiles.y));
  let range3 = vec2u(planWord(start + 8u), planWord(start + 9u));
  visible = select(visible, vec2u(min(visible.x, range3.x), max(visible.y, range3.y)), (subtiles.x <= 3u) & (3u <= subtiles.y));
  let tilesPerSplit = (tilesIn(planWord(start)) + params.splits - 1u) / params.splits;
  return BlockList(work, head, start + 10u, planWord(start + 1u), vec2u(visible.x / 32u * 32u, visible.y), tilesPerSplit);
}

struct Block {
  // Its first streamed row, and the row at which its run ends.
  start: u32,
  runEnd: u32,
  // Blocks from this row on must be masked.
  maskedFrom: u32,
  // Where the search for the next run goes on, and the tiles that this split has yet to visit.
  tile: u32,
  slot: u32,
  tilesLeft: u32,
}

// Moves to the first block of the next run, after leaving out `skip` visited tiles.
fn seekRun(list: BlockList, block: ptr<function, Block>, skip: u32) {
  let tiles = tilesIn(params.keyLength);
  var toSkip = skip;
  var run = vec2u();
  var kind = 0u;
  while ((run.x >= run.y) & (block.tilesLeft > 0u) & (block.tile * 128u < list.visible.y)) {
    let tile = block.tile;
    let nextRun = select(tiles, min(planWord(list.runs + block.slot + 1u) >> 2u, tiles), block.slot + 1u < params.slots);
    var end = max(nextRun, tile);
    kind = planWord(list.runs + block.slot) & 3u;
    if (kind == 3u) {
      let at = params.bounds / 4u + 2u * (list.plane * tiles + tile);
      let rows = vec2u(list.work.tile * 128u, min((list.work.tile + 1u) * 128u, params.queryLength));
      kind = tileKind(vec4i(plan[at]), vec4i(plan[at + 1u]), i32(rows.x), i32(rows.y));
      end = tile + 1u;
    }
    let visited = select(end - tile, 0u, kind == 0u);
    let skipped = min(toSkip, visited);
    let taken = min(block.tilesLeft, visited - skipped);
    run = vec2u(max((tile + skipped) * 128u, list.visible.x), min((tile + skipped + taken) * 128u, list.visible.y));
    toSkip -= skipped;
    block.tilesLeft -= taken;
    block.slot += u32(end >= nextRun);
    block.tile = end;
  }
  let isOver = run.x >= run.y;
  block.start = select(run.x, tiles * 128u, isOver);
  block.runEnd = select(run.y, tiles * 128u + 1u, isOver);
  // A block that passes the end of the sequence is masked too.
  let whole = params.keyLength / 32u * 32u;
  block.maskedFrom = select(whole, 0u, isOver | (kind == 1u));
}

fn firstBlock(list: BlockList) -> Block {
  var block = Block();
  block.tilesLeft = list.tilesPerSplit;
  seekRun(list, &block, list.work.split * list.tilesPerSplit);
  return block;
}

fn advance(list: BlockList, block: ptr<function, Block>) {
  block.start += 32u;
  if (block.start >= block.runEnd) { seekRun(list, block, 0u); }
}

fn exists(block: Block) -> bool {
  return block.start < params.keyLength;
}

fn needsMask(block: Block) -> bool {
  return block.start >= block.maskedFrom;
}

// The index of an element of a streamed tensor whose rows have `width` elements. Past the end the last row repeats.
fn streamedIndex(list: BlockList, start: u32, row: u32, column: u32, width: u32) -> u32 {
  let stride = params.keyHeads * width;
  let first = list.work.batch * params.keyLength * stride + list.work.keyHead * width + column;
  return min(start * stride + (first + row * stride), first + (params.keyLength - 1u) * stride);
}

fn recordOf(list: BlockList, key: u32) -> vec4u {
  return select(plan[list.plane * params.keyLength + key], vec4u(0u, params.queryLength, 0u, 0u), key >= params.keyLength);
}

fn hides(record: vec4u, query: u32) -> bool {
  return ((record.x <= query) & (query < record.y)) | ((record.z <= query) & (query < record.w));
}

// A resident row's statistics, and for a key its mask record.
struct RowInfo {
  token: u32,
  record: vec4u,
  lse: f32,
  delta: f32,
  dOutNorm: f32,
  salt: u32,
}

fn rowInfoOf(list: BlockList, row: Row) -> RowInfo {
  var info = RowInfo();
  info.token = row.token;
  return info;
}

const LOG2_E = 1.4426950408889634;
struct Units {
  q: f32,
  k: f32,
  v: f32,
  dOut: f32,
  ds: f32,
}

struct Scales {
  // What each operand is multiplied by as it is loaded.
  q: f32,
  k: f32,
  v: f32,
  dOut: f32,
  // From S to a base-2 exponent; and from dP and from delta to the unit of dS.
  score: f32,
  dp: f32,
  delta: f32,
  // From each accumulator to its result.
  out: f32,
  dq: f32,
  dk: f32,
  dv: f32,
}

fn scalesOf(work: WorkTile, rowInfo: RowInfo) -> Scales {
  let unit = unitsOf(work, rowInfo);
  let score = params.scale * LOG2_E * (unit.q * unit.k);
  let ds = params.scale * unit.ds * exp2(-P_BIAS);
  return Scales(
  sign(params.scale) / unit.q, 1.0 / unit.k, 1.0 / unit.v, 1.0 / unit.dOut,
  max(abs(score), MIN_SCALE),
  params.keepScale * (unit.dOut * unit.v) / unit.ds,
  1.0 / unit.ds,
  params.keepScale * unit.v, ds * unit.k, ds * unit.q, params.keepScale * unit.dOut * exp2(-P_BIAS),
  );
}

// Its power of two is 0 in f32.
const HIDDEN_EXPONENT = -256.0;
// Returns the factor for the row's sum and accumulators. Rescaling is conditional, as in FlashAttention-4: rowMax
// moves only when a score passes it by more than RESCALE_THRESHOLD, so the factor is nearly always 1.
fn updateRowMax(rowMax: ptr<function, f32>, blockMax: f32, scale: f32) -> f32 {
  let old = *rowMax;
  let most = max(blockMax, old);
  let rise = select((most - old) * scale, 0.0, old == LOWEST);
  *rowMax = select(old, most, (rise > RESCALE_THRESHOLD) | (old == LOWEST));
  return select(1.0, exp2(-rise), rise > RESCALE_THRESHOLD);
}

// What to subtract from a row's scores. If all are hidden, subtracting LOWEST would give each a P of 1.
fn safeMax(rowMax: f32) -> f32 {
  return select(rowMax, 0.0, rowMax == LOWEST);
}

fn maxOfVec4(values: vec4f) -> f32 {
  return max(max(values.x, values.y), max(values.z, values.w));
}

fn isStored(row: Row, bit: u32) -> bool {
  return row.exists;
}

const NO_SINK = 0xff800000u;
struct SoftmaxEnd {
  // What the row's accumulators must be multiplied by.
  factor: f32,
  lse: u32,
  sinkWeight: f32,
  // The lse's two terms, whose sum may round the second away.
  maxLogit: u32,
  logSum: f32,
}

// exp(a - b) for a <= b. Where that is 0 in f32 it selects the 0, since the difference may be infinite.
fn expBelow(a: f32, b: f32) -> f32 {
  return select(exp(a - b), 0.0, a < b - 128.0);
}

fn finishSoftmax(rowMax: f32, rowSum: f32, sink: u32) -> SoftmaxEnd {
  if (bitcast<u32>(rowSum) == 0u) { return SoftmaxEnd(0.0, sink, 1.0, sink, 0.0); }
  var most = rowMax;
  var rescale = 1.0;
  var sinkTerm = 0.0;
  if (sink != NO_SINK) {
    let logit = bitcast<f32>(sink);
    if (logit > rowMax) {
      most = logit;
      rescale = expBelow(rowMax, logit);
      sinkTerm = 1.0;
    } else {
      sinkTerm = select(expBelow(logit, rowMax), logit, isNan(logit));
    }
  }
  let sum = rowSum * rescale + sinkTerm;
  let logOfSum = select(log(sum), sum, isNan(sum));
  return SoftmaxEnd(rescale / sum, bitcast<u32>(most + logOfSum), sinkTerm / sum, bitcast<u32>(most), logOfSum);
}

// Returns the factor from a row's accumulators to its output. The row's leading thread also stores its lse.
fn finishRow(work: WorkTile, row: Row, scales: Scales, rowMax: f32, rowSum: f32, isLeader: bool) -> f32 {
  let maxLogit = safeMax(rowMax) * (scales.score / LOG2_E);
  let unbias = exp2(-P_BIAS);
  if (params.splits > 1u) {
    if (isLeader && isStored(row, 1u)) {
      let split = row.index * params.splits + work.split;
      lse[2u * split] = bitcast<u32>(maxLogit);
      lse[2u * split + 1u] = bitcast<u32>(rowSum * unbias);
    }
    return scales.out * unbias;
  }
  let end = finishSoftmax(maxLogit, rowSum * unbias, NO_SINK);
  if (isLeader && isStored(row, 1u)) { lse[(work.batch * params.queryHeads + row.head) * params.queryLength + row.token] = end.lse; }
  return scales.out * unbias * end.factor;
}

fn store_out(work: WorkTile, row: Row, chunk: u32, values: mat2x4f) {
  if (!isStored(row, 1u) || chunk >= 16u) { return; }
  let index = (row.index * params.splits + work.split) * 16u + chunk;
  if (params.splits > 1u) {
    out[2u * index + 0u] = bitcast<vec4u>(values[0]);
    out[2u * index + 1u] = bitcast<vec4u>(values[1]);
  } else {
    out[index] = vec4u(packResult(values[0]), packResult(values[1]));
  }
}

var<workgroup> smem: array<vec4u, 2640>;
var<workgroup> rescaleAfter: atomic<u32>;
var<workgroup> rowFactors: array<f32, 128>;
fn toF16(values: vec4f) -> vec2u {
  return bitcast<vec2u>(vec4h(values));
}

// A conversion to f16 rounds to nearest even on every device with tensor cores, unlike pack2x16float.
fn packResult(values: vec4f) -> vec2u {
  return toF16(values);
}

// Eight stored values, scaled, as f16. For f16 inputs the factor is only ever a sign, so the product is exact.
fn toOperands(chunk: vec4u, factor: f32) -> vec4u {
  return vec4u(bitcast<vec2u>(bitcast<vec4h>(chunk.xy) * f16(factor)), bitcast<vec2u>(bitcast<vec4h>(chunk.zw) * f16(factor)));
}

fn maxOverRow(own: f32) -> f32 {
  var value = own;
  { let other = subgroupShuffleXor(value, 16u); value = max(value, other); }
  { let other = subgroupShuffleXor(value, 8u); value = max(value, other); }
  return value;
}

fn sumOverRow(own: f32) -> f32 {
  var value = own;
  { let other = subgroupShuffleXor(value, 16u); value = value + other; }
  { let other = subgroupShuffleXor(value, 8u); value = value + other; }
  return value;
}

const P_BIAS = 3.0;
const RESCALE_THRESHOLD = 12.0;
// No product of f16 rows passes 2^40. Times any scale between these two, LOWEST is finite and gives a P of 0.
const LOWEST = -0x1p80f;
const MIN_SCALE = 0x1p-70f;
const MAX_SCALE = 0x1p46f;
fn markRow(index: u32, bit: u32) {
  atomicOr(&redo[1u + index], bit);
  if ((atomicLoad(&redo[0]) & bit) == 0u) { atomicOr(&redo[0], bit); }
}

fn unitsOf(work: WorkTile, rowInfo: RowInfo) -> Units {
  return Units(1.0, 1.0, 1.0, 1.0, 1.0);
}

var<workgroup> leastNorms: array<array<f32, 128>, 1>;
const UNDERFLOW = 0x1p-25f;
const ROUNDING = 0x1p-10f;
fn isFinite(x: f32) -> bool {
  return bitcast<u32>(x) << 1u < 0xff000000u;
}

fn isNormal(x: f32) -> bool {
  return isFinite(x) & (bitcast<u32>(x) << 1u >= 0x01000000u);
}

// A bit for each of the 32 queries from `first` on, set if the record hides it.
fn hiddenBits(record: vec4u, first: u32) -> u32 {
  let shifted = vec4u(0xffffffffu) << (max(record, vec4u(first)) - first);
  let onwards = select(shifted, vec4u(), record >= vec4u(first + 32u));
  return (onwards.x & ~onwards.y) | (onwards.z & ~onwards.w);
}

@compute @workgroup_size(512)
fn main(
@builtin(workgroup_id) groupId: vec3u,
@builtin(num_workgroups) grid: vec3u,
@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32,
@builtin(local_invocation_index) thread: u32,
) {
  let group = params.baseGroup + groupId.y * grid.x + groupId.x;
  if (group >= params.groups) { return; }
  let work = workTileOf(group);
  if (!rowOf(work, 0u).exists) { return; }
  var list = blockListOf(work, work.head);
  var first = firstBlock(list);
  if (!exists(first)) {
    for (var item = thread; item < 2048u; item += 512u) {
      let row = rowOf(work, item / 16u);
      store_out(work, row, item % 16u, mat2x4f());
      _ = finishRow(work, row, Scales(), 0.0, 0.0, item % 16u == 0u);
    }
    return;
  }
  let warpColumn = subgroup % 2u;
  let warpRow = subgroup % 16u / 2u;
  let unswizzledRow = (subgroup * 8u + lane % 8u) % 128u;
  let fragmentPair = unswizzledRow / 32u;
  let isOdd = unswizzledRow / 4u % 2u;
  let fragmentRow = unswizzledRow % 32u / 8u * 4u + unswizzledRow % 4u;
  let rowIndex = (2u * fragmentPair + isOdd) * 16u + fragmentRow;
  let firstColumn = lane / 8u % 4u * 8u;
  let isLeader = firstColumn == 0u && subgroup < 16u;
  let scoresAt = 1584u + fragmentPair * 8u + isOdd * 33u + fragmentRow * 66u + firstColumn / 4u;
  let probabilitiesAt = 1056u + fragmentPair * 8u + isOdd * 4u + fragmentRow * 33u + firstColumn / 8u;
  let softmaxRow = rowOf(work, rowIndex);
  var rowInfo = rowInfoOf(list, softmaxRow);
  let scales = scalesOf(work, rowInfo);
  var rowMax = LOWEST;
  var rowSum = 0.0;
  // The prologue.
  var block = first;
  var iteration = 0u;
  let kStride = params.keyHeads * 16u;
  var kFirst: u32;
  var kStart = params.keyLength;
  let vStride = params.keyHeads * 16u;
  var vFirst: u32;
  var vStart = params.keyLength;
  let firstQuery = rowOf(work, rowIndex / 32u * 32u).token;
  let ownBit = 1u << (rowInfo.token - firstQuery);
  var resident0_0 = array<subgroup_matrix_left<f16, 16, 16>, 8>();
  var acc0_0 = array<subgroup_matrix_result<f32, 16, 16>, 4>();
  var loaded: array<vec4u, 4>;
  if (params.splits > 0u) {
    for (var round = 0u; round < 1u * min(params.groups, 1u); round++) {
      for (var chunk = 0u; chunk < 4u * min(params.groups, 1u); chunk++) {
        loaded[(round * 1 + 0) * 4 + chunk] = q[rowOf(work, (thread / 16u + chunk * 32u)).index * 16u + 0u + round * 16u + thread % 16u];
      }
    }
  }
  kFirst = (work.batch * params.keyLength + thread / 16u) * kStride + work.keyHead * 16u + thread % 16u;
  vFirst = (work.batch * params.keyLength + thread / 16u) * vStride + work.keyHead * 16u + thread % 16u;
  kStart = block.start;
  if (isLeader) {
    let seen = f32(min(list.tilesPerSplit * 128u, list.visible.y - list.visible.x));
    {
      var error = 0.0;
      let isBounded = isFinite(error) && abs(scales.score) < MAX_SCALE && isNormal(scales.out);
      let isZero = (false) && isFinite(scales.out);
      leastNorms[0][rowIndex] = select(select(0x1.fffffep127f, error / ROUNDING, isBounded), 0.0, isZero);
    }
  }
  for (var round = 0u; round < 1u * min(params.groups, 1u); round++) {
    for (var chunk = 0u; chunk < 4u * min(params.groups, 1u); chunk++) {
      smem[(thread / 16u + chunk * 32u) * 19u + 0u + thread % 16u * 1u] = toOperands(loaded[(round * 1 + 0) * 4 + chunk], scales.q);
    }
    workgroupBarrier();
    for (var nTile = 0u; nTile < 8u * min(params.groups, 1u); nTile++) {
      resident0_0[round * 8 + nTile] = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>, row_major>(&smem, warpRow / 2u * 608u + warpRow % 2u * 304u + 0u + 0u + nTile * 2u, 19u);
    }
    workgroupBarrier();
  }
  // The first iteration multiplies a previous block too, which must be zeros.
  for (var index = thread; index < 1584u; index += 512u) { smem[index] = vec4u(); }
  workgroupBarrier();
  for (var offset = 0u; offset + thread % 16u < 16u; offset += 16u) {
    let chunk = select(vec4u(), k[kStart * kStride + kFirst + offset], kStart + thread / 16u < params.keyLength);
    smem[thread / 16u * 33u + thread % 16u + (iteration + 0u) % 1u * 16u + 0u + offset] = chunk;
  }
  workgroupBarrier();
  // The mainloop: over the runs of the block list, and within that over a run's blocks.
  loop {
    var nextRun = block;
    seekRun(list, &nextRun, 0u);
    var pendingRescale = 1.0;
    var mustRescale = false;
    loop {
      {
        let blockEnd = block.start + 32u;
        let nextStart = select(nextRun.start, blockEnd, blockEnd < block.runEnd);
        kStart = nextStart;
        // S = Q K^T
        {
          var score0_0 = subgroup_matrix_result<f32, 16, 16>();
          for (var kTile = 0u; kTile < 8u * min(params.groups, 1u); kTile++) {
            let b0 = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>, col_major>(&smem, 0u + warpColumn * 528u + (iteration + 0u) % 1u * 16u + 0u + kTile * 2u, 33u);
            score0_0 = subgroupMatrixMultiplyAccumulate(resident0_0[kTile], b0, score0_0);
          }
          subgroupMatrixStore<row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 33u + 0u + 1584u + warpColumn * 4u + 0 * 4u, score0_0, 66u);
        }
        var record0 = vec4u();
        if (block.start + firstColumn + lane % 8u + 0u < select(0u, params.keyLength, needsMask(block))) { record0 = plan[list.plane * params.keyLength + block.start + firstColumn + lane % 8u + 0u]; }
        vStart = block.start;
        // O += P V, for the previous block
        let a0_0_0 = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>, row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 4u + 0u + 1056u + 0 * 2u, 33u);
        let a0_0_1 = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>, row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 4u + 0u + 1056u + 1 * 2u, 33u);
        for (var nTile = 0u; nTile < 4u * min(params.groups, 1u); nTile++) {
          let b0_0_nTile = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>, row_major>(&smem, 16u + warpColumn * 8u + (iteration + 0u) % 1u * 16u + 0u + nTile * 2u, 33u);
          acc0_0[nTile] = subgroupMatrixMultiplyAccumulate(a0_0_0, b0_0_nTile, acc0_0[nTile]);
        }
        for (var nTile = 0u; nTile < 4u * min(params.groups, 1u); nTile++) {
          let b0_1_nTile = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>, row_major>(&smem, 16u + warpColumn * 8u + (iteration + 0u) % 1u * 16u + 528u + nTile * 2u, 33u);
          acc0_0[nTile] = subgroupMatrixMultiplyAccumulate(a0_0_1, b0_1_nTile, acc0_0[nTile]);
        }
        workgroupBarrier();
        // Hidden scores become LOWEST, which stands for minus infinity.
        var s0 = bitcast<vec4f>(smem[scoresAt + 0u]);
        var s1 = bitcast<vec4f>(smem[scoresAt + 1u]);
        var hidden0 = vec4(false);
        var hidden1 = vec4(false);
        if (needsMask(block)) {
          let hiddenWord0 = select(0xffffffffu, hiddenBits(record0, firstQuery), block.start + firstColumn + lane % 8u + 0u < params.keyLength);
          hidden0 = (vec4u(subgroupShuffle(hiddenWord0, lane / 8u * 8u + 0u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 1u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 2u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 3u)) & vec4u(ownBit)) != vec4u();
          s0 = select(s0, vec4f(LOWEST), hidden0);
          hidden1 = (vec4u(subgroupShuffle(hiddenWord0, lane / 8u * 8u + 4u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 5u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 6u), subgroupShuffle(hiddenWord0, lane / 8u * 8u + 7u)) & vec4u(ownBit)) != vec4u();
          s1 = select(s1, vec4f(LOWEST), hidden1);
        }
        // The online softmax: P = exp2(S - rowMax), and rowSum += the sum of P.
        let rescale = updateRowMax(&rowMax, maxOverRow(maxOfVec4(max(s0, s1))), scales.score);
        let p0 = exp2((s0 - safeMax(rowMax)) * scales.score + P_BIAS);
        let p1 = exp2((s1 - safeMax(rowMax)) * scales.score + P_BIAS);
        rowSum = rowSum * rescale + dot(p0 + p1, vec4f(1.0));
        let packed0_0 = toF16(p0);
        let packed0_1 = toF16(p1);
        smem[probabilitiesAt + 0u] = vec4u(packed0_0, packed0_1);
        for (var offset = 0u; offset + thread % 16u < 16u; offset += 16u) {
          let chunk = select(vec4u(), k[kStart * kStride + kFirst + offset], kStart + thread / 16u < params.keyLength);
          smem[thread / 16u * 33u + thread % 16u + (iteration + 0u) % 1u * 16u + 0u + offset] = chunk;
        }
        for (var offset = 0u; offset + thread % 16u < 16u; offset += 16u) {
          let chunk = select(vec4u(), v[vStart * vStride + vFirst + offset], vStart + thread / 16u < params.keyLength);
          smem[thread / 16u * 33u + thread % 16u + (iteration + 0u) % 1u * 16u + 16u + offset] = chunk;
        }
        iteration++;
        block.start = blockEnd;
        // Did any row's maximum move? The flag names the block, so it never needs clearing. Reading it is a barrier.
        pendingRescale = rescale;
        if (rescale != 1.0) { atomicStore(&rescaleAfter, blockEnd); }
        mustRescale = workgroupUniformLoad(&rescaleAfter) == blockEnd;
        if (mustRescale | (blockEnd >= block.runEnd)) { break; }
      }
    }
    if (mustRescale) {
      // O *= exp2(the old rowMax - the new one)
      for (var round = 0u; round < 4u * min(params.groups, 1u); round++) {
        subgroupMatrixStore<row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 33u + 0u + 1584u + warpColumn * 4u + 0 * 4u, acc0_0[round * 1 + 0], 66u);
        workgroupBarrier();
        smem[scoresAt + 0u] = bitcast<vec4u>(bitcast<vec4f>(smem[scoresAt + 0u]) * pendingRescale);
        smem[scoresAt + 1u] = bitcast<vec4u>(bitcast<vec4f>(smem[scoresAt + 1u]) * pendingRescale);
        workgroupBarrier();
        acc0_0[round * 1 + 0] = subgroupMatrixLoad<subgroup_matrix_result<f32, 16, 16>, row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 33u + 0u + 1584u + warpColumn * 4u + 0 * 4u, 66u);
        workgroupBarrier();
      }
    }
    if (block.start >= block.runEnd) { block = nextRun; }
    if (!exists(block)) { break; }
  }
  // O += P V, for the last block
  let a0_0_0 = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>, row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 4u + 0u + 1056u + 0 * 2u, 33u);
  let a0_0_1 = subgroupMatrixLoad<subgroup_matrix_left<f16, 16, 16>, row_major>(&smem, warpRow / 2u * 8u + warpRow % 2u * 4u + 0u + 1056u + 1 * 2u, 33u);
  for (var nTile = 0u; nTile < 4u * min(params.groups, 1u); nTile++) {
    let b0_0_nTile = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>, row_major>(&smem, 16u + warpColumn * 8u + (iteration + 0u) % 1u * 16u + 0u + nTile * 2u, 33u);
    acc0_0[nTile] = subgroupMatrixMultiplyAccumulate(a0_0_0, b0_0_nTile, acc0_0[nTile]);
  }
  for (var nTile = 0u; nTile < 4u * min(params.groups, 1u); nTile++) {
    let b0_1_nTile = subgroupMatrixLoad<subgroup_matrix_right<f16, 16, 16>, row_major>(&smem, 16u + warpColumn * 8u + (iteration + 0u) % 1u * 16u + 528u + nTile * 2u, 33u);
    acc0_0[nTile] = subgroupMatrixMultiplyAccumulate(a0_0_1, b0_1_nTile, acc0_0[nTile]);
  }
  // The epilogue: lse = rowMax + log(rowSum), and out = O / rowSum.
  let wholeSum = sumOverRow(rowSum);
  if (isLeader) { rowFactors[rowIndex] = finishRow(work, softmaxRow, scales, rowMax, wholeSum, true); }
  var results: array<mat2x4f, 4>;
  var outNorm = vec4f();
  workgroupBarrier();
  for (var round = 0u; round < 2u * min(params.groups, 1u); round++) {
    for (var nTile = 0u; nTile < 2u * min(params.groups, 1u); nTile++) {
      subgroupMatrixStore<row_major>(&smem, warpRow / 2u * 608u + warpRow % 2u * 304u + 0u + 0u + warpColumn * 8u + nTile * 4u, acc0_0[round * 2 + nTile], 19u);
    }
    workgroupBarrier();
    for (var chunk = 0u; chunk < 1u * min(params.groups, 1u); chunk++) {
      results[(round * 2 + 0) * 1 + chunk] = mat2x4f(bitcast<vec4f>(smem[(thread / 4u + chunk * 128u) * 19u + 0u + thread % 4u * 2u + 0u]), bitcast<vec4f>(smem[(thread / 4u + chunk * 128u) * 19u + 0u + thread % 4u * 2u + 1u])) * rowFactors[(thread / 4u + chunk * 128u)];
    }
    for (var chunk = 0u; chunk < 1u * min(params.groups, 1u); chunk++) {
      results[(round * 2 + 1) * 1 + chunk] = mat2x4f(bitcast<vec4f>(smem[(thread / 4u + chunk * 128u) * 19u + 8u + thread % 4u * 2u + 0u]), bitcast<vec4f>(smem[(thread / 4u + chunk * 128u) * 19u + 8u + thread % 4u * 2u + 1u])) * rowFactors[(thread / 4u + chunk * 128u)];
    }
    for (var element = 0u; element < 2u * min(params.groups, 1u); element++) {
      outNorm += abs(bitcast<vec4f>(smem[rowIndex * 19u + 0u + firstColumn / 8u * 2u + element]));
    }
    for (var element = 0u; element < 2u * min(params.groups, 1u); element++) {
      outNorm += abs(bitcast<vec4f>(smem[rowIndex * 19u + 8u + firstColumn / 8u * 2u + element]));
    }
    workgroupBarrier();
    for (var chunk = 0u; chunk < 1u * min(params.groups, 1u); chunk++) {
      store_out(work, rowOf(work, (thread / 4u + chunk * 128u)), 0u + round * 4u + thread % 4u, results[(round * 2 + 0) * 1 + chunk]);
    }
    for (var chunk = 0u; chunk < 1u * min(params.groups, 1u); chunk++) {
      store_out(work, rowOf(work, (thread / 4u + chunk * 128u)), 8u + round * 4u + thread % 4u, results[(round * 2 + 1) * 1 + chunk]);
    }
  }
  {
    let norm = sumOverRow(dot(outNorm, vec4f(1.0)));
    let isRight = isFinite(norm) && (norm >= leastNorms[0][rowIndex] || wholeSum == 0.0);
    if (isLeader && !isRight && softmaxRow.exists) { markRow(softmaxRow.index, 1u); }
  }
}
