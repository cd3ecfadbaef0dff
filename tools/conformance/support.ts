import { join } from 'node:path';
import type { Context } from '@wgops/core';
import { root } from '../workspace.js';
import { type FoundOperator, findOperators } from './operators.js';

/** Where the table is kept. */
export const SUPPORT_FILE: string = join(root, 'docs/support.md');

const INTRODUCTION = `# What is supported

Each row is one kernel. A call runs the first of its operator's rows that has its back end and dtype and that the
device can run. \`wgsl\` stands for every back end that runs shaders. *Any device* says whether such a kernel runs with
WebGPU's default limits and no optional feature, as in a browser.
An operator that lists no gradient is itself a gradient, or works on integers.

\`npm run conformance -- --support\` writes this page from the kernel registry.`;

function rowsOf({ operator }: FoundOperator, plainContext: Context): string[][] {
  const gradient = operator.gradient?.uses().map(({ name }) => `\`${name}\``);
  return operator.registered.map((kernel) => {
    const runsAnywhere =
      operator.kernelsFor(plainContext).includes(kernel) && (kernel.obstacle?.(plainContext) ? 'no' : 'yes');
    const { backend, variant, dtypes, layout = 'dense' } = kernel;
    return [
      `\`${operator.name}\``,
      backend,
      variant,
      dtypes.join(', '),
      layout,
      runsAnywhere || '',
      gradient?.join(', ') ?? '',
    ];
  });
}

/** The text of docs/support.md. `plainContext` is on a device with default limits. */
export async function supportPage(plainContext: Context): Promise<string> {
  const found = await findOperators();
  const header = ['operator', 'back end', 'variant', 'dtypes', 'layout', 'any device', 'its gradient runs'];
  const sections = [...new Set(found.map(({ packageName }) => packageName))].map((name) => {
    const rows = found.filter(({ packageName }) => packageName === name).flatMap((each) => rowsOf(each, plainContext));
    const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
    return `## ${name}\n\n${lines.join('\n')}`;
  });
  return `${[INTRODUCTION, ...sections].join('\n\n')}\n`;
}
