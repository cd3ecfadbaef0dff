// Matmul on tensor cores. Each warp (a subgroup) keeps its warp tile's accumulators in MMA fragments. The mainloop
// copies one K tile of both operands to shared memory in their stored layout, since a fragment loads from either, and
// prefetches the next into registers during the MMAs. Rows there are padded by 16 bytes against bank conflicts. A
// fragment's layout is opaque, so the epilogue goes through shared memory too.
import { unroll } from '@wgops/core/internal';
import { type FragmentPlace, type MatrixUnits, matrixSyntax, quadFunctions, wgsl } from '@wgops/core/kernel';
import { scalingFunctions } from './scaling.js';
import {
  type Form,
  ifTileIsLeft,
  OPERANDS,
  type Operand,
  type ProductSource,
  productSource,
  type Tile,
  vec4sOf,
  vectorType,
} from './shader.js';

export interface MatrixShape extends MatrixUnits {
  /** Warps along M and N. */
  readonly subgroups: readonly [number, number];
  /** Fragments along M and N of a warp tile. */
  readonly fragments: readonly [number, number];
  readonly blockK: number;
}

type Config = Form & MatrixShape;

/** Halves in a 16-byte vector, the element type of `smem`. */
export const VECTOR_LENGTH = 8;

export function tileOf({ subgroups, fragments, fragment, blockK }: MatrixShape): Tile {
  return { rows: subgroups[0] * fragments[0] * fragment, columns: subgroups[1] * fragments[1] * fragment, blockK };
}

export function threadsOf({ subgroups, lanes }: MatrixShape): number {
  return subgroups[0] * subgroups[1] * lanes;
}

/** One operand's K tile in shared memory. */
interface SmemTile {
  readonly start: number;
  readonly rows: number;
  readonly vectors: number;
  readonly stride: number;
}

/** Offsets and strides count 16-byte vectors. */
interface SmemLayout extends Record<Operand, SmemTile> {
  /** The epilogue's row stride. Each warp has room for one row of its fragments. */
  readonly accStride: number;
  readonly length: number;
}

export function smemLayoutOf(config: MatrixShape & Pick<Form, 'isKMajor'>): SmemLayout {
  const { subgroups, fragments, fragment, blockK, isKMajor } = config;
  const smemTile = (name: Operand, outer: number, start: number): SmemTile => {
    const [rows, width] = isKMajor[name] ? [outer, blockK] : [blockK, outer];
    return { start, rows, vectors: width / VECTOR_LENGTH, stride: width / VECTOR_LENGTH + 1 };
  };
  const a = smemTile('a', tileOf(config).rows, 0);
  const b = smemTile('b', tileOf(config).columns, a.rows * a.stride);
  const accStride = (fragments[1] * fragment) / 4 + 2;
  const length = Math.max(b.start + b.rows * b.stride, subgroups[0] * subgroups[1] * fragment * accStride);
  return { a, b, accStride, length };
}

/** One of the vectors that a thread copies from global to shared memory for each K tile. */
interface Vector {
  readonly name: Operand;
  readonly register: string;
  readonly outer: string;
  readonly inner: string;
  /** Its index in `smem`. */
  readonly index: string;
}

function vectorsOf(config: Config): Vector[] {
  const threads = threadsOf(config);
  return OPERANDS.flatMap((name) => {
    const { start, rows, vectors, stride } = smemLayoutOf(config)[name];
    return Array.from({ length: (rows * vectors) / threads }, (_, round): Vector => {
      const row = `(tid / ${vectors}u + ${(round * threads) / vectors}u)`;
      const column = `tid % ${vectors}u * ${VECTOR_LENGTH}u`;
      const [outer, inner] = config.isKMajor[name] ? [row, column] : [column, row];
      const index = `${start}u + ${row} * ${stride}u + tid % ${vectors}u`;
      return { name, register: `${name}Vector${round}`, outer, inner, index };
    });
  });
}

/** Loads the K tile at `k0` into registers. The multiplications of the current tile hide the latency. */
function prefetchTile(config: Config): string {
  const fetch = ({ name, register, outer, inner }: Vector): string =>
    `${register} = fetch_${name}(task, ${outer}, k0 + ${inner});`;
  return ifTileIsLeft(vectorsOf(config).map(fetch));
}

function isScaled({ dtypes }: Config, name?: Operand): boolean {
  return (name ? [name] : OPERANDS).some((operand) => dtypes[operand] !== 'f16');
}

function loadFactors(config: Config): string {
  const scaled = vectorsOf(config).filter(({ name }) => isScaled(config, name));
  return wgsl`
    loadScales(task, tid);
    ${scaled.map(({ name, register, outer }) => `let ${register}Factors = factors_${name}(${outer});`)}`;
}

function storeTileToSmem(config: Config): string[] {
  return vectorsOf(config).map(({ name, register, inner, index }) => {
    const vec4s = vec4sOf(name, config, register).join(', ');
    const halves = isScaled(config, name) ? `toHalves(${vec4s}, ${register}Factors)` : register;
    return `smem[${index}] = select(vec4u(), ${halves}, k0 + ${inner} < task.end);`;
  });
}

function eachAccumulator({ fragments }: Config, body: (acc: string, down: number, across: number) => string): string {
  return unroll(fragments[0], (down) => unroll(fragments[1], (across) => body(`acc${down}_${across}`, down, across)));
}

/** Loads fragment `outer` along M or N of the warp tile, at MMA step `inner` of the K tile. */
function loadFragment(config: Config, name: Operand, outer: number, inner: number): string {
  const { fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { start, stride } = smemLayoutOf(config)[name];
  const isKMajor = config.isKMajor[name];
  const places = [`(${name === 'a' ? 'warpRow' : 'warpColumn'} + ${outer * fragment}u)`, `${inner * fragment}u`];
  const [row, column] = isKMajor ? places : places.toReversed();
  const offset = `${start}u + ${row} * ${stride}u + ${column} / ${VECTOR_LENGTH}u`;
  const loads = { a: [matrix.leftTransposed, matrix.left], b: [matrix.right, matrix.rightTransposed] };
  return loads[name][Number(isKMajor)]({ array: 'smem', offset, stride });
}

function mmaTile(config: Config): string {
  const { fragments, fragment, blockK } = config;
  const { accumulate } = matrixSyntax(fragment);
  return unroll(
    blockK / fragment,
    (inner) => wgsl`
      {
        ${unroll(fragments[0], (down) => `let left${down} = ${loadFragment(config, 'a', down, inner)};`)}
        ${unroll(fragments[1], (across) => `let right${across} = ${loadFragment(config, 'b', across, inner)};`)}
        ${eachAccumulator(config, (acc, down, across) => accumulate(acc, `left${down}`, `right${across}`))}
      }`,
  );
}

function epilogue(config: Config): string {
  const { fragments, fragment, lanes } = config;
  const { store } = matrixSyntax(fragment);
  const { accStride } = smemLayoutOf(config);
  const vec4s = (fragments[1] * fragment) / 4;
  const place = (across: number): FragmentPlace => ({
    array: 'smem',
    offset: `warpBase + ${(across * fragment) / 4}u`,
    stride: accStride,
  });
  const storeRow = (down: number): string => wgsl`
    workgroupBarrier();
    ${unroll(fragments[1], (across) => store(place(across), `acc${down}_${across}`))}
    workgroupBarrier();
    for (var v = lane; v < ${fragment * vec4s}u; v += ${lanes}u) {
      let values = bitcast<vec4f>(smem[warpBase + v / ${vec4s}u * ${accStride}u + v % ${vec4s}u]);
      let down = warpRow + ${down * fragment}u + v / ${vec4s}u;
      let across = warpColumn + v % ${vec4s}u * 4u;
      storeVec4(task, down, across, ${isScaled(config) ? 'scaleBack(down, across, values)' : 'values'});
    }`;
  return wgsl`
    let warpBase = warp * ${fragment * accStride}u;
    ${unroll(fragments[0], storeRow)}`;
}

/** A conversion to f16 rounds to nearest even on every device with tensor cores, unlike `pack2x16float`. */
const PACK_HALVES = /* @__PURE__ */ wgsl`
  fn packQuad(values: vec4f) -> vec2u {
    return bitcast<vec2u>(vec4h(values));
  }`;

export function matrixSource(config: Config): ProductSource {
  const { subgroups, fragments, fragment, blockK, dtypes, resultDType } = config;
  const { length } = smemLayoutOf(config);
  const threads = threadsOf(config);
  return productSource(config, {
    tile: tileOf(config),
    threads,
    vectorLength: VECTOR_LENGTH,
    usesMatrices: true,
    isScaled: isScaled(config),
    declarations: wgsl`
      var<workgroup> smem: array<vec4u, ${length}>;
      ${isScaled(config) && scalingFunctions(config, tileOf(config), threads)}
      ${resultDType === 'bf16' ? quadFunctions('bf16') : PACK_HALVES}`,
    // The `%` on `thread` and `subgroup` only lets the compiler drop its bounds checks. The mainloop exits at its end
    // alone, or NVIDIA's compiler keeps two copies of the accumulators; so K = 0 runs one tile of zeros.
    main: wgsl`
      let tid = thread % ${threads}u;
      let warp = subgroup % ${subgroups[0] * subgroups[1]}u;
      let warpRow = warp / ${subgroups[1]}u * ${fragments[0] * fragment}u;
      let warpColumn = warp % ${subgroups[1]}u * ${fragments[1] * fragment}u;
      ${eachAccumulator(config, (acc) => `var ${acc} = ${matrixSyntax(fragment).resultType}();`)}
      ${vectorsOf(config).map(({ name, register }) => `var ${register} = ${vectorType(dtypes[name], VECTOR_LENGTH)}();`)}
      var k0 = task.start;
      ${prefetchTile(config)}
      ${isScaled(config) && loadFactors(config)}
      loop {
        ${storeTileToSmem(config)}
        workgroupBarrier();
        k0 += ${blockK}u;
        ${prefetchTile(config)}
        ${mmaTile(config)}
        workgroupBarrier();
        if (k0 >= task.end) { break; }
      }
      ${epilogue(config)}`,
  });
}
