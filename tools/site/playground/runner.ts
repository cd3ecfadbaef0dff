// The panel that runs attention.
import type { FloatDType } from '@wgops/core';
import type { Mask } from '@wgops/mask';
import { byId, element } from '../client/dom.js';
import { count } from './fields.js';
import type { Outcome } from './measure.js';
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
  private readonly form = byId<HTMLFormElement>('run-form');
  private readonly button = byId<HTMLButtonElement>('run');
  private readonly status = byId('run-status');
  private readonly script = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: 'text/javascript' }));
  private isAvailable = false;
  private isWarned = false;
  private mask: Mask | undefined;
  private worker: Worker | undefined;

  constructor() {
    this.form.addEventListener('input', () => this.use(this.mask));
    this.form.addEventListener('submit', (event) => {
      event.preventDefault();
      if (this.worker) this.settle('Stopped.');
      else this.start();
    });
    obstacle().then((reason) => {
      this.isAvailable = reason === undefined;
      if (reason)
        this.settle(
          element(
            'p',
            { className: 'notice' },
            `${reason}, so attention cannot run here. The rest of the page needs no GPU.`,
          ),
        );
      else this.use(this.mask);
    });
  }

  /** Makes `mask` the one to run, or none. A run of another is stopped, and its result no longer shown. */
  use(mask: Mask | undefined): void {
    this.mask = mask;
    this.isWarned = false;
    if (!this.isAvailable) return;
    this.settle(mask ? 'Runs forward and backward on random data, under the mask above.' : 'Correct the mask first.');
  }

  private start(): void {
    const value = (id: string): string => byId<HTMLSelectElement>(id).value;
    const order: Order = {
      mask: (this.mask as Mask).toJSON(),
      heads: Number(value('heads')),
      headSize: Number(value('head-size')),
      dtype: value('dtype') as FloatDType,
      insist: this.isWarned,
    };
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
    this.button.disabled = !(this.isAvailable && this.mask);
    this.status.replaceChildren(...content);
  }
}
