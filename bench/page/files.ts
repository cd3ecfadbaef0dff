// The files that follow from the checked-in results.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Results } from '../harness/results.js';
import { ROOT } from '../root.js';
import { BLOCKS } from './blocks.js';
import { CHARTS } from './charts.js';
import { Sheet } from './sheet.js';

const FOLDER = 'docs/performance';

export const RESULTS_PATH: string = join(ROOT, FOLDER, 'results.json');

/** `document` with `text` between the lines `<!-- name -->` and `<!-- /name -->`. */
export function withBlock(document: string, name: string, text: string): string {
  const [open, close] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
  const [start, end] = [document.indexOf(open), document.indexOf(close)];
  if (start < 0 || end < start || document.includes(open, start + 1))
    throw new Error(`it needs one ${open}, then ${close}`);
  return `${document.slice(0, start)}${open}\n\n${text || 'Not measured.'}\n\n${document.slice(end)}`;
}

/** What each file should hold, by its path from the root. The prose of a document stays as it is. */
export function filesFor(results: Results): Record<string, string> {
  if (results.runs.some(({ smoke }) => smoke)) throw new Error('these results are of a smoke test, and mean nothing');
  const sheet = new Sheet(results);
  const documents = Object.entries(BLOCKS).map(([path, blocks]) => {
    try {
      const fill = (text: string, [name, block]: [string, (sheet: Sheet) => string]): string =>
        withBlock(text, name, block(sheet));
      return [path, Object.entries(blocks).reduce(fill, readFileSync(join(ROOT, path), 'utf8'))];
    } catch (error) {
      throw new Error(`${path}: ${(error as Error).message}`);
    }
  });
  const charts = Object.entries(CHARTS).map(([name, draw]) => [`${FOLDER}/${name}`, draw(sheet)]);
  return Object.fromEntries([...documents, ...charts]);
}
