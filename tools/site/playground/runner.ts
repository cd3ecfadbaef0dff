// The panel that runs attention.
import type { FloatDType } from '@wgops/core';
import { byId, element } from '../client/dom.js';
import type { Recipe } from './families.js';
import { count } from './fields.js';
import type { Job, Outcome } from './measure.js';
import type { Settings } from './program.js';
import type { Order, Reply } from './worker.js';

/** The bundle of worker.ts. */
declare const WORKER_SOURCE: string;

/** Why this browser cannot run attention, if it cannot. */
async function obstacle(): Promise<string | undefined> {
  if (!isSecureContext) return 'WebGPU needs a page from https, localhost or a file';
  if (!navigator.gpu) return 'This browser has no WebGPU';
  const adapter = await navigator.gpu.requestAdapter().catch(() => null);
  return adapter ? undefined : 'This browser gives WebGPU no adapter';
}

function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

function statistic(name: string, value: string, note: string, className: string = ''): HTMLElement {
  return element('div', { className }, element('span', {}, name), element('b', {}, value), element('span', {}, note));
}

function describe(outcome: Extract<Outcome, { kind: 'timed' }>): HTMLElement[] {
  const { forwardMs, backwardMs, flops, check, device, variant } = outcome;
  const pass = (name: string, milliseconds: number, work: number): HTMLElement => {
    const rate = work / milliseconds / 1e6;
    const note = rate < 1000 ? `${figure(rate)} GFLOP/s` : `${figure(rate / 1000)} TFLOP/s`;
    return statistic(name, `${figure(milliseconds)} ms`, note);
  };
  const isRight = check.error <= check.tolerance;
  const error = `error ${check.error.toExponential(1)}, limit ${check.tolerance.toExponential(0)}`;
  const method = `The check compares ${check.samples} rows and ${check.samples} keys with float64.`;
  return [
    element(
      'div',
      { className: 'statistics' },
      pass('Forward', forwardMs, flops),
      pass('Backward', backwardMs, 2.5 * flops),
      statistic('Check', isRight ? 'Passed' : 'Failed', error, isRight ? 'good' : 'bad'),
    ),
    element(
      'p',
      { className: 'note' },
      `The ${variant} kernels, on ${device}. Rates count visible elements. ${method}`,
    ),
  ];
}

/** Starts and stops runs, and shows how they end. */
export class Runner {
  private readonly button = byId<HTMLButtonElement>('run');
  private readonly status = byId('run-status');
  private readonly script = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: 'text/javascript' }));
  private isAvailable = false;
  private isWarned = false;
  private job: Omit<Job, 'insist'> | undefined;
  private jobKey: string | undefined;
  private worker: Worker | undefined;

  constructor() {
    this.button.addEventListener('click', () => (this.worker ? this.settle('Stopped.') : this.start()));
    obstacle().then((reason) => {
      this.isAvailable = reason === undefined;
      const notice = `${reason}, so attention cannot run here. The rest of the page needs no GPU.`;
      this.settle(reason ? element('p', { className: 'notice' }, notice) : this.invitation);
    });
  }

  /** Says what to run, if anything. A run of something else is stopped, and its result no longer shown. */
  use(recipe: Recipe | undefined, { heads, size, dtype }: Settings): void {
    const key = String([recipe?.code, heads, size, dtype]);
    if (key === this.jobKey) return;
    this.jobKey = key;
    this.job = recipe && { mask: recipe.mask, heads: +heads, headSize: +size, dtype: dtype as FloatDType };
    this.isWarned = false;
    if (this.isAvailable) this.settle(this.invitation);
  }

  private get invitation(): string {
    return this.job ? 'Runs forward and backward on random data, under the mask above.' : 'Correct the mask first.';
  }

  private start(): void {
    const order = { ...this.job, mask: this.job?.mask.toJSON(), insist: this.isWarned } as Order;
    this.worker = new Worker(this.script);
    this.worker.onmessage = ({ data }) => this.receive(data);
    this.worker.onerror = ({ message }) =>
      this.receive({ kind: 'failed', text: message ?? 'The worker did not start.' });
    this.worker.postMessage(order);
    this.button.textContent = 'Stop';
    this.status.replaceChildren('Starting…');
  }

  private receive(reply: Reply): void {
    if (reply.kind === 'timed') this.settle(...describe(reply));
    else if (reply.kind === 'slow') {
      this.isWarned = true;
      const warning = `One step would take about ${count(reply.seconds)} seconds on this device, and may stall the screen.`;
      this.settle(element('p', { className: 'notice' }, `${warning} Choose fewer tokens or heads, or run it anyway.`));
    } else if (reply.kind === 'failed') this.settle(element('p', { className: 'bad' }, reply.text));
    else this.status.replaceChildren(reply.text);
  }

  /** Ends the run, if there is one, and shows `content`. */
  private settle(...content: (Node | string)[]): void {
    this.worker?.terminate();
    this.worker = undefined;
    this.button.textContent = this.isWarned ? 'Run anyway' : 'Run';
    this.button.disabled = !(this.isAvailable && this.job);
    this.status.replaceChildren(...content);
  }
}
