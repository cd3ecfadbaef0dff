// The generated parts of the docs, by the name in their markers. A run prints the same.
import type { Results } from '../harness/results.js';
import * as attention from './attention.js';
import * as balancing from './balancing.js';
import { cudaTable, firstStepTable } from './cuda.js';
import { finetuneTables } from './finetune.js';
import { paragraphs } from './format.js';
import * as operators from './operators.js';
import { overviewTable } from './overview.js';
import { Sheet } from './sheet.js';
import * as summary from './summary.js';
import { targetTables } from './targets.js';

type Blocks = Readonly<Record<string, (sheet: Sheet) => string>>;

const TABLES: Blocks = {
  ceilings: summary.ceilingTable,
  'attention/8K': (sheet) => attention.maskTables(sheet, '8K'),
  'attention/32K': (sheet) => attention.maskTables(sheet, '32K'),
  'attention/128K': (sheet) => attention.maskTables(sheet, '128K'),
  variants: attention.variantTable,
  'fresh-mask': attention.freshMaskTable,
  grouped: attention.groupedTable,
  'score-mods': attention.scoreModTable,
  decoding: attention.decodingTable,
  cache: attention.cacheTable,
  jax: attention.jaxTable,
  shapes: attention.shapeTable,
  'first-call': attention.firstCallTable,
  memory: attention.memoryTable,
  errors: summary.errorTable,
  indexing: operators.indexingTable,
  sparse: (sheet) => operators.operatorTable(sheet, 'sparse', ['pass', 'pattern']),
  elementwise: (sheet) => operators.operatorTable(sheet, 'elementwise', ['pass', 'dtype', 'shape']),
  norm: (sheet) => operators.operatorTable(sheet, 'norm', ['pass', 'dtype', 'shape']),
  matmul: operators.matmulTable,
  train: operators.trainTable,
  finetune: finetuneTables,
  cuda: (sheet) => paragraphs(cudaTable(sheet), firstStepTable(sheet)),
  'balance/quality': balancing.qualityTable,
  'balance/optimum': balancing.optimumTable,
  'balance/time': balancing.planningTable,
  'balance/traffic': balancing.trafficTable,
  ranks: balancing.rankTable,
};

/** By the path of the document. */
export const BLOCKS: Readonly<Record<string, Blocks>> = {
  'README.md': { headline: summary.headline },
  'docs/performance.md': {
    overview: overviewTable,
    machines: (sheet) => paragraphs(summary.machines(sheet), summary.gapTable(sheet)),
  },
  'docs/performance/tables.md': TABLES,
};

/** The tables that have rows in these results, and the targets that they measure. */
export function reportOf(results: Results): string {
  const sheet = new Sheet(results);
  const tables = Object.entries(TABLES).map(([name, block]) => [name, block(sheet)]);
  const targets = results.runs.some(({ smoke }) => smoke) ? [] : targetTables(sheet);
  const parts = [...tables, ['targets', paragraphs(...targets)], ['gaps', summary.gapTable(sheet)]];
  return paragraphs(...parts.map(([name, text]) => text && `## ${name}\n\n${text}`));
}
