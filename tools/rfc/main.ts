import { root } from '../workspace.js';
import { checkRfcs, checkSignatures, createRfc, RfcError, writeIndex } from './commands.js';

const USAGE = `Usage:
  npm run rfc -- new "Title"   start a draft under the next number
  npm run rfc -- index         rewrite the index in rfcs/README.md
  npm run rfc -- check         validate every RFC and the index, and compare their signatures with the code's`;

function main([command, ...args]: readonly string[]): void {
  if (command === '--help' || args.includes('--help')) {
    console.log(USAGE);
  } else if (command === 'new' && args.length > 0) {
    console.log(createRfc(root, args.join(' '), new Date()));
  } else if (command === 'index' && args.length === 0) {
    writeIndex(root);
  } else if (command === 'check' && args.length === 0) {
    const problems = [...checkRfcs(root), ...checkSignatures(root)];
    if (problems.length > 0) throw new RfcError(problems.join('\n'));
    console.log('The RFCs and their index are in order, and agree with the code.');
  } else {
    throw new RfcError(USAGE);
  }
}

try {
  main(process.argv.slice(2));
} catch (error) {
  if (!(error instanceof RfcError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
