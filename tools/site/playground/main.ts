// The playground: each edit makes a mask, and the panels follow it.
import { planBalance, type Solver } from '@wgops/cp-balance';
import { classifyTiles, type Mask } from '@wgops/mask';
import { byId } from '../client/dom.js';
import { drawPlans } from './balance.js';
import type { Recipe } from './families.js';
import { count } from './fields.js';
import { MaskForm } from './mask-form.js';
import { drawElements, drawTiles } from './pictures.js';
import { Runner } from './runner.js';

const picture = byId<HTMLCanvasElement>('picture');
const form = new MaskForm(edit);
const runner = new Runner();

/** The last mask that was valid. It stays on show, greyed, while the form has a mistake. */
let shown = form.read() as Recipe;

function percent(share: number): string {
  return share.toLocaleString('en-US', { style: 'percent', maximumFractionDigits: 1 });
}

function showTiles(mask: Mask): void {
  const tiles = classifyTiles(mask);
  byId('skipped-share').textContent = percent(tiles.skippedShare);
  byId('tokens').textContent = mask.keyLength === 1 ? 'one token' : `${count(mask.keyLength)} tokens`;
  for (const [kind, total] of Object.entries(tiles.counts)) byId(kind).textContent = count(total);
  if (byId<HTMLSelectElement>('view').value === 'tiles') drawTiles(picture, tiles);
  else drawElements(picture, mask);
}

function showBalance({ mask, code }: Recipe): void {
  const ranks = Number(byId<HTMLSelectElement>('ranks').value);
  const solver = byId<HTMLSelectElement>('solver').value as Solver;
  const plans = [planBalance(mask, { ranks, solver: 'contiguous' }), planBalance(mask, { ranks, solver })];
  drawPlans([byId('baseline'), byId('plan')], plans);
  // The planner's tiles shrink with its chunks.
  const { tileRows, tileKeys } = plans[1].toJSON();
  byId('plan-tiles').textContent = `, of ${tileRows} × ${tileKeys}`;
  byId('code').textContent = [
    `const mask = ${code};`,
    `const plan = planBalance(mask, { ranks: ${ranks}, solver: '${solver}' });`,
    'const out = flashmaskAttention(q, k, v, { mask });',
  ].join('\n');
}

function edit(): void {
  const recipe = form.read();
  byId('panels').classList.toggle('stale', !recipe);
  runner.use(recipe?.mask);
  if (!recipe) return;
  shown = recipe;
  showTiles(recipe.mask);
  showBalance(recipe);
}

function repaint(): void {
  form.drawThumbnails();
  showTiles(shown.mask);
}

byId('view').addEventListener('change', () => showTiles(shown.mask));
for (const id of ['ranks', 'solver']) byId(id).addEventListener('change', () => showBalance(shown));
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaint);
new ResizeObserver(repaint).observe(picture);
// By then the browser has put back the choices of a visitor who returns to the page.
addEventListener('pageshow', () => showBalance(shown));
edit();
