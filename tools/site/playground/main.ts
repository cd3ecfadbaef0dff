// The playground: each edit makes a mask, and the panels follow it.
import { planBalance, type Solver } from '@wgops/cp-balance';
import { classifyTiles } from '@wgops/mask';
import { byId } from '../client/dom.js';
import { drawPlans } from './balance.js';
import type { Recipe } from './families.js';
import { count } from './fields.js';
import { drawThumbnails, readMask, showFields } from './mask-form.js';
import { drawElements, drawTiles } from './pictures.js';
import { programOf, type Settings } from './program.js';
import { Runner } from './runner.js';

const form = byId<HTMLFormElement>('settings');
const picture = byId<HTMLCanvasElement>('picture');
const runner = new Runner();

/** The last mask that was valid. It stays on show, greyed, while the form has a mistake. */
let shown = readMask() as Recipe;

function percent(share: number): string {
  return share.toLocaleString('en-US', { style: 'percent', maximumFractionDigits: 1 });
}

function showTiles({ mask }: Recipe, { draw }: Settings): void {
  const tiles = classifyTiles(mask);
  byId('skipped-share').textContent = percent(tiles.skippedShare);
  byId('tokens').textContent = mask.keyLength === 1 ? 'one token' : `${count(mask.keyLength)} tokens`;
  for (const [kind, total] of Object.entries(tiles.counts)) byId(kind).textContent = count(total);
  if (draw === 'tiles') drawTiles(picture, tiles);
  else drawElements(picture, mask);
}

function showBalance({ mask }: Recipe, { ranks, solver }: Settings): void {
  const plans = ['contiguous', solver].map((name) => planBalance(mask, { ranks: +ranks, solver: name as Solver }));
  drawPlans([byId('baseline'), byId('plan')], plans);
  // The planner's tiles shrink with its chunks.
  const { tileRows, tileKeys } = plans[1].toJSON();
  byId('plan-tiles').textContent = `, of ${tileRows} × ${tileKeys}`;
}

function settings(): Settings {
  return Object.fromEntries(new FormData(form)) as Settings;
}

function edit(): void {
  const [recipe, chosen] = [readMask(), settings()];
  history.replaceState(null, '', `#${new URLSearchParams(chosen)}`);
  form.classList.toggle('stale', !recipe);
  runner.use(recipe, chosen);
  shown = recipe ?? shown;
  showTiles(shown, chosen);
  showBalance(shown, chosen);
  byId('code').textContent = programOf(shown.code, chosen);
}

/** Sets the form from the address, which is the only state that the page keeps. An unknown choice is ignored. */
function restore(): void {
  const saved = new URLSearchParams(location.hash.slice(1));
  form.family.value = saved.get('family');
  showFields();
  for (const control of form.querySelectorAll<HTMLInputElement | HTMLSelectElement>('#fields input, select')) {
    const before = control.value;
    control.value = saved.get(control.name) ?? before;
    if (control.matches('select') && !control.value) control.value = before;
  }
  edit();
}

function repaint(): void {
  drawThumbnails();
  showTiles(shown, settings());
}

byId('families').addEventListener('input', showFields);
form.addEventListener('input', edit);
form.addEventListener('submit', (event) => event.preventDefault());
addEventListener('hashchange', restore);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaint);
new ResizeObserver(repaint).observe(picture);
restore();
