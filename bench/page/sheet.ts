// Reads figures out of the results. Whatever is missing, or failed its check, is NaN, and so is all that comes of it.
import { sum } from '../harness/numbers.js';
import type { Results, Row } from '../harness/results.js';
import { DASH, escaped, type Format } from './format.js';

export const DIRECTIONS = ['forward', 'backward'] as const;
export type Direction = (typeof DIRECTIONS)[number];

export const geometricMean = (values: readonly number[]): number => Math.exp(sum(values.map(Math.log)) / values.length);

/** One row, which need not have been run. */
export class Line {
  constructor(
    readonly name: string,
    private readonly row?: Row,
  ) {}

  /** The last part of the name. */
  get leaf(): string {
    return escaped(this.name.slice(this.name.lastIndexOf('/') + 1));
  }

  /** The sides other than ours. */
  get peers(): string[] {
    return Object.keys(this.row?.sides ?? {}).filter((side) => !/^(wgops$|warmed$|cuda)/.test(side));
  }

  fact(name: string): number {
    return Number(this.row?.facts[name]);
  }

  text(name: string): string {
    return escaped(this.row?.facts[name] ?? DASH);
  }

  /** FlexAttention's is the better of its two modes, where both ran. */
  figure(name: string, side: string = 'wgops'): number {
    const outcome = this.row?.sides[side];
    const own = (outcome?.failed ? undefined : outcome?.figures?.[name]) ?? Number.NaN;
    const autotuned = side === 'flex' ? this.figure(name, 'autotuned') : Number.NaN;
    return Number.isNaN(autotuned) ? own : Math.min(own, autotuned);
  }

  /** The least of a figure among the peers that have it. */
  best(name: string): number {
    const figures = this.peers.map((side) => this.figure(name, side)).filter(Number.isFinite);
    return figures.length > 0 ? Math.min(...figures) : Number.NaN;
  }

  /** A peer's time over ours, for the sum of some figures: above 1 we are faster. */
  ratio(peer: string, names: readonly string[] = DIRECTIONS, ours: string = 'wgops'): number {
    const total = (side: string): number => sum(names.map((name) => this.figure(name, side)));
    return total(peer) / total(ours);
  }

  /** Of attention: both directions together. */
  total(side: string): number {
    return sum(DIRECTIONS.map((direction) => this.figure(direction, side)));
  }

  /** Of an operator: the time of PyTorch's fastest way over ours. */
  get speedUp(): number {
    return this.best('call') / this.figure('call');
  }

  /** Of attention. Only visible elements count: two products forward and five backward, however many a kernel does. */
  teraflops(direction: Direction, side?: string): number {
    const products = direction === 'forward' ? 2 : 5;
    const work = 2 * products * this.fact('queryHeads') * this.fact('headSize') * this.fact('visible');
    return work / this.figure(direction, side) / 1e9;
  }

  /** Of decoding: GB/s of K and V, whose elements have two bytes. */
  get keyRate(): number {
    return (4 * this.fact('keyLength') * this.fact('keyHeads') * this.fact('headSize')) / this.figure('forward') / 1e6;
  }

  /** What a table shows for values that come from one side. */
  cell(side: string, format: Format, ...values: readonly number[]): string {
    if (this.row?.sides[side]?.failed) return 'failed';
    return values.some(Number.isFinite) ? values.map(format).join(' / ') : DASH;
  }
}

export class Sheet {
  constructor(readonly results: Results) {}

  line(name: string): Line {
    return new Line(
      name,
      this.results.rows.find((row) => row.name === name),
    );
  }

  /** The rows whose names start with a match of `pattern`. */
  lines(pattern: string): Line[] {
    const start = new RegExp(`^${pattern}`);
    return this.results.rows.filter(({ name }) => start.test(name)).map((row) => new Line(row.name, row));
  }

  /** A value for each row that matches. Unless all `count` were run it is one NaN, so that no part stands for the whole. */
  all(pattern: string, count: number, value: (line: Line) => number): number[] {
    const lines = this.lines(pattern);
    return lines.length === count ? lines.map(value) : [Number.NaN];
  }

  /** GB/s. */
  get memoryCeiling(): number {
    const line = this.line('ceiling/memory');
    return line.figure('bytes') / line.figure('call') / 1e6;
  }

  /** TFLOP/s. */
  get multiplyAddCeiling(): number {
    const line = this.line('ceiling/multiply-add');
    return line.figure('flops') / line.figure('call') / 1e9;
  }
}
