// Pictures of a mask, with queries down and keys across. Each takes its colour from the canvas's style.
import { type Mask, maskDensity, type TileKind, type TileMap } from '@wgops/mask';

/** The legend in playground.css has the same. */
const OPACITY: Readonly<Record<TileKind, number>> = { skipped: 0.07, masked: 0.45, unmasked: 1 };

/** Tiles of at least this many pixels get a line between them. */
const LEAST_RULED = 6;

/** Paints a square of `side` pixels, each with an opacity from 0 to 1. */
function paint(canvas: HTMLCanvasElement, side: number, opacityAt: (y: number, x: number) => number): void {
  canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  for (let y = 0, at = 3; y < side; y++) for (let x = 0; x < side; x++, at += 4) image.data[at] = 255 * opacityAt(y, x);
  const context = canvas.getContext('2d', { willReadFrequently: true }) as CanvasRenderingContext2D;
  context.putImageData(image, 0, 0);
  context.globalCompositeOperation = 'source-in';
  context.fillStyle = getComputedStyle(canvas).color;
  context.fillRect(0, 0, side, side);
}

/** The canvas's width in the screen's pixels, within what can be painted at each keystroke. */
function pixelsOf(canvas: HTMLCanvasElement): number {
  return Math.min(Math.max(Math.round(canvas.getBoundingClientRect().width * devicePixelRatio), 1), 1024);
}

/** Draws which elements are visible. */
export function drawElements(canvas: HTMLCanvasElement, mask: Mask): void {
  const side = pixelsOf(canvas);
  const { columns, cellKeys, shares } = maskDensity(mask, { cells: side });
  const cellAt = (pixel: number): number => Math.floor((pixel * mask.keyLength) / (side * cellKeys));
  paint(canvas, side, (y, x) => Math.max(Math.sqrt(shares[cellAt(y) * columns + cellAt(x)]), OPACITY.skipped));
}

/** Draws what the kernel does with each tile. */
export function drawTiles(canvas: HTMLCanvasElement, tiles: TileMap): void {
  const count = tiles.keyTiles;
  const side = pixelsOf(canvas);
  const isRuled = side / count >= LEAST_RULED;
  const tileAt = (pixel: number): number => Math.floor((pixel * count) / side);
  const isRule = (pixel: number): boolean => isRuled && pixel > 0 && tileAt(pixel) !== tileAt(pixel - 1);
  const opacities = new Float32Array(count * count);
  paint(canvas, side, (y, x) => {
    if (isRule(y) || isRule(x)) return 0;
    const at = tileAt(y) * count + tileAt(x);
    opacities[at] ||= OPACITY[tiles.kind(tileAt(y), tileAt(x))];
    return opacities[at];
  });
}
