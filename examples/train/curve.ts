// The loss curve, as an SVG that needs no script, style sheet or font.
import { accessSync, constants, statSync } from 'node:fs';
import { dirname } from 'node:path';

const [WIDTH, HEIGHT] = [720, 400];
const [LEFT, RIGHT, TOP, BOTTOM] = [56, WIDTH - 24, 44, HEIGHT - 48];
const MAX_POINTS = 1000;
const MAX_TITLE = 90;

/** XML has no way to write most control characters, or half of a surrogate pair. */
function escapeXml(text: string): string {
  return text.replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, '\uFFFD').replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** About `count` round numbers from 0 to `max`, at least 1 apart. */
function ticks(max: number, count: number): number[] {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(max / count)));
  const spacing = power * ([1, 2, 5].find((digit) => max / (digit * power) <= count) ?? 10);
  return Array.from({ length: Math.floor(max / spacing) + 1 }, (_, at) => at * spacing);
}

/** The step and the loss of each point. In a long run a point is the mean of several steps. */
function pointsOf(losses: readonly number[]): [number, number][] {
  const stride = Math.ceil(losses.length / MAX_POINTS);
  return Array.from({ length: Math.ceil(losses.length / stride) }, (_, point) => {
    const run = losses.slice(point * stride, (point + 1) * stride);
    return [point * stride + (run.length + 1) / 2, run.reduce((sum, loss) => sum + loss) / run.length];
  });
}

/** Plots the losses of steps 1, 2, and so on. `title` may be any text. */
export function lossCurve(losses: readonly number[], title: string): string {
  const points = pointsOf(losses);
  const ceiling = Math.ceil(Math.max(1, ...points.map(([, loss]) => loss)));
  const x = (step: number): string => (LEFT + ((RIGHT - LEFT) * step) / losses.length).toFixed(1);
  const y = (loss: number): string => (BOTTOM - ((BOTTOM - TOP) * loss) / ceiling).toFixed(1);
  const letters = [...title];
  const heading = escapeXml(letters.length > MAX_TITLE ? `${letters.slice(0, MAX_TITLE).join('')}…` : title);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="12" text-anchor="middle">`,
    `<title>${heading}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="white"/>`,
    `<text x="${LEFT}" y="26" font-size="14" text-anchor="start">${heading}</text>`,
    ...ticks(ceiling, 8).flatMap((loss) => [
      `<path d="M${LEFT} ${y(loss)}H${RIGHT}" stroke="#ddd"/>`,
      `<text x="${LEFT - 8}" y="${y(loss)}" dy="4" text-anchor="end">${loss}</text>`,
    ]),
    ...ticks(losses.length, 8).map((step) => `<text x="${x(step)}" y="${BOTTOM + 18}">${step}</text>`),
    `<text x="${(LEFT + RIGHT) / 2}" y="${HEIGHT - 10}">step</text>`,
    `<text transform="translate(18 ${(TOP + BOTTOM) / 2}) rotate(-90)">loss, in nats a byte</text>`,
    `<polyline fill="none" stroke="#1f6feb" stroke-width="1.5" points="${points.map(([step, loss]) => `${x(step)},${y(loss)}`).join(' ')}"/>`,
    '</svg>\n',
  ].join('\n');
}

/** Throws now, rather than after the training, if no file can be written at `path`. */
export function checkWritable(path: string): void {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error('it is a folder');
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' || code === 'ENOTDIR' ? `there is no folder ${dirname(path)}` : message;
    throw new Error(`cannot write ${path}: ${reason}; name another file with --curve`);
  }
}
