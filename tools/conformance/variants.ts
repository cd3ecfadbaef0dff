// Lists the kernel variants that this machine's adapter cannot run, and so that no test has run. In CI that is a failure.

import { openTarget } from '@wgops/testing/targets';
import { inCi } from '../host/process.js';
import { findOperators } from './operators.js';

const { context, close } = await openTarget('webgpu');
const untested = (await findOperators()).flatMap(({ operator }) =>
  operator.kernelsFor(context).flatMap((kernel) => {
    const obstacle = kernel.obstacle?.(context);
    return obstacle === undefined ? [] : `  ${operator.name}, ${kernel.variant}: ${obstacle}`;
  }),
);
close();

if (untested.length === 0) console.log(`Every kernel variant can run on ${context.description}.`);
else console.log([`These variants could not run on ${context.description}:`, ...untested].join('\n'));
process.exitCode = inCi && untested.length > 0 ? 1 : 0;
