// How the examples print, and how they end.

/** A number with separators, and what it counts, as in `2 documents`. */
export function count(value: number, noun?: string): string {
  const digits = value.toLocaleString('en-US');
  return noun === undefined ? digits : `${digits} ${noun}${value === 1 ? '' : 's'}`;
}

export const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
export const print = (label: string, text: string): void => console.log(`${label.padEnd(10)}${text}`);

/** Runs a command. A failure is a message, and an exit status of 2. */
export async function runCommand(main: () => Promise<void>): Promise<void> {
  // The reader has gone, as `head` does.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
    process.exit();
  });
  await main().catch((error: Error) => {
    console.error(`wgops: ${error.message}`);
    process.exitCode = 2;
  });
}
