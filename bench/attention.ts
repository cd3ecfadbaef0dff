// The twelve masks, beside FlexAttention.
import { classifyTiles } from '@wgops/flashmask';
import { type Accuracy, check, errorCell } from './check.js';
import { familiesAt, maskOf } from './families.js';
import { type PeerCase, type PeerReport, timePeer } from './flex.js';
import { figure, K, percent, print, type Row, type Targets } from './report.js';
import type { Rig } from './timing.js';
import {
  DIRECTIONS,
  type Direction,
  describeLayer,
  layerOf,
  type Spec,
  step,
  type Times,
  teraflops,
  timeDirections,
  withWorkload,
} from './workload.js';

const FULL_TERAFLOPS = { forward: 160, backward: 100 };
const TILE_TIME_RATIO = 1.5;

const FLEX_METHOD = [
  "FlexAttention is compiled in torch.compile's default mode. Fixed patterns are closed-form predicates.",
  'Random families read one or two bounds a key, and those of one form share a compilation.',
  'Neither side is charged for planning a mask.',
].join('\n');

interface Measured extends Accuracy {
  readonly of: PeerCase;
  readonly times: Times;
}

function casesFor(rig: Rig): PeerCase[] {
  const [length, batch] = rig.quick ? [256, 2] : [8 * K, 4];
  const cases = Object.entries(familiesAt(length)).map(([name, family]) => ({
    name,
    spec: { ...layerOf(rig, 16), batch, mask: maskOf(family, batch) },
    predicate: family.predicate,
  }));
  const [full] = cases;
  return [...cases, { ...full, name: 'full, batch 1', spec: { ...full.spec, batch: 1 } }];
}

function measure(rig: Rig, of: PeerCase): Promise<Measured> {
  return withWorkload(rig, of.spec, async (workload) => {
    const times = await timeDirections(rig, workload);
    const results = workload.hold(() => step(workload));
    return { of, times, ...(await check(of.name, workload, results)) };
  });
}

function visitedTiles({ mask, batch }: Spec): number {
  const { masked, unmasked } = classifyTiles(mask).counts;
  return ((masked + unmasked) * batch) / mask.batch;
}

function tileTimeRatio(one: Measured, full: Measured, direction: Direction): number {
  const [time, fullTime] = [one, full].map(({ of, times }) => times[direction] / visitedTiles(of.spec));
  return time / fullTime;
}

function rowOf(one: Measured, full: Measured, peer: PeerReport): Row {
  const { name, spec } = one.of;
  const flex = peer.results.get(one.of);
  const total = ({ forward, backward }: Times): number => forward + backward;
  return {
    mask: name,
    visible: percent(spec.mask.countVisible() / spec.mask.batch / spec.mask.keyLength ** 2, 0),
    forward: figure(teraflops(spec, one.times, 'forward')),
    backward: figure(teraflops(spec, one.times, 'backward')),
    'Flex forward': figure(flex && teraflops(spec, flex.times, 'forward')),
    'Flex backward': figure(flex && teraflops(spec, flex.times, 'backward')),
    'speed over Flex': flex ? (total(flex.times) / total(one.times)).toFixed(2) : '–',
    'tile time over full': DIRECTIONS.map((direction) => tileTimeRatio(one, full, direction).toFixed(2)).join(', '),
    error: errorCell(one),
    'Flex error': flex ? errorCell(flex) : '–',
  };
}

/** A wrong result meets no target. */
function targetsOf(measured: readonly Measured[]): Targets {
  const fulls = measured.filter(({ of }) => of.predicate?.[0] === 'full');
  const documents = measured.filter(({ of }) => of.name === 'causalDocument');
  const entries = DIRECTIONS.flatMap((direction) => [
    ...fulls.map(({ of: { spec }, times, passed }) => [
      `full mask at batch ${spec.batch}, ${direction}: at least ${FULL_TERAFLOPS[direction]} TFLOP/s`,
      passed && teraflops(spec, times, direction) >= FULL_TERAFLOPS[direction],
    ]),
    ...documents.map((one) => [
      `causal documents, ${direction}: time per visited tile within ${TILE_TIME_RATIO} times the full mask's`,
      one.passed && fulls[0].passed && tileTimeRatio(one, fulls[0], direction) <= TILE_TIME_RATIO,
    ]),
  ]);
  return Object.fromEntries(entries);
}

function printUnmasked(cases: readonly PeerCase[], peer: PeerReport): void {
  const rows = cases.flatMap((one) => {
    const result = peer.results.get(one);
    if (!result) return [];
    const [forward, backward] = DIRECTIONS.map((direction) => figure(teraflops(one.spec, result.times, direction)));
    return [{ batch: `${one.spec.batch}`, forward, backward, error: errorCell(result) }];
  });
  print("PyTorch's scaled_dot_product_attention on the full mask, TFLOP/s", rows);
}

/** Measures both directions on every mask family, then PyTorch on the same. */
export async function benchAttention(rig: Rig): Promise<void> {
  const cases = casesFor(rig);
  const unmasked = cases
    .filter(({ predicate }) => predicate?.[0] === 'full')
    .map(({ name, spec }) => ({ name: `scaled_dot_product_attention, ${name}`, spec }));
  const measured: Measured[] = [];
  let peer: PeerReport = { note: 'PyTorch was not timed.', results: new Map() };
  try {
    for (const one of cases) measured.push(await measure(rig, one));
    peer = await timePeer([...cases, ...unmasked]);
  } finally {
    const { spec } = cases[0];
    const title = `Attention, TFLOP/s: ${describeLayer(spec)}, S = ${spec.mask.keyLength}, batch ${spec.batch}`;
    const rows = measured.map((one) => rowOf(one, measured[0], peer));
    print(title, rows, rig.quick ? {} : targetsOf(measured));
    printUnmasked(unmasked, peer);
    console.log(`\n${peer.note}${peer.results.size > 0 ? `\n${FLEX_METHOD}` : ''}`);
  }
}
