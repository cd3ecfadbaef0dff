// The portable sweep, in f32. A few neighbouring threads, a *team*, share some owned rows: each holds a slice of their
// columns, as operands and as sums. So a value read from workgroup memory serves several rows, and all that a team
// exchanges is its partial products. Every member then weighs the whole step for itself, which saves a barrier.
import { type Code, quadType, unroll, wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, ROLES, type SweepConfig, streamedOf, widthOf } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { resultFactor } from '../sweep/store.js';
import { fetchAll, streamOf } from '../sweep/stream.js';
import { weighStep } from '../sweep/weigh.js';
import { type PortableTiling, portableTile, sliceQuads } from './tiling.js';

export type PortableConfig = SweepConfig & PortableTiling;

const COMPONENTS = ['x', 'y', 'z', 'w'];

const DECLARATIONS = `
  const WEIGHT_BIAS = 0.0;
  const RESCALE_SLACK = 4.0;
  fn rangesOf(task: Task) -> Ranges {
    return Ranges(1.0, 1.0, 1.0, 1.0, 1.0);
  }`;

/** `body` for each quad of this thread's slice of each of its rows. `column` counts the whole row's quads. */
function eachOwned(
  config: PortableConfig,
  tensor: Operand | Result,
  body: (row: number, id: string, column: string) => Code,
): string {
  return unroll(config.teamRows, (row) =>
    unroll(sliceQuads(config, widthOf(config, tensor)), (at) =>
      body(row, `${row}_${at}`, `member + ${at * config.team}u`),
    ),
  );
}

function loadOwned(config: PortableConfig, tensor: Operand): string {
  const quads = widthOf(config, tensor) / 4;
  return eachOwned(config, tensor, (row, id, column) => {
    const value = `unpackQuad(${tensor}[row${row}.index * ${quads}u + ${column}]) * units.${tensor}`;
    return `let ${tensor}${id} = ${quads % config.team ? `select(vec4f(), ${value}, ${column} < ${quads}u)` : value};`;
  });
}

/** This thread's quad `at` of streamed row `token`. */
function streamedQuad(config: PortableConfig, tensor: Operand, token: number, at: number): string {
  const stride = config.team * sliceQuads(config, widthOf(config, tensor));
  return `${tensor}Step[member + ${token * stride + at * config.team}u]`;
}

/** Where the partial products of one row and quad begin. There is one for each thread. */
function partialsAt({ teamRows, step, threads }: PortableConfig, product: number, row: number, quad: number): number {
  return ((product * teamRows + row) * (step / 4) + quad) * threads;
}

function takeProducts(config: PortableConfig): string {
  const takeQuad = (product: number, quad: number): string => {
    const { owned, streamed } = ROLES[config.pass].products[product];
    const addColumn = (at: number, key: number): string => wgsl`
      let column${at}_${key} = ${streamedQuad(config, streamed, 4 * quad + key, at)};
      ${unroll(config.teamRows, (row) => `partial${row}.${COMPONENTS[key]} = dotOnto(partial${row}.${COMPONENTS[key]}, ${owned}${row}_${at}, column${at}_${key});`)}`;
    return wgsl`
      {
        ${unroll(config.teamRows, (row) => `var partial${row} = vec4f();`)}
        ${unroll(sliceQuads(config, widthOf(config, owned)), (at) => unroll(4, (key) => addColumn(at, key)))}
        ${unroll(config.teamRows, (row) => `partials[thread + ${partialsAt(config, product, row, quad)}u] = partial${row};`)}
      }`;
  };
  return unroll(ROLES[config.pass].products.length, (product) =>
    unroll(config.step / 4, (quad) => takeQuad(product, quad)),
  );
}

function weigh(config: PortableConfig): string {
  return weighStep(config, {
    rows: config.teamRows,
    quads: config.step / 4,
    column: (quad) => `${4 * quad}u`,
    product: (product, row, quad) => `teamSum(leader + ${partialsAt(config, product, row, quad)}u)`,
    note: (quad, word) => `fetchNote(line, at.token + ${4 * quad}u, ${word}u)`,
    rowMax: (value) => value,
    put: (sum, row, quad, value) => `let weights${sum}_${row}_${quad} = ${value};`,
  });
}

function rescaleSums(config: PortableConfig): string {
  const quads = sliceQuads(config, config.valueSize);
  return unroll(
    config.teamRows,
    (row) => wgsl`
    if (rescale${row} != 1.0) {
      ${unroll(quads, (at) => `out${row}_${at}Sum *= rescale${row};`)}
    }`,
  );
}

function addToSums(config: PortableConfig): Code {
  return ROLES[config.pass].sums.map(({ result, streamed }, sum) =>
    unroll(config.step, (token) =>
      unroll(sliceQuads(config, widthOf(config, result)), (at) => {
        const column = `${streamed}Column${token}_${at}`;
        const weight = (row: number): string => `weights${sum}_${row}_${token >> 2}.${COMPONENTS[token % 4]}`;
        return wgsl`
          let ${column} = ${streamedQuad(config, streamed, token, at)};
          ${unroll(config.teamRows, (row) => `${result}${row}_${at}Sum += ${weight(row)} * ${column};`)}`;
      }),
    ),
  );
}

function storeSums(config: PortableConfig, result: Result): string {
  return wgsl`
    ${unroll(config.teamRows, (row) => `let ${result}Factor${row} = ${resultFactor(result, row, `total${row}`, 'member == 0u')};`)}
    ${eachOwned(config, result, (row, id, column) => `store_${result}(task, row${row}, ${column}, ${result}${id}Sum * ${result}Factor${row});`)}`;
}

export function portableSource(config: PortableConfig): SweepSource {
  const { team, teamRows, pass } = config;
  const roles = ROLES[pass];
  const tile = portableTile(config);
  const type = quadType(config.dtype);
  // Where a team's slices reach past a row's end, the array stays zero, as WGSL starts it.
  const strideOf = (tensor: Operand): number => team * sliceQuads(config, widthOf(config, tensor));
  const streams = streamedOf(roles).map((tensor) => {
    const convert = (item: string): string => `unpackQuad(${item})`;
    const items = widthOf(config, tensor) / 4;
    return streamOf({ tensor, type, items, array: `${tensor}Step`, start: 0, stride: strideOf(tensor), convert }, tile);
  });
  const bringIn = (between: Code): string => wgsl`
    ${fetchAll(streams.map((stream) => stream.fetch('next.token')))}
    ${between}
    ${streams.map((stream) => stream.stage)}
    workgroupBarrier();`;
  const step = wgsl`
    ${takeProducts(config)}
    workgroupBarrier();
    ${weigh(config)}
    ${pass === 'forward' && rescaleSums(config)}
    ${addToSums(config)}
    workgroupBarrier();`;
  return sweepSource(config, {
    tile,
    usesMatrices: false,
    operandType: type,
    declarations: wgsl`
      ${DECLARATIONS}
      ${streams.map(({ tensor }) => `var<workgroup> ${tensor}Step: array<vec4f, ${tile.step * strideOf(tensor)}>;`)}
      var<workgroup> partials: array<vec4f, ${partialsAt(config, roles.products.length, 0, 0)}>;
      ${config.dtype !== 'f32' && 'fn packResult(values: vec4f) -> vec2u { return packQuad(values); }'}
      fn dotOnto(sum: f32, a: vec4f, b: vec4f) -> f32 {
        return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
      }
      fn teamSum(first: u32) -> vec4f {
        return ${Array.from({ length: team }, (_, member) => `partials[first + ${member}u]`).join(' + ')};
      }`,
    prelude: [`let member = thread % ${team}u;`, `let leader = thread / ${team}u * ${team}u;`],
    threadRows: Array.from({ length: teamRows }, (_, row) => `thread / ${team}u + ${(row * tile.threads) / team}u`),
    begin: [
      roles.products.map(({ owned }) => loadOwned(config, owned)),
      roles.sums.map(({ result }) => eachOwned(config, result, (_, id) => `var ${result}${id}Sum = vec4f();`)),
    ],
    walk: wgsl`
      var next = firstStep(line);
      ${streams.map((stream) => stream.registers)}
      ${bringIn('')}
      for (var taken = 0u; taken < line.steps; taken++) {
        let at = next;
        advance(line, &next);
        ${bringIn(step)}
      }`,
    end: roles.sums.map(({ result }) => storeSums(config, result)),
  });
}
