// A lookup in an embedding table and its gradient, for ids that are ever more skewed.
import { timeBeside } from './beside.js';
import { errorCell, judge } from './check.js';
import { DISTRIBUTIONS, type Distribution, type Job, type Jobs, lookupsIn, type Table } from './indexing-lookups.js';
import { figure, K, print, type Row, type Targets } from './report.js';
import type { Rig } from './timing.js';

/** A get moves bits. A gradient is a tree-shaped sum in f32. */
const TOLERANCE = { get: 0, gradient: 1e-6, prepared: 1e-6 };

/** PyTorch's deterministic ways: `x[ids]`, and a function for rows. */
type Path = 'index' | 'embedding';

/** One row of a table. */
interface Line {
  readonly table: Table;
  readonly distribution: Distribution;
  readonly jobs: Partial<Jobs>;
  readonly paths: readonly Path[];
  readonly backward: boolean;
}

type Times = Readonly<Partial<Record<keyof Jobs | Path, number>>>;
type Measured = Line & { readonly times: Times; readonly error: string };

function nameOf({ width, axis }: Table): string {
  return axis === 0 ? `x[ids], rows of ${width}` : `x[:, ids], ${width} rows`;
}

async function checkLine({ table, distribution, jobs }: Line): Promise<string> {
  const results = [];
  for (const [kind, job] of Object.entries(jobs) as [keyof Jobs, Job][]) {
    results.push(judge(`${nameOf(table)}, ${distribution} ids, ${kind}`, await job.error(), TOLERANCE[kind]));
  }
  return errorCell({
    error: Math.max(...results.map(({ error }) => error)),
    passed: results.every(({ passed }) => passed),
  });
}

async function measure(rig: Rig, lines: readonly Line[]): Promise<Measured[]> {
  const pairs = lines.flatMap(({ table, distribution, jobs, paths, backward }, line) => [
    ...Object.entries(jobs).map(([column, { run }]) => ({ line, column, ours: run })),
    ...paths.map((path) => ({
      line,
      column: path,
      theirs: { ...table, distribution, path, backward },
    })),
  ]);
  const times = await timeBeside(rig, 'indexing', pairs);
  const errors: string[] = [];
  for (const line of lines) errors.push(await checkLine(line));
  return lines.map((line, at) => {
    const own = pairs.flatMap((pair, turn) =>
      pair.line === at ? [[pair.column, times[turn].ours ?? times[turn].theirs]] : [],
    );
    return { ...line, times: Object.fromEntries(own), error: errors[at] };
  });
}

/** How many times as fast as the faster of PyTorch's ways we are. */
function speedup({ times: { get, gradient, index, embedding = index } }: Measured): number | undefined {
  return index && embedding && Math.min(index, embedding) / ((gradient ?? get) as number);
}

function rowOf(line: Measured): Row {
  const { table, distribution, times, backward, error } = line;
  const microseconds = (ms: number | undefined): string => figure(ms && 1000 * ms);
  return {
    lookup: nameOf(table),
    ids: distribution,
    µs: microseconds(times.gradient ?? times.get),
    ...(backward && { 'with a prepared sort': microseconds(times.prepared) }),
    "PyTorch's indexing": microseconds(times.index),
    'its embedding': microseconds(times.embedding),
    'speed-up on the faster': figure(speedup(line)),
    error,
  };
}

function gradientTargets([uniform, ...skewed]: readonly Measured[]): Targets {
  const slowest = Math.max(...skewed.map(({ times }) => times.gradient as number)) / (uniform.times.gradient as number);
  const even = { [`no distribution takes more than 1.5 times the uniform time (${figure(slowest)})`]: slowest <= 1.5 };
  if (speedup(uniform) === undefined) return even;
  return {
    "on uniform ids, at least as fast as PyTorch's faster way": (speedup(uniform) ?? 0) >= 1,
    'on Zipf and equal ids, 2.5 times as fast': skewed.every((line) => (speedup(line) ?? 0) >= 2.5),
    ...even,
  };
}

/** A table's get, and its gradient for each distribution. Only one that has targets gets all of PyTorch's timings. */
function linesOf(table: Table, jobsFor: (distribution: Distribution) => Jobs, hasTargets: boolean): Line[] {
  const all: Path[] = table.axis === 0 ? ['index', 'embedding'] : ['index'];
  return DISTRIBUTIONS.flatMap((distribution): Line[] => {
    const { get, gradient, prepared } = jobsFor(distribution);
    const paths = hasTargets || distribution !== 'equal' ? all : [];
    if (distribution !== 'uniform') return [{ table, distribution, jobs: { gradient }, paths, backward: true }];
    return [
      { table, distribution, jobs: { get }, paths: hasTargets ? all : ['index'], backward: false },
      { table, distribution, jobs: { gradient, prepared }, paths, backward: true },
    ];
  });
}

/** Measures `x[ids]` and its gradient, the sort included, beside PyTorch's deterministic ways. */
export async function benchIndexing(rig: Rig): Promise<void> {
  const { context, quick } = rig;
  const [length, count, wide] = quick ? [500, 4 * K, 16] : [50_257, 64 * K, 768];
  const tables: Table[] = [
    ...[wide, 8, 1].map((width): Table => ({ length, count, width, axis: 0 })),
    { length, count, width: wide, axis: 1 },
  ];
  const scope = context.createScope();
  try {
    const lines: Line[] = [];
    for (const table of tables)
      lines.push(...linesOf(table, await lookupsIn(context, scope, table), table === tables[0]));
    const measured = await measure(rig, lines);
    const [gets, gradients] = [false, true].map((backward) => measured.filter((line) => line.backward === backward));
    const sizes = `${count} ids among ${length}, in f32`;
    const ratio = quick ? undefined : speedup(gets[0]);
    print(`The get: ${sizes}`, gets.map(rowOf), ratio ? { [`rows of ${wide} at 0.9 of PyTorch`]: ratio >= 0.9 } : {});
    const targets = quick ? {} : gradientTargets(gradients.slice(0, DISTRIBUTIONS.length));
    print(
      `Its gradient, the sort included: ${sizes}. The targets are for rows of ${wide}`,
      gradients.map(rowOf),
      targets,
    );
  } finally {
    scope.dispose();
  }
}
