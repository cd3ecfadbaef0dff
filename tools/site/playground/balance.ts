// Shows a plan: who holds which part of the sequence, and each rank's load.
import type { Plan } from '@wgops/cp-balance';
import { element } from '../client/dom.js';
import { count } from './fields.js';

/** The most ranks whose bars have room for a label. */
const MOST_LABELLED = 8;

/** Steps of the golden angle keep neighbouring ranks apart in hue, however many there are. */
function colourOf(rank: number): string {
  return `oklch(${rank % 2 === 0 ? 0.6 : 0.72} 0.13 ${Math.round(258 + rank * 137.5) % 360})`;
}

function ownersStrip({ owners, chunkSize, length }: Plan): HTMLElement {
  const edge = (chunk: number): string => `${100 * Math.min((chunk * chunkSize) / length, 1)}%`;
  const stops = owners.map((rank, chunk) => `${colourOf(rank)} ${edge(chunk)} ${edge(chunk + 1)}`);
  const strip = element('div', { className: 'owners' });
  strip.style.background = `linear-gradient(to right, ${stops.join()})`;
  return strip;
}

function loadBars({ loads }: Plan, tallest: number): HTMLElement {
  const bars = loads.map((load, rank) => {
    const bar = element('div', { title: `Rank ${rank}: ${count(load)} tiles` });
    if (loads.length <= MOST_LABELLED) bar.append(element('span', {}, count(load)));
    Object.assign(bar.style, { height: `${(100 * load) / tallest}%`, background: colourOf(rank) });
    return bar;
  });
  const ariaLabel = `Tiles on each rank: ${loads.join(', ')}`;
  return element('div', { className: 'loads', role: 'img', ariaLabel }, ...bars);
}

/** Draws each plan in its figure, all to one scale. */
export function drawPlans(figures: readonly HTMLElement[], plans: readonly Plan[]): void {
  const tallest = Math.max(1, ...plans.flatMap(({ loads }) => loads));
  for (const [at, plan] of plans.entries()) {
    const { total, allGather } = plan.traffic();
    const traffic = `${Math.round((100 * total) / (allGather || 1))}% of an all-gather’s keys move.`;
    const words = [element('code', {}, plan.solver), ': the busiest rank over the mean.', element('br', {})];
    const caption = element(
      'figcaption',
      {},
      element('b', {}, `${plan.imbalance.toFixed(2)}×`),
      element('span', {}, ...words, element('span', { className: 'note' }, traffic)),
    );
    figures[at].replaceChildren(caption, loadBars(plan, tallest), ownersStrip(plan));
  }
}
