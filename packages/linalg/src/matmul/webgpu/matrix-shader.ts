// Each subgroup keeps a block of the tile's sums in fragments. A step of both operands lies in `arena` as it is stored,
// since a fragment loads either way round. Every row there has one spare element, which makes its stride odd and the
// loads free of bank conflicts. Fragments are opaque, so at the end the sums leave through the arena too.
import { unroll } from '@wgops/core/internal';
import { type FragmentPlace, type MatrixUnits, matrixSyntax, quadFunctions, wgsl } from '@wgops/core/kernel';
import { scalingFunctions } from './scaling.js';
import {
  type Form,
  ifStepIsLeft,
  itemType,
  OPERANDS,
  type Operand,
  type ProductSource,
  productSource,
  quadsOf,
  type Tile,
} from './shader.js';

export interface MatrixShape extends MatrixUnits {
  /** Subgroups down and across the tile. */
  readonly subgroups: readonly [number, number];
  /** Fragments down and across a subgroup's block. */
  readonly fragments: readonly [number, number];
  readonly step: number;
}

type Config = Form & MatrixShape;

/** Halves in an element of the arena. */
export const ITEM_LENGTH = 8;

export function tileOf({ subgroups, fragments, fragment, step }: MatrixShape): Tile {
  return { rows: subgroups[0] * fragments[0] * fragment, columns: subgroups[1] * fragments[1] * fragment, step };
}

export function threadsOf({ subgroups, lanes }: MatrixShape): number {
  return subgroups[0] * subgroups[1] * lanes;
}

/** One step of an operand in the arena. */
interface Panel {
  readonly start: number;
  readonly rows: number;
  readonly items: number;
  readonly stride: number;
}

/** Where things lie in the arena, in its elements. */
interface Arena extends Record<Operand, Panel> {
  /** Of the sums on their way out: each subgroup has room for one row of its fragments. */
  readonly sumStride: number;
  readonly length: number;
}

export function arenaOf(config: MatrixShape & Pick<Form, 'alongInner'>): Arena {
  const { subgroups, fragments, fragment, step, alongInner } = config;
  const panel = (name: Operand, outer: number, start: number): Panel => {
    const [rows, width] = alongInner[name] ? [outer, step] : [step, outer];
    return { start, rows, items: width / ITEM_LENGTH, stride: width / ITEM_LENGTH + 1 };
  };
  const a = panel('a', tileOf(config).rows, 0);
  const b = panel('b', tileOf(config).columns, a.rows * a.stride);
  const sumStride = (fragments[1] * fragment) / 4 + 2;
  const length = Math.max(b.start + b.rows * b.stride, subgroups[0] * subgroups[1] * fragment * sumStride);
  return { a, b, sumStride, length };
}

/** One of the items that a thread brings in each step. */
interface Item {
  readonly name: Operand;
  readonly register: string;
  readonly outer: string;
  readonly inner: string;
  /** Its place in the arena. */
  readonly index: string;
}

function itemsOf(config: Config): Item[] {
  const threads = threadsOf(config);
  return OPERANDS.flatMap((name) => {
    const { start, rows, items, stride } = arenaOf(config)[name];
    return Array.from({ length: (rows * items) / threads }, (_, round): Item => {
      const row = `(own / ${items}u + ${(round * threads) / items}u)`;
      const column = `own % ${items}u * ${ITEM_LENGTH}u`;
      const [outer, inner] = config.alongInner[name] ? [row, column] : [column, row];
      const index = `${start}u + ${row} * ${stride}u + own % ${items}u`;
      return { name, register: `${name}Item${round}`, outer, inner, index };
    });
  });
}

/** Loads the step at `next` into registers. The multiplications that follow hide the latency. */
function fetchStep(config: Config): string {
  const fetch = ({ name, register, outer, inner }: Item): string =>
    `${register} = fetch_${name}(task, ${outer}, next + ${inner});`;
  return ifStepIsLeft(itemsOf(config).map(fetch));
}

function isScaled({ dtypes }: Config, name?: Operand): boolean {
  return (name ? [name] : OPERANDS).some((operand) => dtypes[operand] !== 'f16');
}

function loadFactors(config: Config): string {
  const scaled = itemsOf(config).filter(({ name }) => isScaled(config, name));
  return wgsl`
    stageRoots(task, own);
    ${scaled.map(({ name, register, outer }) => `let ${register}Factors = factors_${name}(${outer});`)}`;
}

function stageStep(config: Config): string[] {
  return itemsOf(config).map(({ name, register, inner, index }) => {
    const quads = quadsOf(name, config, register).join(', ');
    const halves = isScaled(config, name) ? `toHalves(${quads}, ${register}Factors)` : register;
    return `arena[${index}] = select(vec4u(), ${halves}, next + ${inner} < task.end);`;
  });
}

function eachSum({ fragments }: Config, body: (sum: string, down: number, across: number) => string): string {
  return unroll(fragments[0], (down) => unroll(fragments[1], (across) => body(`sum${down}_${across}`, down, across)));
}

/** Fragment `outer` of this subgroup's rows or columns, at fragment `inner` of the step. */
function loadFragment(config: Config, name: Operand, outer: number, inner: number): string {
  const { fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { start, stride } = arenaOf(config)[name];
  const alongInner = config.alongInner[name];
  const places = [`(${name === 'a' ? 'ownRow' : 'ownColumn'} + ${outer * fragment}u)`, `${inner * fragment}u`];
  const [row, column] = alongInner ? places : places.toReversed();
  const offset = `${start}u + ${row} * ${stride}u + ${column} / ${ITEM_LENGTH}u`;
  const loads = { a: [matrix.leftTransposed, matrix.left], b: [matrix.right, matrix.rightTransposed] };
  return loads[name][Number(alongInner)]({ array: 'arena', offset, stride });
}

function multiplyStep(config: Config): string {
  const { fragments, fragment, step } = config;
  const { accumulate } = matrixSyntax(fragment);
  return unroll(
    step / fragment,
    (inner) => wgsl`
      {
        ${unroll(fragments[0], (down) => `let left${down} = ${loadFragment(config, 'a', down, inner)};`)}
        ${unroll(fragments[1], (across) => `let right${across} = ${loadFragment(config, 'b', across, inner)};`)}
        ${eachSum(config, (sum, down, across) => accumulate(sum, `left${down}`, `right${across}`))}
      }`,
  );
}

function storeSums(config: Config): string {
  const { fragments, fragment, lanes } = config;
  const { store } = matrixSyntax(fragment);
  const { sumStride } = arenaOf(config);
  const quads = (fragments[1] * fragment) / 4;
  const place = (across: number): FragmentPlace => ({
    array: 'arena',
    offset: `room + ${(across * fragment) / 4}u`,
    stride: sumStride,
  });
  const storeRow = (down: number): string => wgsl`
    workgroupBarrier();
    ${unroll(fragments[1], (across) => store(place(across), `sum${down}_${across}`))}
    workgroupBarrier();
    for (var quad = lane; quad < ${fragment * quads}u; quad += ${lanes}u) {
      let sums = bitcast<vec4f>(arena[room + quad / ${quads}u * ${sumStride}u + quad % ${quads}u]);
      let down = ownRow + ${down * fragment}u + quad / ${quads}u;
      let across = ownColumn + quad % ${quads}u * 4u;
      storeQuad(task, down, across, ${isScaled(config) ? 'scaleBack(down, across, sums)' : 'sums'});
    }`;
  return wgsl`
    let room = block * ${fragment * sumStride}u;
    ${unroll(fragments[0], storeRow)}`;
}

/** A conversion to f16 rounds to nearest even on every device with matrix units, unlike `pack2x16float`. */
const PACK_HALVES = /* @__PURE__ */ wgsl`
  fn packQuad(values: vec4f) -> vec2u {
    return bitcast<vec2u>(vec4h(values));
  }`;

export function matrixSource(config: Config): ProductSource {
  const { subgroups, fragments, fragment, step, dtypes, resultDType } = config;
  const { length } = arenaOf(config);
  const threads = threadsOf(config);
  return productSource(config, {
    tile: tileOf(config),
    threads,
    itemLength: ITEM_LENGTH,
    usesMatrices: true,
    isScaled: isScaled(config),
    declarations: wgsl`
      var<workgroup> arena: array<vec4u, ${length}>;
      ${isScaled(config) && scalingFunctions(config, tileOf(config), threads)}
      ${resultDType === 'bf16' ? quadFunctions('bf16') : PACK_HALVES}`,
    // The remainders that change nothing let the compiler see that every index is in bounds. The loop leaves only at its
    // end, or NVIDIA's compiler keeps two copies of the sums; so an empty inner axis takes one step, of zeros.
    main: wgsl`
      let own = thread % ${threads}u;
      let block = subgroup % ${subgroups[0] * subgroups[1]}u;
      let ownRow = block / ${subgroups[1]}u * ${fragments[0] * fragment}u;
      let ownColumn = block % ${subgroups[1]}u * ${fragments[1] * fragment}u;
      ${eachSum(config, (sum) => `var ${sum} = ${matrixSyntax(fragment).resultType}();`)}
      ${itemsOf(config).map(({ name, register }) => `var ${register} = ${itemType(dtypes[name], ITEM_LENGTH)}();`)}
      var next = task.start;
      ${fetchStep(config)}
      ${isScaled(config) && loadFactors(config)}
      loop {
        ${stageStep(config)}
        workgroupBarrier();
        next += ${step}u;
        ${fetchStep(config)}
        ${multiplyStep(config)}
        workgroupBarrier();
        if (next >= task.end) { break; }
      }
      ${storeSums(config)}`,
  });
}
