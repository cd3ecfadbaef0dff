import { Presets, SingleBar } from 'cli-progress';

/** A log gets every step up to this one, and then about as many lines again. */
const LINES = 20;

export interface Progress {
  update(step: number, loss: number): void;
  /** Shows a line that stays. */
  note(text: string): void;
  stop(): void;
}

/** Shows `step N loss X`: beside a bar on a terminal, and otherwise as lines. */
export function showProgress(steps: number, stream: NodeJS.WriteStream = process.stdout): Progress {
  if (!stream.isTTY) {
    const every = Math.ceil(steps / LINES);
    return {
      update(step: number, loss: number): void {
        if (step <= LINES || step % every === 0 || step === steps)
          stream.write(`step ${step} loss ${loss.toFixed(4)}\n`);
      },
      note: (text) => void stream.write(`${text}\n`),
      stop(): void {},
    };
  }
  const format = '{bar} step {value} loss {loss}, {eta_formatted} left';
  // With `linewrap` the bar leaves the terminal's modes alone, so an interrupt has none to restore.
  const bar = new SingleBar({ format, stream, barsize: 30, linewrap: true }, Presets.shades_classic);
  return {
    update(step: number, loss: number): void {
      // The first step compiles the shaders, which would spoil the estimate.
      if (!bar.isActive) bar.start(steps, step, { loss: loss.toFixed(4) });
      else bar.update(step, { loss: loss.toFixed(4) });
    },
    note(text: string): void {
      // The bar draws itself again, on the next line, at its next update.
      stream.write(`\r\x1b[K${text}\n`);
    },
    stop: () => bar.stop(),
  };
}
