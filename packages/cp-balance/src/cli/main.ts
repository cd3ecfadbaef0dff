#!/usr/bin/env node
import { run } from './command.js';

// `cp-balance … | head` closes the pipe early, which is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await run(process.argv.slice(2), {
  input: process.stdin.isTTY ? undefined : process.stdin,
  print: (text) => process.stdout.write(text),
  warn: (text) => process.stderr.write(text),
});
